package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

type lockKind bool

const shared, exclusive lockKind = false, true

func awaitLock(ctx context.Context, file *os.File) error {
	return whileLocked(ctx, func() error { return tryLock(file, exclusive) })
}

// lockOpening keeps other writers from opening or closing the database, until release is called.
func (f *file) lockOpening(ctx context.Context) (release func(), err error) {
	var lock *os.File
	err = whileLocked(ctx, func() error {
		lock, err = f.create(lockSuffix, os.O_RDONLY)
		if err != nil {
			return err
		}
		err = tryLock(lock, exclusive)
		if err == nil && !isAt(lock, f.real+lockSuffix) { // The previous holder has removed it.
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
		_, err := os.Stat(f.real + usersSuffix)
		if errors.Is(err, fs.ErrNotExist) && isAt(lock, f.real+lockSuffix) {
			_ = f.remove(lockSuffix) // A store that no one has open is one file.
		}
		_ = lock.Close()
	}, nil
}
