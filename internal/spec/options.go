package spec

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/suggest"
)

// Option describes one key of a map.
type Option struct {
	Name     string
	Doc      string
	Default  string // as it would be written; empty for none
	Required bool
}

// Options are the values of a map by key, with defaults filled in. A key with neither is nil.
type Options map[string]*Node

// Options reads n as a map that may have only the given keys.
func (n *Node) Options(specs ...Option) Options {
	options := Options{}
	if n == nil {
		return options
	}
	names := make([]string, len(specs))
	for i, s := range specs {
		names[i] = s.Name
	}
	var hints []string
	for _, p := range n.Pairs() {
		if slices.Contains(names, p.Key.text) {
			options[p.Key.text] = p.Value
			continue
		}
		hint := suggest.Hint(p.Key.text, names)
		p.Key.Mistake(fmt.Sprintf("unknown key %q", p.Key.text), hint)
		hints = append(hints, hint)
	}
	for _, s := range specs {
		misspelt := slices.Contains(hints, suggest.Hint(s.Name, names))
		switch {
		case options[s.Name] != nil:
		case s.Default != "":
			options[s.Name] = &Node{kind: scalar, text: s.Default, file: n.file, at: n.at, textAt: n.at}
		case s.Required && !misspelt && (n.kind == mapping || n.kind == null):
			n.Mistake(fmt.Sprintf("%q is missing", s.Name), fmt.Sprintf("add %s: %s", s.Name, s.Doc))
		}
	}
	return options
}

// ShortOptions is Options for a map that can also be written as the value of its first option
// alone: `sort: EXPR` for `sort: {by: EXPR}`.
func (n *Node) ShortOptions(specs ...Option) Options {
	if n == nil || n.kind == mapping {
		return n.Options(specs...)
	}
	long := *n
	long.kind, long.pairs = mapping, []Pair{{Key: &Node{text: specs[0].Name}, Value: n}}
	return long.Options(specs...)
}

// Blank returns an empty map at the place of n, whose Options are all defaults.
func (n *Node) Blank() *Node { return &Node{kind: mapping, file: n.file, at: n.at} }
