package spec

import "slices"

// Key is where a file has one of its top-level keys.
type Key struct {
	Name         string
	Line, Column int
}

// TopLevel returns the lines of a file, and the keys of its documents in the order that they are written.
// ok is false unless those are all maps, and YAML has found nothing wrong.
func TopLevel(data []byte) (lines []string, keys []Key, ok bool) {
	var report Report
	documents, f, ok := parse("", data, &report)
	for _, document := range documents {
		for _, pair := range document.pairs {
			keys = append(keys, Key{pair.Key.text, pair.Key.at.line, pair.Key.at.column})
		}
		ok = ok && (document.kind == mapping || document.kind == null)
	}
	slices.SortFunc(keys, func(a, b Key) int { return a.Line - b.Line })
	return f.lines, keys, ok && report.mistakes == 0
}
