package importer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sort"
	"strings"
)

// Input is what to read: a stream, a file, or a directory of part files.
type Input struct {
	Name string
	// Size is the total length in bytes, or -1 if the length is not known.
	Size int64

	stream io.Reader
	parts  []string
}

// Stream returns an input that can be read once.
func Stream(name string, r io.Reader) Input { return Input{Name: name, Size: -1, stream: r} }

// Path returns the input at a path: one file, or all the files under a directory in the order of their names. Like
// Hadoop, it skips names that start with "_" or ".".
func Path(path string) (Input, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Input{}, err
	}
	in := Input{Name: path, Size: -1, parts: []string{path}}
	if info.Mode().IsRegular() {
		in.Size = info.Size()
	} else if info.IsDir() {
		in.Size = 0
		in.parts = nil
		err = fs.WalkDir(os.DirFS(path), ".", in.add)
		if err == nil && in.parts == nil {
			err = errors.New("the directory has no files with data")
		}
	}
	if err != nil {
		return in, fmt.Errorf("%s: %w", path, err)
	}
	return in, nil
}

// add is the fs.WalkDirFunc that collects the parts of a directory.
func (in *Input) add(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil || name == ".":
		return err
	case entry.Name() == "_temporary":
		return fmt.Errorf("it has %s, so the job that writes it has failed or is still running", name)
	case entry.Name() == "_delta_log" || entry.Name() == ".hoodie":
		return fmt.Errorf("it has %s, so it is a table whose files may hold deleted rows: write it out as plain Parquet", name)
	case strings.ContainsAny(entry.Name()[:1], "_.") && entry.IsDir():
		return fs.SkipDir
	case strings.ContainsAny(entry.Name()[:1], "_.") || entry.IsDir():
		return nil
	}
	path := filepath.Join(in.Name, name)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a link to a directory, and those are not followed", name)
	}
	if info.Size() > 0 {
		in.Size += info.Size()
		in.parts = append(in.parts, path)
	}
	return nil
}

// readPass is one pass over an input. Line numbers continue from one part to the next, so a single number gives both
// the order of a row and its location.
type readPass struct {
	Input
	layout  *layout
	options Options

	starts  []int // for each part, the line number that precedes its first line
	last    int   // the latest line number used
	hadRows bool
	bytes   int64 // read so far
}

// location formats a line number of the pass as a file and a line in that file.
func (r *readPass) location(line int) string {
	if r.stream != nil {
		return formatLocation(r.Name, line)
	}
	part := sort.SearchInts(r.starts, line+1) - 1
	return formatLocation(r.parts[part], line-r.starts[part])
}

func formatLocation(name string, line int) string {
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// locate prefixes an error with the file and line at which it was found.
func (r *readPass) locate(err error) error {
	if located, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s: %w", r.location(located.line), err)
	}
	return fmt.Errorf("%s: %w", r.Name, err)
}

// rows yields the rows of every part, and stops at the first error.
func (r *readPass) rows() iter.Seq2[row, error] {
	return learnFromHead(r.layout, func(yield func(row, error) bool) {
		for part := range max(len(r.parts), 1) {
			r.starts = append(r.starts, r.last)
			more, err := r.readPart(part, yield)
			if located, ok := errors.AsType[*lineError](err); ok {
				yield(row{}, &lineError{r.starts[part] + located.line, located.err})
			} else if err != nil {
				yield(row{}, &lineError{r.starts[part], err})
			}
			r.last++
			if !more {
				return
			}
		}
	})
}

// readPart yields the rows of one part. more is false if the pass must stop.
func (r *readPass) readPart(part int, yield func(row, error) bool) (more bool, err error) {
	file := r.stream
	if file == nil {
		opened, err := os.Open(r.parts[part])
		if err != nil {
			return false, err
		}
		defer opened.Close()
		file = opened
	}
	measure := r.layout.measure()
	positions := r.layout.positions()
	r.layout.firstLine = r.starts[part]
	partition := r.partitionCells(part)
	rows, err := r.open(file)
	if err == nil && r.hadRows && measure != r.layout.measure() {
		err = errors.New("this file and the earlier files differ in whether they have a column of scores, ranks or values")
	}
	if errors.Is(err, errEmpty) && len(r.parts) > 1 {
		return true, nil
	}
	if err != nil {
		// Restore the positions, because rows of earlier parts may still be waiting to be checked.
		for i, c := range r.layout.columns {
			c.position = positions[i]
		}
		return false, err
	}
	for next, err := range rows {
		if err != nil {
			return false, err
		}
		for i, x := range partition {
			if !next.cells[i].given {
				next.cells[i] = x
			}
		}
		next.line += r.starts[part]
		r.last = next.line
		r.hadRows = true
		if !yield(next, nil) {
			return false, nil
		}
	}
	return true, nil
}

func (r *readPass) open(file io.Reader) (iter.Seq2[row, error], error) {
	if seekable, ok := file.(*os.File); ok && isParquet(seekable) {
		return parquetRows(seekable, r.layout, r.advance)
	}
	return textRows(io.TeeReader(file, r), r.layout, r.options)
}

// Write counts the bytes that an io.TeeReader has read, to report progress.
func (r *readPass) Write(p []byte) (int, error) {
	r.advance(int64(len(p)))
	return len(p), nil
}

func (r *readPass) advance(bytes int64) {
	r.bytes += bytes
	if r.options.Reading != nil {
		r.options.Reading(r.bytes, r.Size)
	}
}
