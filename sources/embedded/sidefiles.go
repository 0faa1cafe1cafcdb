package embedded

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// A side file's name is the database's name plus one of these suffixes. The first two belong to SQLite.
const (
	walSuffix = "-wal"
	shmSuffix = "-shm"
	// lockSuffix names the file that a writing process locks while it opens or closes the database.
	lockSuffix = "-lock"
	// usersSuffix names the users file, on which every writing process holds a shared lock. See usersRecord.
	usersSuffix = "-users"
	// loadSuffix names the load lock. A large load holds this lock, which tells a running load from a killed load.
	loadSuffix = "-load"
	// scrubSuffix names the file that a scrub locks while it rebuilds the database.
	scrubSuffix = "-scrub"
	// setAsideSuffix names the latest WAL that belonged to a replaced database.
	setAsideSuffix = "-wal.replaced"
	// keptSuffix is followed by a time. See newKeptSuffix.
	keptSuffix = "-wal.kept-"
)

// newKeptSuffix returns a suffix for a WAL that a moved database may still need. The suffix has the time, so that no
// later WAL overwrites the file.
func newKeptSuffix() string { return keptSuffix + time.Now().UTC().Format("20060102T150405.000000Z") }

// openSideFile opens a side file with the database's permissions, and creates the side file if it is missing.
func (f *file) openSideFile(suffix string, flags int) (*os.File, error) {
	created, err := os.OpenFile(f.realPath+suffix, flags|os.O_CREATE, 0o600)
	if err == nil {
		copyPermissions(created, f.info)
	}
	return created, err
}

func (f *file) removeSideFile(suffix string) error {
	return unlessMissing(os.Remove(f.realPath + suffix))
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// isAt reports whether path leads to the open file. It returns false if open is nil.
func isAt(open *os.File, path string) bool {
	mine, myErr := open.Stat()
	there, err := os.Stat(path)
	return myErr == nil && err == nil && os.SameFile(mine, there)
}

// isReplaced reports whether path leads to a file other than the open file. It returns false if nothing is at path.
func isReplaced(open *os.File, path string) bool {
	_, err := os.Stat(path)
	return err == nil && !isAt(open, path)
}
