package spec

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
)

// Problem is an error or a warning at a position in a rule file.
type Problem struct {
	File         string
	Line, Column int    // from 1; the column counts characters
	Source       string // the text of the line
	Message      string
	Hint         string // how to fix the problem
	Warning      bool
	// QuotesNothing is set if Message and Hint are known to have none of the file's text, and so no secret.
	QuotesNothing bool
	// Hidden is set if the line may hold a secret. Source is then empty.
	Hidden bool

	// relayed is set if Message is another program's, so that what it quotes is not from the rules.
	relayed bool
}

var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// Hide returns the problem without its line, and without the text that it quotes from the file or the environment.
func (p Problem) Hide() Problem {
	const marker = "(hidden)"
	switch {
	case p.QuotesNothing, p.relayed:
	case strings.HasPrefix(p.Message, notYAML): // The library quotes in ways of its own.
		p.Message = notYAML
	default:
		p.Message = quoted.ReplaceAllString(p.Message, marker)
	}
	p.Source = ""
	p.Hidden = true
	return p
}

// String formats the problem as "file:line:column: message", then the source line unless it is hidden, then the hint.
func (p Problem) String() string {
	const maxBefore, maxAfter = 100, 60

	message := p.Message
	if p.Warning {
		message = "warning: " + message
	}
	if p.Hidden {
		return fmt.Sprintf("%s:%d:%d: %s\n  %s", p.File, p.Line, p.Column, message, p.Hint)
	}
	line := []rune(strings.ReplaceAll(p.Source, "\t", " "))
	column := min(max(p.Column-1, 0), len(line))
	before := string(line[max(0, column-maxBefore):column])
	after := string(line[column:min(len(line), column+maxAfter)])
	if column > maxBefore {
		before = "..." + before
	}
	if len(line) > column+maxAfter {
		after += "..."
	}
	return fmt.Sprintf("%s:%d:%d: %s\n  %s%s\n  %s^ %s",
		p.File, p.Line, p.Column, message, before, after, strings.Repeat(" ", uniseg.StringWidth(before)), p.Hint)
}
