package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"
)

const (
	closeTimeout = 5 * time.Second
	// readerTimeout is how long a reader of the old file can delay the opening of a new one.
	readerTimeout = time.Second
)

var errReaderRemains = errors.New("another program is reading the file")

// close waits for the uses that are under way, and then closes the file. Ending ctx shortens a wait for another
// program's reader.
func (f *file) close(ctx context.Context) error {
	f.closing.Store(true)
	f.inUse.Lock()
	if f.users != nil {
		locking, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
		defer cancel()
		release, err := f.lockOpening(locking)
		if err == nil {
			defer release()
		} else { // The directory is gone, or another process is stuck in it: leave its files alone.
			_ = f.users.Close()
			f.users = nil
		}
	}
	reason := f.inspect()
	err := f.saveWrites(ctx, reason)
	return errors.Join(err, f.release(reason))
}

// saveWrites checkpoints a file that was moved away from its WAL, or whose WAL was removed. If the checkpoint fails,
// saveWrites keeps a copy of the WAL.
func (f *file) saveWrites(ctx context.Context, reason error) error {
	moved := errors.Is(reason, errMoved) && !isDeleted(f.raw.File)
	walRemoved := errors.Is(reason, errWALLost) && !isReplaced(f.wal, f.realPath+walSuffix)
	if f.writer == nil || f.wal == nil || !moved && !walRemoved {
		return nil
	}
	cause := f.awaitCheckpoint(ctx)
	if cause == nil {
		return nil
	}
	suffix := newKeptSuffix()
	if err := f.copyWAL(suffix); err != nil {
		return fmt.Errorf("the latest writes could not be saved to the file: %w", errors.Join(cause, err))
	}
	f.logger.Error("the old file is incomplete: before you use it, rename this write-ahead log to the old file's name plus -wal",
		"path", f.realPath+suffix, "cause", cause)
	return nil
}

// awaitCheckpoint repeats a checkpoint until no reader holds it back. After readerTimeout, it gives up if another
// file is waiting at the path or ctx has ended.
func (f *file) awaitCheckpoint(ctx context.Context) error {
	err := f.checkpoint()
	if errors.Is(err, errReaderRemains) {
		f.logger.Warn("the embedded store is waiting for a reader to end its transaction, to save the latest writes", "path", f.path)
	}
	for began := time.Now(); errors.Is(err, errReaderRemains); err = f.checkpoint() {
		if time.Since(began) > readerTimeout && (ctx.Err() != nil || isReplaced(f.raw.File, f.path)) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// checkpoint copies the whole WAL into the file. SQLite stops short, with no error, at a reader's snapshot.
func (f *file) checkpoint() error {
	var busy, frames, copied int
	if err := f.writer.queryRow("PRAGMA wal_checkpoint", &busy, &frames, &copied); err != nil {
		return err
	}
	if busy != 0 || copied < frames {
		return errReaderRemains
	}
	return nil
}

// copyWAL copies the WAL to the side file with suffix. It reads the open descriptor, because the WAL may have been
// removed.
func (f *file) copyWAL(suffix string) error {
	kept, err := f.openSideFile(suffix, os.O_WRONLY|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = io.Copy(kept, io.NewSectionReader(f.wal, 0, math.MaxInt64))
	return errors.Join(err, kept.Sync(), kept.Close())
}

// release closes the connections and the files. reason is why the file is stale, or nil.
func (f *file) release(reason error) error {
	// The last connection to close copies the WAL into the file and removes the WAL, unless that connection is
	// read-only. So the writer closes last, except when the WAL no longer belongs with the file.
	conns := append(f.idle, f.writer) //nolint:gocritic // idle is not used again.
	if errors.Is(reason, errWALLost) || errors.Is(reason, errOverwritten) {
		conns = append([]*conn{f.writer}, f.idle...)
	}
	var failures []error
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
