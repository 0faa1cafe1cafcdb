package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

type lockKind bool

const shared, exclusive lockKind = false, true

// tryLock locks file until unlock is called or the file is closed. It returns errBusy if a conflicting lock is held.
func tryLock(file *os.File, kind lockKind) error {
	how := unix.LOCK_SH
	if kind == exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errBusy
	}
	return err
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) } // It fails only for a closed file.

// awaitLock waits for an exclusive lock on file.
func awaitLock(ctx context.Context, file *os.File) error {
	return retryWhileLocked(ctx, func() error { return tryLock(file, exclusive) })
}

// lockOpening keeps other writers from opening or closing the database, until release is called.
func (f *file) lockOpening(ctx context.Context) (release func(), err error) {
	var lock *os.File
	err = retryWhileLocked(ctx, func() error {
		lock, err = f.openSideFile(lockSuffix, os.O_RDONLY)
		if err != nil {
			return err
		}
		err = tryLock(lock, exclusive)
		if err == nil && !isAt(lock, f.realPath+lockSuffix) { // The previous holder has removed it.
			err = errBusy
		}
		if err != nil {
			_ = lock.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return func() {
		_, err := os.Stat(f.realPath + usersSuffix)
		if errors.Is(err, fs.ErrNotExist) && isAt(lock, f.realPath+lockSuffix) {
			_ = f.removeSideFile(lockSuffix) // A store that no one has open is one file.
		}
		_ = lock.Close()
	}, nil
}
