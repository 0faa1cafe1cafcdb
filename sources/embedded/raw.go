package embedded

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// rawFile reads a database without SQLite. Closing any descriptor of a file drops all the locks that SQLite holds on
// the file in this process. So the Stores of one file share a rawFile, and only the last Store closes the descriptor.
type rawFile struct {
	*os.File
	info    fs.FileInfo
	holders int
}

var rawFiles struct {
	sync.Mutex
	open []*rawFile
}

// openRaw returns the shared rawFile for path. Each call needs a matching Close.
func openRaw(path string) (*rawFile, error) {
	rawFiles.Lock()
	defer rawFiles.Unlock()
	for _, raw := range rawFiles.open {
		if isAt(raw.File, path) {
			raw.holders++
			return raw, nil
		}
	}
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := opened.Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	raw := &rawFile{File: opened, info: info, holders: 1}
	rawFiles.open = append(rawFiles.open, raw)
	return raw, nil
}

func (r *rawFile) Close() error {
	rawFiles.Lock()
	defer rawFiles.Unlock()
	r.holders--
	if r.holders > 0 {
		return nil
	}
	rawFiles.open = slices.DeleteFunc(rawFiles.open, func(other *rawFile) bool { return other == r })
	return r.File.Close()
}
