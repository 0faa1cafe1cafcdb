package spec

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/suggest"
)

// Option describes one key of a map.
type Option struct {
	Name     string
	Is       Form   // the shape of the value
	Doc      string // shown in the reference, in editors, and in the hint for a missing key
	Default  string // as it would be written in YAML; empty if there is no default
	Required bool
}

// Options holds the values of a map by key, with defaults filled in. A key with no value and no default gives a nil
// Node.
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
	for _, p := range n.Pairs() {
		if slices.Contains(names, p.Key.text) {
			options[p.Key.text] = p.Value
			continue
		}
		p.Key.ReportError(fmt.Sprintf("unknown key %q", p.Key.text), suggest.Hint(p.Key.text, names))
		// Reading the value under the key that was probably meant keeps one typo from causing many errors.
		if meant, ok := suggest.Closest(p.Key.text, names); ok && n.Get(meant) == nil {
			options[meant] = p.Value
		}
	}
	for _, s := range specs {
		switch {
		case options[s.Name] != nil:
		case s.Default != "":
			options[s.Name] = &Node{kind: scalar, text: s.Default, file: n.file, at: n.at, textAt: n.at}
		case s.Required && (n.kind == mapping || n.kind == null):
			n.ReportMissing(s.Name, fmt.Sprintf("add %s: %s", s.Name, s.Doc))
		}
	}
	return options
}

// Defaults returns the options that an empty map at n's position would have.
func (n *Node) Defaults(specs ...Option) Options {
	empty := *n
	empty.kind = mapping
	empty.pairs = nil
	return empty.Options(specs...)
}

// Joined returns a map node made of pairs, which may come from several files. The node itself has no position, so
// report errors only at its keys and values.
func Joined(pairs []Pair) *Node { return &Node{kind: mapping, pairs: pairs} }

// ShortOptions is Options for a map that can also be written as the value of its first option
// alone: `sort: EXPR` for `sort: {by: EXPR}`.
func (n *Node) ShortOptions(specs ...Option) Options {
	if n == nil || n.kind == mapping {
		return n.Options(specs...)
	}
	long := *n
	long.kind = mapping
	long.pairs = []Pair{{Key: &Node{text: specs[0].Name}, Value: n}}
	return long.Options(specs...)
}
