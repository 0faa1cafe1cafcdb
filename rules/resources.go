package rules

import (
	"errors"
	"hash"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/resource"
)

var errFileInDraft = suggest.WithHint(errors.New("a draft cannot open files"), "name a file that the running rules use here")

// fileLoader returns the function that loads each file that an option names. That function adds the file to the plan, and to
// the rules' digest.
func (l *loader) fileLoader(digest hash.Hash) func(resource.Format, string) (resource.File, error) {
	lease := l.catalog.Resources
	if lease == nil {
		lease = new(resource.Pool).Lease()
	}
	l.plan.Files = map[plan.FileKey]resource.File{}
	return func(format resource.Format, path string) (resource.File, error) {
		key := plan.FileKey{Format: format.Name, Path: path}
		// A draft comes over HTTP, so it must not be able to read the server's files.
		if running := l.catalog.DraftOf; running != nil {
			if file, ok := running.Files[key]; ok {
				return file, nil
			}
			return resource.File{}, errFileInDraft
		}
		file, err := lease.Load(format, path)
		l.plan.Files[key] = file
		if !format.PerNode {
			digest.Write(file.Digest[:])
		}
		return file, err
	}
}
