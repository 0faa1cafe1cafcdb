package spec

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

const notYAML = "not valid YAML"

// syntaxError reports why the YAML library refused a file. The report quotes none of the file's text, which may be a secret.
func (f *file) syntaxError(err error) {
	located, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.addError(position{1, 1}, notYAML+": "+err.Error(), "check the indentation and brackets")
		return
	}
	at := positionOf(located.Mark)
	if opening, found := f.findUnclosed(located); found {
		f.reportUnclosed(opening, at)
		return
	}
	message := located.Message
	hint := `check the indentation and brackets; an expression or key with ": ", a brace or a leading quote must be in quotes: '...'`
	switch {
	case strings.HasPrefix(message, "unknown anchor"):
		message = `this "*" starts an alias, and no anchor has its name`
		hint = "define the anchor above, or " + quoteHint
	case strings.HasSuffix(message, "not allowed in a YAML tag"):
		message = `a "!" starts a tag, which cannot have this character`
		hint = `write "not", or ` + quoteHint
	case located.Stage == yaml.ComposerStage: // Its other messages may quote the file.
		f.addError(at, notYAML+": "+message, hint)
		return
	case strings.HasPrefix(strings.TrimLeft(f.line(at.line), " "), "\t"):
		hint = "indent with spaces, not tabs"
	case strings.Contains(f.line(at.line-1)+f.line(at.line), "\u00a0"):
		hint = "this line or the one above has a no-break space, which YAML does not treat as a space: replace it with a normal one"
	}
	if opened := located.ContextMark.Line; opened > 0 && opened != at.line {
		message += fmt.Sprintf(" (%s from line %d)", located.ContextMsg, opened)
	}
	f.addSyntaxError(at, notYAML+": "+message, hint)
}

func positionOf(mark yaml.Mark) position { return position{max(mark.Line, 1), max(mark.Column, 1)} }

// reportUnclosed reports a quote, bracket or brace where it opens. noticed is where the YAML library gave up.
func (f *file) reportUnclosed(opening, noticed position) {
	var name, hint string
	switch f.runeAt(opening) {
	case '[':
		name = "bracket"
		hint = "add the missing ]"
	case '{':
		name = "brace"
		hint = "add the missing }"
	case '"':
		name = "quote"
		hint = `add the missing ", or write \" for a quote inside the text`
	default:
		name = "quote"
		hint = "add the missing ', or write '' for a quote inside the text"
	}
	if noticed.line > opening.line && f.runeAt(noticed) != 0 {
		hint += fmt.Sprintf("; YAML read on as far as line %d", noticed.line)
	}
	f.addSyntaxError(opening, fmt.Sprintf("%s: this %s is not closed", notYAML, name), hint)
}

// addSyntaxError adds an error whose message and hint quote none of the file's text.
func (f *file) addSyntaxError(at position, message, hint string) {
	p := f.problem(at, message, hint)
	p.QuotesNothing = true
	f.report.add(p)
}
