package journal

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"time"
)

// A finished file is named TIME-RANDOM.jsonl. While it is open, it is named _TIME-RANDOM.jsonl.open. Spark and recod's
// importer skip a name that starts with _, and the pattern *.jsonl does not match one that ends in .open.
const (
	nameTimeLayout = "20060102T150405.000Z"
	finishedSuffix = ".jsonl"
	hiddenPrefix   = "_"
	openSuffix     = ".open"
	// copySuffix marks the copy that erasure makes of a file, until the copy replaces the file.
	copySuffix = ".erasing"
)

// newOpenName returns a name that no other node will choose.
func newOpenName(now time.Time) string {
	return hiddenPrefix + now.UTC().Format(nameTimeLayout) + "-" + randomName() + finishedSuffix + openSuffix
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

func isOpen(path string) bool {
	name := filepath.Base(path)
	return strings.HasPrefix(name, hiddenPrefix) && strings.HasSuffix(name, finishedSuffix+openSuffix)
}

// finishedPath returns the path that a file has once it is finished.
func finishedPath(path string) string {
	if !isOpen(path) {
		return path
	}
	folder, name := filepath.Split(path)
	return folder + name[len(hiddenPrefix):len(name)-len(openSuffix)]
}

// openPath returns the path that a finished file had while it was open.
func openPath(path string) string {
	folder, name := filepath.Split(path)
	return folder + hiddenPrefix + name + openSuffix
}

// nameOf returns the name that a file keeps when it is finished or compressed.
func nameOf(path string) string { return strings.TrimSuffix(filepath.Base(finishedPath(path)), ".gz") }

// beganAt returns the time in a file's name. ok is false if recod did not choose the name.
func beganAt(path string) (began time.Time, ok bool) {
	path = finishedPath(path)
	text, _, _ := strings.Cut(filepath.Base(path), "-")
	began, err := time.Parse(nameTimeLayout, text)
	return began, err == nil && isFinished(path)
}

// isCompressed reports whether a file is one that a user has compressed with gzip.
func isCompressed(path string) bool { return strings.HasSuffix(path, finishedSuffix+".gz") }

// isFinished reports whether a file in a journal's folder holds whole lines, and is no longer written.
func isFinished(path string) bool {
	return strings.HasSuffix(path, finishedSuffix) || isCompressed(path)
}
