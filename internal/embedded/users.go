package embedded

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

func (f *file) usersText() string { return "recod users 1\n" + inodeOf(f.info) + "\n" }

// join makes this process one of the database's users. First it clears away a WAL that belongs to a
// database that was here before. The caller must hold lockOpening.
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

// leave undoes join, once the connections are closed. The caller must hold lockOpening.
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
