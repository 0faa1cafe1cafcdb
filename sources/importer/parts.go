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
	// Size is its length in bytes, or -1 if that is not known.
	Size int64

	stream io.Reader
	parts  []string
}

// Stream returns an input that can be read once.
func Stream(name string, r io.Reader) Input { return Input{Name: name, Size: -1, stream: r} }

// Path returns a file, or all the files under a directory in the order of their names. As Hadoop does,
// it leaves out names that start with _ or a point.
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
	if err == nil && info.IsDir() {
		return fmt.Errorf("%s is a link to a directory, and those are not followed", name)
	} else if err == nil && info.Size() > 0 {
		in.Size = in.Size + info.Size()
		in.parts = append(in.parts, path)
	}
	return err
}

// reading is one pass over an input. Its lines are numbered on from one part to the next, so that
// a number gives both the order of the rows and the place of each.
type reading struct {
	Input
	layout  *layout
	options Options

	starts  []int // the number before each part's first line
	last    int
	hadRows bool
	bytes   int64
}

// place spells where a line is.
func (r *reading) place(line int) string {
	if r.stream != nil {
		return spellPlace(r.Name, line)
	}
	part := sort.SearchInts(r.starts, line+1) - 1
	return spellPlace(r.parts[part], line-r.starts[part])
}

func spellPlace(name string, line int) string {
	if line == 0 {
		return name
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// explain starts an error with where it was found.
func (r *reading) explain(err error) error {
	if mistake, ok := errors.AsType[*lineError](err); ok {
		return fmt.Errorf("%s: %w", r.place(mistake.line), err)
	}
	return fmt.Errorf("%s: %w", r.Name, err)
}

// rows yields the rows of every part, up to the first mistake.
func (r *reading) rows() iter.Seq2[row, error] {
	return learning(r.layout, func(yield func(row, error) bool) {
		for part := range max(len(r.parts), 1) {
			r.starts = append(r.starts, r.last)
			more, err := r.readPart(part, yield)
			if mistake, ok := errors.AsType[*lineError](err); ok {
				yield(row{}, &lineError{r.starts[part] + mistake.line, mistake.err})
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

func (r *reading) readPart(part int, yield func(row, error) bool) (more bool, err error) {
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
	rows, err := r.open(file)
	if err == nil && r.hadRows && measure != r.layout.measure() {
		err = errors.New("only one of this file and those before it has a column of scores, ranks or values")
	}
	if errors.Is(err, errEmpty) && len(r.parts) > 1 {
		return true, nil
	} else if err != nil {
		for i, c := range r.layout.columns { // for earlier rows that are still to be checked
			c.position = positions[i]
		}
		return false, err
	}
	partition := r.partitionCells(part)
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

func (r *reading) open(file io.Reader) (iter.Seq2[row, error], error) {
	if seekable, ok := file.(*os.File); ok && isParquet(seekable) {
		return parquetRows(seekable, r.layout, r.advance)
	}
	return textRows(io.TeeReader(file, r), r.layout, r.options)
}

// Write counts the bytes that are read.
func (r *reading) Write(p []byte) (int, error) {
	r.advance(int64(len(p)))
	return len(p), nil
}

func (r *reading) advance(bytes int64) {
	r.bytes += bytes
	if r.options.Reading != nil {
		r.options.Reading(r.bytes, r.Size)
	}
}
