package importer

import (
	"net/url"
	"path/filepath"
	"strings"
)

// hiveNull is the value in a partition folder's name when the partition's column is null.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionCells returns the cells that the names of a part's folders supply to each of its rows, by column index.
// Spark and Hive move a partition's column out of the files and into a folder's name, as in adult=true.
func (r *readPass) partitionCells(part int) map[int]cell {
	if r.stream != nil {
		return nil
	}
	relative, _ := filepath.Rel(r.Name, r.parts[part]) // cannot fail: a part is under the input, or is the input
	cells := map[int]cell{}
	for folder := range strings.SplitSeq(filepath.Dir(relative), string(filepath.Separator)) {
		name, text, found := strings.Cut(folder, "=")
		if unescaped, err := url.PathUnescape(text); err == nil {
			text = unescaped
		}
		if text == hiveNull {
			text = ""
		}
		for _, c := range r.layout.columns {
			if found && (c.field != "" || c.sparse || c == r.layout.strayKey) && normalizeName(c.name) == normalizeName(name) {
				cells[c.index] = cell{text: text, given: true}
				c.inFolders = true
			}
		}
	}
	return cells
}
