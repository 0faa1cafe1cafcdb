package embedded

import (
	"context"
	"errors"
	"os"
	"time"
)

const closeTimeout = 5 * time.Second

// close waits for the uses that are under way.
func (f *file) close() error {
	f.closing.Store(true)
	f.inUse.Lock()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	dir, err := lockDirectory(ctx, f.real)
	if err == nil {
		defer dir.Close()
	} else if f.users != nil { // The directory is gone, or another process is stuck in it: leave its files alone.
		_ = f.users.Close()
		f.users = nil
	}
	return f.release(f.inspect())
}

// release closes everything, in the way that suits the reason why the file is given up.
func (f *file) release(reason error) error {
	var failures []error
	walLost := errors.Is(reason, errWALLost)
	if f.writer != nil && (errors.Is(reason, errMoved) || walLost && !isReplaced(f.wal, f.real+walSuffix)) {
		// The file may have been moved to be kept, and its latest writes are only in the WAL.
		failures = append(failures, f.writer.script("PRAGMA wal_checkpoint"))
	}
	// The last connection to close copies the WAL into the file and removes it, unless it is read-only.
	conns := append(f.idle, f.writer) //nolint:gocritic // idle is not used again.
	if walLost || errors.Is(reason, errOverwritten) {
		conns = append([]*conn{f.writer}, f.idle...)
	}
	for _, c := range conns {
		failures = append(failures, c.Close())
	}
	failures = append(failures, f.leave(reason), f.raw.Close())
	for _, open := range []*os.File{f.wal, f.users} {
		if open != nil {
			failures = append(failures, open.Close())
		}
	}
	return errors.Join(failures...)
}
