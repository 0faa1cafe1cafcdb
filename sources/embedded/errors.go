package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	errBusy   = errors.New("another process holds its lock")
	errClosed = errors.New("the store is closed")
	errEmpty  = errors.New("the file is empty: `recod load` and `recod build` fill it")

	// These errors say why an open file is stale, and so must be closed.
	errMoved       = errors.New("the file was moved, removed or replaced")
	errRelinked    = errors.New("the path now leads to another file")
	errOverwritten = errors.New("the file was overwritten")
	errWALLost     = errors.New("the file's write-ahead log was removed")
	errOutdated    = errors.New("another program changed the file")
)

// primaryCodeMask turns SQLite's extended result code into its primary result code.
const primaryCodeMask = 0xff

// codeOf returns SQLite's extended result code in err, or 0.
func codeOf(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code()
	}
	return 0
}

// whyUnwritable explains err if its cause is a full, failing or read-only disk. Otherwise it returns nil.
func whyUnwritable(err error) error {
	switch code := codeOf(err); {
	case code == sqlite3.SQLITE_FULL, errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("its disk is full: %w", err)
	case code == sqlite3.SQLITE_IOERR_SHMSIZE, code == sqlite3.SQLITE_IOERR_WRITE, errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("its disk is full or failing, or a quota or file size limit is reached: %w", err)
	case code&primaryCodeMask == sqlite3.SQLITE_READONLY, errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("it is read-only: %w", err)
	}
	return nil
}

// retryWhileLocked repeats attempt for as long as attempt fails on a lock that another connection or process holds.
func retryWhileLocked(ctx context.Context, attempt func() error) error {
	for tries := 1; ; tries++ {
		err := attempt()
		if !errors.Is(err, errBusy) && codeOf(err)&primaryCodeMask != sqlite3.SQLITE_BUSY {
			return err
		}
		pause := time.Millisecond
		if tries > 200 { // No short transaction holds a lock this long.
			pause *= 10
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(pause):
		}
	}
}
