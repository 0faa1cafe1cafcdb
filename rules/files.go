package rules

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// File is the path and the content of one rule file.
type File struct {
	Path string
	Data []byte
}

// Equal reports whether two files have the same path and the same content.
func (f File) Equal(other File) bool { return f.Path == other.Path && bytes.Equal(f.Data, other.Data) }

// Read reads the rule files at paths. Each path is a file, or a directory whose *.yaml and *.yml files are read.
// Read skips a directory's hidden files and subdirectories, and follows symbolic links. A file that is named twice is
// returned once.
func Read(paths ...string) ([]File, error) {
	var files []File
	var seen []os.FileInfo
	for _, path := range paths {
		names, err := ruleFilesAt(path)
		if err != nil {
			return nil, fmt.Errorf("reading rules: %w", err)
		}
		for _, name := range names {
			data, info, err := readFile(name)
			if err != nil {
				return nil, fmt.Errorf("reading rules: %w", err)
			}
			if !slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				files = append(files, File{Path: name, Data: data})
				seen = append(seen, info)
			}
		}
	}
	return files, nil
}

func ruleFilesAt(path string) ([]string, error) {
	if !isDir(path) {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		extension := strings.ToLower(filepath.Ext(entry.Name()))
		if (extension == ".yaml" || extension == ".yml") && entry.Name()[0] != '.' && !isDir(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("there is no *.yaml or *.yml file in the directory %q", path)
	}
	return names, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func readFile(path string) ([]byte, os.FileInfo, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, limit.RuleFileBytes+1))
	if len(data) > limit.RuleFileBytes {
		return nil, nil, fmt.Errorf("%s is larger than the limit of %d MiB: split it", path, limit.RuleFileBytes>>20)
	}
	return data, info, err
}
