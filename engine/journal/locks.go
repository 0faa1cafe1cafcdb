package journal

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A live writer holds a lock on a file of its own, so the lock is free once the writer has closed the file or died.
// Erasure asks that writer to write its queued lines by making the file read-only. That works between processes, and on
// a full disk.
const (
	privateMode = 0o600
	askedMode   = 0o400
)

// wasAsked reports whether erasure has made a writer's file read-only.
func wasAsked(info os.FileInfo) bool { return info.Mode().Perm()&0o200 == 0 }

var errLocked = errors.New("another process is using it")

// tryLock locks a file until the file is closed. It returns errLocked if the file is locked already.
func tryLock(file *os.File) error {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return errLocked
	}
	return err
}

// retryWhileLocked calls try until it returns anything but errLocked, or ctx ends.
func retryWhileLocked(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, errLocked) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// createLocked creates and locks a private file, at a path that newPath makes up.
func createLocked(newPath func() string) (*os.File, error) {
	for {
		file, err := os.OpenFile(newPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, privateMode)
		if err != nil {
			return nil, err
		}
		err = tryLock(file)
		if err == nil && isInPlace(file) {
			return file, nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, errLocked) {
			return nil, errors.Join(err, os.Remove(file.Name()))
		}
		// Another process saw the file before it was locked, and is removing it as a dead writer's.
	}
}

// isInPlace reports whether a file is still at the path by which it was opened.
func isInPlace(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named)
}
