package importer

import (
	"net/url"
	"path/filepath"
	"strings"
)

// hiveNull is the value in the name of a partition whose column is null.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionCells returns the cells that a part's folders give each of its rows, by the index of their column.
// Spark and Hive move a partition's column out of the files and into a folder's name, as in adult=true.
func (r *reading) partitionCells(part int) map[int]cell {
	if r.stream != nil {
		return nil
	}
	relative, _ := filepath.Rel(r.Name, r.parts[part]) // a part is under the input, or is the input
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
			if found && (c.field != "" || c == r.layout.strayKey) && normal(c.name) == normal(name) {
				cells[c.index] = cell{text: text, given: true}
				c.inFolders = true
			}
		}
	}
	return cells
}
