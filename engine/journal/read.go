package journal

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Read yields the lines of some journals as one, in the order in which they were logged. A late event comes where it was
// logged, and not at its Time. An event that repeats one of the last 10 minutes is left out, and so is the second delivery of
// an input's message. Read stops after an error.
//
// A path is a file, a folder that has journal files at any depth, or a data directory. Read includes the files that are
// being written. Its memory depends on the number of nodes and files, and on the events of 10 minutes.
//
// The caller may keep a Line. Its strings share the memory of the whole line, so clone a string to keep only that string.
func Read(paths ...string) iter.Seq2[*Line, error] { return read(paths, false) }

func read(paths []string, skims bool) iter.Seq2[*Line, error] {
	return func(yield func(*Line, error) bool) {
		if err := merge(paths, skims, func(l *Line) bool { return yield(l, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func merge(paths []string, skims bool, yield func(*Line) bool) error {
	names, err := findFiles(paths)
	if err != nil {
		return err
	}
	var files byNextLine
	defer func() {
		for _, file := range files {
			file.close()
		}
	}()
	// Each file is closed again until the merge reaches its first line, so only files that overlap in time are open together.
	for _, name := range names {
		file := &lineReader{path: name}
		err := file.advance()
		file.close()
		if err != nil {
			return err
		}
		if file.line != nil {
			files = append(files, &lineReader{path: name, skims: skims, logged: file.line.Logged})
		}
	}
	heap.Init(&files)
	var repeats repeats
	for len(files) > 0 {
		file := files[0]
		if file.line != nil && !repeats.isRepeat(file.line) && !yield(file.line) {
			return nil
		}
		if err := file.advance(); err != nil {
			return err
		}
		if file.line == nil {
			file.close()
			heap.Pop(&files)
		} else {
			heap.Fix(&files, 0)
		}
	}
	return nil
}

// findFiles returns the journal files at some paths. Of the copies of one file, it returns a finished copy if there is one.
func findFiles(paths []string) ([]string, error) {
	found := map[string]string{}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			identity := file
			if _, namedByRecod := beganAt(file); namedByRecod {
				identity = nameOf(file)
			}
			if earlier, ok := found[identity]; !ok || isOpen(earlier) {
				found[identity] = file
			}
		}
	}
	return slices.Sorted(maps.Values(found)), nil
}

// filesAt returns the journal files at one of Read's paths.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.Mode().IsRegular() {
		return []string{filepath.Clean(path)}, nil
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s: a journal must be a file or a folder, and cannot come from a pipe", path)
	}
	if inner, err := os.Stat(Folder(path)); err == nil && inner.IsDir() && !hasFiles(path) {
		path = Folder(path)
	}
	files, err := filesUnder(path)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no journal files: a daemon writes them if its rules have a journal section", path)
	}
	return files, err
}

// filesUnder returns the open and the finished files in a folder, at any depth.
func filesUnder(folder string) (files []string, _ error) {
	// A file that is renamed during one listing can be missed under both its names. It is renamed only once.
	for range 2 {
		err := fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && name != "." && entry.Name() == outboxName { // It has only the last minutes of a journal.
				return fs.SkipDir
			}
			// macOS puts a hidden ._NAME beside each file that it copies.
			if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") && (isOpen(name) || isFinished(name)) {
				files = append(files, filepath.Join(folder, name))
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", folder, err)
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// IsAt reports whether path is a file of a journal or a folder of such files, as far as their names tell.
func IsAt(path string) bool {
	_, namedByRecod := beganAt(path)
	return namedByRecod || hasFiles(path)
}

// hasFiles reports whether a folder directly holds files that a Journal has named.
func hasFiles(folder string) bool {
	entries, _ := os.ReadDir(folder)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		_, namedByRecod := beganAt(entry.Name())
		return namedByRecod
	})
}

// byNextLine is a heap of files, with the file whose next line is the earliest on top.
type byNextLine []*lineReader

func (h byNextLine) Len() int { return len(h) }

func (h byNextLine) Less(i, j int) bool {
	return cmp.Or(h[i].logged.Compare(h[j].logged), strings.Compare(h[i].path, h[j].path)) < 0
}

func (h byNextLine) Swap(i, j int) { h[i], h[j] = h[j], h[i] }

func (h *byNextLine) Push(file any) { *h = append(*h, file.(*lineReader)) }

func (h *byNextLine) Pop() any {
	last := len(*h) - 1
	file := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return file
}
