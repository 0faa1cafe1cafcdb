package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/suggest"
)

type kind uint8

const (
	null kind = iota
	scalar
	sequence
	mapping
	broken // an error has been reported for the node, so further errors are suppressed
)

// Node is a value in a rule file. A method that reads a Node reports an invalid value as an error at the node's
// position, and returns a zero value.
//
// A nil Node is an option that was not given: reading it gives a zero value and reports nothing.
type Node struct {
	kind  kind
	text  string
	plain bool // a scalar without quotes
	flow  bool // a sequence in brackets
	items []*Node
	pairs []Pair

	file   *file
	at     position // where the node starts
	textAt position // where a scalar's text starts, after any quote or block header
}

// Pair is one entry of a map.
type Pair struct{ Key, Value *Node }

// IsMap reports whether n is a map, for options that have a short and a long form.
func (n *Node) IsMap() bool { return n != nil && n.kind == mapping }

// IsList reports whether n is written as a list.
func (n *Node) IsList() bool { return n != nil && n.kind == sequence }

// IsNull reports whether n is written with no value.
func (n *Node) IsNull() bool { return n != nil && n.kind == null }

// Location returns the location of n as "file:line:column".
func (n *Node) Location() string { return fmt.Sprintf("%s:%d:%d", n.file.name, n.at.line, n.at.column) }

// ReportError reports an error at n, with a hint on how to fix it. It does nothing if n is nil, or was already rejected
// when the file was parsed. Put the file's text only in the message, and in double quotes, so that [Problem.Hide] finds it.
func (n *Node) ReportError(message, hint string) {
	if n != nil && n.kind != broken {
		n.report(message, hint)
	}
}

// ErrorCount returns how many errors have been reported so far, in all the files that share n's Report. Compare the count
// before and after reading a value to learn whether the value was valid.
func (n *Node) ErrorCount() int { return n.file.report.errorCount }

// Report reports err, with any hint that it carries, as an error at n. It does nothing if err is nil.
func (n *Node) Report(err error) {
	if err != nil {
		n.ReportError(suggest.Split(err))
	}
}

func (n *Node) report(message, hint string) { n.file.addError(n.at, message, hint) }

// ReportErrorAt reports an error at an offset, in runes, into the text of n.
func (n *Node) ReportErrorAt(offset int, message, hint string) {
	n.file.addError(n.locate(offset), message, hint)
}

// WarnAt reports a warning at an offset, in runes, into the text of n. A warning is for something that is allowed but
// probably wrong.
func (n *Node) WarnAt(offset int, message, hint string) {
	p := n.file.problem(n.locate(offset), message, hint)
	p.Warning = true
	n.file.report.add(p)
}

// locate returns the position in the file of the rune at offset in n's text, or else the position of n.
func (n *Node) locate(offset int) position {
	runes := []rune(n.text)
	if at, ok := n.file.locate(n.textAt, runes[:min(offset+1, len(runes))]); ok {
		return at
	}
	return n.at
}

// RelayError is ReportError for the message of another program, such as a plugin. [Problem.Hide] leaves that message whole.
func (n *Node) RelayError(message, hint string) {
	if n != nil && n.kind != broken {
		p := n.file.problem(n.at, message, hint)
		p.relayed = true
		n.file.report.add(p)
	}
}

// ReportMissing reports that the map n, or the map that n names, lacks a key.
func (n *Node) ReportMissing(key, hint string) {
	if n != nil && n.kind != broken {
		n.file.addSyntaxError(n.at, fmt.Sprintf("%q is missing", key), hint)
	}
}

// DefinedTwice reports an error at the name n, which repeats the name at earlier.
func (n *Node) DefinedTwice(earlier *Node) {
	n.ReportError(fmt.Sprintf("%q is defined twice: here and at %s", n.text, earlier.Location()), "remove or rename one of them")
}

// RefuseIfCut reports an error, and returns true, if YAML cut n's text short by taking a " #" for a comment. Call it
// for an expression that does not parse.
func (n *Node) RefuseIfCut() bool {
	rest, ok := strings.CutPrefix(string(n.file.from(n.at)), n.text)
	cut := n.plain && ok && strings.HasPrefix(strings.TrimLeft(rest, " \t"), "#") &&
		(unclosed(n.text) > 0 || strings.Count(n.text, `"`)%2 == 1 || strings.Count(n.text, "'")%2 == 1)
	if cut {
		n.report(`YAML reads the " #" in this expression as the start of a comment`, quoteHint)
	}
	return cut
}

// List returns the elements of a list. A single value counts as a list with one element, and no value as an empty list.
func (n *Node) List() []*Node {
	switch {
	case n == nil || n.kind == null:
		return nil
	case n.kind == sequence:
		return n.items
	}
	return []*Node{n}
}

// Pairs returns the entries of a map, in written order. A node with no value counts as an empty map.
func (n *Node) Pairs() []Pair {
	if n == nil {
		return nil
	}
	if n.kind == scalar || n.kind == sequence {
		n.ReportError("a map is needed here", `write "name: value" lines, or {name: value}; a space must follow the colon`)
	}
	return n.pairs
}

// Get returns the value of a map's key, or nil. It reports no errors.
func (n *Node) Get(key string) *Node {
	if n != nil {
		for _, p := range n.pairs {
			if p.Key.text == key {
				return p.Value
			}
		}
	}
	return nil
}

// Text returns a single value as it is written, so 007 stays 007. ok is false if n is nil or is not a single value.
func (n *Node) Text() (text string, ok bool) {
	switch {
	case n == nil:
	case n.kind == scalar:
		return n.text, true
	case n.kind == null:
		n.ReportError("a value is missing", "write one after the colon, or remove the line")
	case n.kind == sequence && slices.ContainsFunc(n.items, (*Node).isMeantAsMap):
		n.ReportError("this is a list of maps, but a single value is needed", "write one value, with no names and colons; check the indentation")
	case n.kind == sequence && !n.flow:
		n.ReportError("this is a list, but a single value is needed", `write one value, with no "- "; join conditions with "and"`)
	case n.isMeantAsMap():
		n.ReportError(fmt.Sprintf("this is a map with the key %q, but a single value is needed", n.pairs[0].Key.text), "write the value alone, with no key")
	case n.kind == sequence:
		n.ReportError("YAML reads this as a list, but a single value is needed", quoteHint)
	default:
		n.ReportError("YAML reads this as a map, but a single value is needed", quoteHint)
	}
	return "", false
}

// isMeantAsMap reports whether n looks like a map that the user intended. YAML also parses some unquoted expressions
// and key templates as maps, and those need a different hint.
func (n *Node) isMeantAsMap() bool {
	return len(n.pairs) > 0 && !slices.ContainsFunc(n.pairs, func(p Pair) bool {
		return p.Value.kind == null || p.Key.text == "" || strings.ContainsAny(p.Key.text, " ?(\"'")
	})
}

// Scalar returns the text of a single value, or "", and whether the value is written without quotes. It reports no
// errors.
func (n *Node) Scalar() (text string, plain bool) {
	if n == nil || n.kind != scalar {
		return "", false
	}
	return n.text, n.plain
}

// String returns the text of a single value. Like Text, it reports an error for any other value, and then returns "".
func (n *Node) String() string {
	text, _ := n.Text()
	return text
}
