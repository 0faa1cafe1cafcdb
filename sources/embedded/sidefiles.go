package embedded

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// The files beside a database have its name and one of these. The first two are SQLite's.
const (
	walSuffix = "-wal"
	shmSuffix = "-shm"
	// A process that can write holds the lock on this file while it opens or closes the database.
	lockSuffix = "-lock"
	// Each process that can write holds a shared lock on this file. It records which files they have open.
	usersSuffix = "-users"
	// A large load holds the lock on this file, so the next can tell a load that is running from one that was killed.
	loadSuffix = "-load"
	// The latest WAL that belonged to a replaced database is kept under this name.
	setAsideSuffix = "-wal.replaced"
)

// newKeptSuffix names a WAL that a database elsewhere may need, so that no later one overwrites it.
func newKeptSuffix() string { return "-wal.kept-" + time.Now().UTC().Format("20060102T150405.000000Z") }

func (f *file) create(suffix string, flags int) (*os.File, error) {
	created, err := os.OpenFile(f.real+suffix, flags|os.O_CREATE, 0o600)
	if err == nil {
		shareLike(created, f.info)
	}
	return created, err
}

func (f *file) remove(suffix string) error { return unlessMissing(os.Remove(f.real + suffix)) }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// isAt reports whether path leads to an open file, which may be nil.
func isAt(open *os.File, path string) bool {
	mine, myErr := open.Stat()
	there, err := os.Stat(path)
	return myErr == nil && err == nil && os.SameFile(mine, there)
}

// isReplaced reports whether path leads to another file than the open one.
func isReplaced(open *os.File, path string) bool {
	_, err := os.Stat(path)
	return err == nil && !isAt(open, path)
}
