package spec

import "slices"

// Key is a top-level key in a file.
type Key struct {
	Name         string
	Line, Column int
	value        *Node
}

// SameAs reports whether two keys have the same name and the same value, however those are laid out.
func (k Key) SameAs(other Key) bool { return k.Name == other.Name && k.value.sameAs(other.value) }

func (n *Node) sameAs(other *Node) bool {
	samePair := func(a, b Pair) bool { return a.Key.sameAs(b.Key) && a.Value.sameAs(b.Value) }
	return n.kind == other.kind && n.text == other.text && n.plain == other.plain &&
		slices.EqualFunc(n.items, other.items, (*Node).sameAs) && slices.EqualFunc(n.pairs, other.pairs, samePair)
}

// TopLevel returns the lines of a file, and the top-level keys of its documents in written order. ok is true only if
// the YAML has no errors, and every document is a map or is empty.
func TopLevel(data []byte) (lines []string, keys []Key, ok bool) {
	var report Report
	documents, f, ok := parse("", data, &report)
	for _, document := range documents {
		for _, pair := range document.pairs {
			keys = append(keys, Key{pair.Key.text, pair.Key.at.line, pair.Key.at.column, pair.Value})
		}
		ok = ok && (document.kind == mapping || document.kind == null)
	}
	slices.SortFunc(keys, func(a, b Key) int { return a.Line - b.Line })
	return f.lines, keys, ok && report.errorCount == 0
}
