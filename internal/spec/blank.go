package spec

import (
	"slices"
	"strings"
)

// Blank returns the lines of a file, with those of some top-level sections empty. ok is false if the
// file cannot be parsed, or its sections do not each start a line.
func Blank(data []byte, sections ...string) (lines []string, ok bool) {
	var report Report
	documents, ok := Parse("", data, &report)
	if !ok || len(documents) == 0 {
		return strings.Split(strings.ToValidUTF8(string(data), ""), "\n"), ok
	}
	var keys []*Node
	for _, document := range documents {
		for _, pair := range document.pairs {
			keys = append(keys, pair.Key)
		}
		ok = ok && (document.kind == mapping || document.kind == null)
	}
	slices.SortFunc(keys, func(a, b *Node) int { return a.at.line - b.at.line })
	lines = documents[0].file.lines
	for i, key := range keys {
		if ok = ok && key.at.column == 1; !ok || !slices.Contains(sections, key.text) {
			continue
		}
		end := len(lines)
		if i+1 < len(keys) {
			end = keys[i+1].at.line - 1
		}
		for at := key.at.line - 1; at < end; at++ {
			if strings.TrimSpace(lines[at]) != "---" {
				lines[at] = ""
			}
		}
	}
	return lines, ok
}
