package main

import (
	"archive/tar"
	"bytes"
	"time"
)

// epoch is the time of everything in the image, so that the same binary always gives the same bytes.
var epoch = time.Unix(0, 0).UTC()

// entry is a file of a tar archive, or a folder if its name ends in a slash.
type entry struct {
	name  string
	mode  int64
	owner int
	data  []byte
}

func tarOf(entries []entry) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Mode: e.mode, Uid: e.owner, Gid: e.owner, Size: int64(len(e.data)), ModTime: epoch}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(e.data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
