package spec

import (
	"cmp"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/resource"
)

// File reads an option that names a file, and loads the file as a watched resource.
// It reports a file that cannot be used, and then returns false.
func (n *Node) File(format resource.Format) (file resource.File, ok bool) {
	path := n.Path()
	if path == "" {
		return resource.File{}, false
	}
	load := n.file.report.LoadFile
	if load == nil {
		load = new(resource.Pool).Lease().Load
	}
	file, err := load(format, path)
	if err != nil {
		message, hint := suggest.Split(err)
		n.ReportError("the file cannot be used: "+message, cmp.Or(hint, "a path in a rule file is relative to that file"))
	}
	return file, err == nil
}
