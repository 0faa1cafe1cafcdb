package spec

import "slices"

// Key is the name and position of a top-level key in a file.
type Key struct {
	Name         string
	Line, Column int
}

// TopLevel returns the lines of a file, and the top-level keys of its documents in written order. ok is true only if
// the YAML has no errors, and every document is a map or is empty.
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
	return f.lines, keys, ok && report.errorCount == 0
}
