package embedded

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// The files beside a database have its name and one of these. The first two are SQLite's.
const (
	walSuffix = "-wal"
	shmSuffix = "-shm"
	// Each process that can write holds a shared lock on this file. It names the inode that they have open.
	usersSuffix = "-users"
	// A large load holds the lock on this file, so the next can tell a load that is running from one that was killed.
	loadSuffix = "-load"
	// The latest WAL that belonged to a replaced database is kept under this name.
	setAsideSuffix = "-wal.replaced"
)

type lockKind bool

const shared, exclusive lockKind = false, true

func awaitLock(ctx context.Context, file *os.File) error {
	return whileLocked(ctx, func() error { return tryLock(file, exclusive) })
}

// lockDirectory keeps other processes from opening or closing a database, until what it returns is closed.
func lockDirectory(ctx context.Context, database string) (io.Closer, error) {
	dir, err := os.Open(filepath.Dir(database))
	if err != nil {
		return nil, err
	}
	if err := awaitLock(ctx, dir); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (f *file) usersText() string { return "recod users 1\n" + inodeOf(f.info) + "\n" }

// join makes this process one of the database's users. First it clears away a WAL that belongs to a
// database that was here before. The directory must be locked.
func (f *file) join() error {
	users, err := os.OpenFile(f.real+usersSuffix, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return f.joinFirst()
	}
	if err != nil {
		return err
	}
	text, err := io.ReadAll(users)
	switch {
	case err != nil:
	case tryLock(users, exclusive) == nil: // Its users were killed.
	case string(text) != f.usersText(): // They have yet to notice that their file was replaced.
		err = f.setWALAside()
	default:
		f.users = users
		return f.joinOthers()
	}
	if err := errors.Join(err, users.Close()); err != nil {
		return err
	}
	return f.joinFirst()
}

func (f *file) joinOthers() error {
	foreign, err := f.hasForeignWAL()
	if err != nil {
		return err
	}
	if foreign {
		return errBusy // The file was overwritten under them, and they let go of it once they notice.
	}
	return tryLock(f.users, shared)
}

func (f *file) joinFirst() error {
	foreign, err := f.hasForeignWAL()
	if foreign {
		err = f.setWALAside()
	}
	if err := errors.Join(err, f.remove(usersSuffix)); err != nil {
		return err
	}
	f.users, err = f.create(usersSuffix, os.O_RDWR|os.O_EXCL)
	if err != nil {
		return err
	}
	if _, err := f.users.WriteString(f.usersText()); err != nil {
		return err
	}
	return tryLock(f.users, shared)
}

// leave undoes join, once the connections are closed. The directory must be locked.
func (f *file) leave(reason error) error {
	if !isAt(f.users, f.real+usersSuffix) {
		return nil // The files at the path are those of another database now.
	}
	detached := errors.Is(reason, errMoved) || errors.Is(reason, errWALLost)
	if !detached && errors.Is(tryLock(f.users, exclusive), errBusy) {
		return nil // Others use it still.
	}
	var err error
	if (detached || errors.Is(reason, errOverwritten)) && !isReplaced(f.wal, f.real+walSuffix) {
		err = f.setWALAside()
	}
	return errors.Join(err, f.remove(usersSuffix), f.remove(loadSuffix))
}

func (f *file) hasForeignWAL() (bool, error) {
	wal, err := os.Open(f.real + walSuffix)
	if err != nil {
		return false, unlessMissing(err)
	}
	defer wal.Close()
	return isForeign(wal, f.raw)
}

func (f *file) setWALAside() error {
	if err := errors.Join(f.remove(shmSuffix), f.remove(loadSuffix)); err != nil {
		return err
	}
	if info, err := os.Stat(f.real + walSuffix); err != nil || info.Size() == 0 {
		return f.remove(walSuffix)
	}
	f.logger.Warn("the write-ahead log belongs to a file that was replaced, and is set aside", "path", f.real+setAsideSuffix)
	return os.Rename(f.real+walSuffix, f.real+setAsideSuffix)
}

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

// rawFile reads a database without SQLite. Closing any descriptor of a file drops all the locks that SQLite
// holds on it in this process. So the Stores of one file share a rawFile, and the last closes it.
type rawFile struct {
	*os.File
	info    fs.FileInfo
	holders int
}

var rawFiles struct {
	sync.Mutex
	open []*rawFile
}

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
