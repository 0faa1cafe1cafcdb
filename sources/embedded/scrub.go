package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// scrubLockTimeout is how long a scrub waits for another process's transaction.
const scrubLockTimeout = 30 * time.Second

// vacuuming is held while SQLite's temporary directory is changed, since the whole process has only one.
var vacuuming sync.Mutex

// Scrub implements store.Scrubber. It rebuilds the whole file, and writes wait meanwhile. SQLite's secure_delete would
// not do: it misses the copies that a page keeps after a split, and whatever was freed before it was turned on.
func (s *Store) Scrub(ctx context.Context) (kept []string, _ error) {
	if s.isUncreated() {
		return nil, nil
	}
	if err := s.start(); err != nil {
		return nil, err
	}
	// No scan shows an expired row, so no erasure has deleted it, and the rebuild would copy it. A killed load may have some too.
	if err := s.cleanUpKilledLoad(ctx); err != nil {
		return nil, err
	}
	if err := s.removeExpired(ctx); err != nil {
		return nil, err
	}
	path, err := s.rebuild(ctx)
	if err != nil {
		return nil, err
	}
	// The empty WAL has no stamp to tie it to this file.
	err = s.withWriter(ctx, func(f *file) error {
		err := f.restartWAL(ctx)
		if errors.Is(err, errOutdated) { // The Store has only now noticed the rebuild.
			return errReopen
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := unlessMissing(os.Remove(path + setAsideSuffix)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(path)+keptSuffix) {
			kept = append(kept, filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return kept, err
}

// rebuild vacuums the file and empties its WAL. It returns the file's real path.
func (s *Store) rebuild(ctx context.Context) (path string, _ error) {
	err := s.withWriter(ctx, func(f *file) error {
		path = f.realPath
		if err := s.checkRoomToRebuild(f); err != nil {
			return err
		}
		lock, err := f.openSideFile(scrubSuffix, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer lock.Close()
		if err := awaitLock(ctx, lock); err != nil {
			return err
		}
		return errors.Join(vacuum(ctx, f.writer, filepath.Dir(path)), f.removeSideFile(scrubSuffix))
	})
	return path, err
}

// isBeingRebuilt reports whether a scrub, in any process, is rewriting the file.
func (f *file) isBeingRebuilt() bool {
	lock, err := os.Open(f.realPath + scrubSuffix)
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(tryLock(lock, shared), errBusy)
}

// checkRoomToRebuild returns an error unless the disk can hold two more copies of the file: a temporary one, and the WAL.
func (s *Store) checkRoomToRebuild(f *file) error {
	var bytes int64
	if err := f.writer.queryRow("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size", &bytes); err != nil {
		return err
	}
	if needed := 2*bytes + spareBytes; s.freeBytes(f.path) < float64(needed) {
		return fmt.Errorf("%s cannot be rebuilt, because its disk has less than %d MiB free", f.path, needed>>20)
	}
	return nil
}

// vacuum rebuilds a database by way of a file in tempDir, since the system's temporary directory may be in memory.
func vacuum(ctx context.Context, c *conn, tempDir string) error {
	vacuuming.Lock()
	defer vacuuming.Unlock()
	if err := transactions.Acquire(ctx, 1); err != nil {
		return err
	}
	defer transactions.Release(1)
	run := func(statement func() error) error {
		ctx, cancel := context.WithTimeout(ctx, scrubLockTimeout)
		defer cancel()
		return retryWhileLocked(ctx, statement)
	}
	err := c.execScript("PRAGMA temp_store = file; PRAGMA temp_store_directory = '" + strings.ReplaceAll(tempDir, "'", "''") + "'")
	if err == nil {
		err = run(func() error { return c.execScript("VACUUM") })
	}
	if err := errors.Join(err, c.execScript("PRAGMA temp_store_directory = ''; PRAGMA temp_store = memory")); err != nil {
		return fmt.Errorf("rebuilding the file: %w", err)
	}
	if err := run(c.emptyWAL); err != nil {
		return fmt.Errorf("emptying the write-ahead log, which another program may be reading: %w", err)
	}
	return nil
}

// emptyWAL copies the WAL into the file, and cuts the WAL to nothing. It returns errBusy while a reader needs the WAL.
func (c *conn) emptyWAL() error {
	// SQLite holds off other writers while it waits for the readers, so that a busy file gets its turn too.
	if err := c.execScript("PRAGMA busy_timeout = 500"); err != nil {
		return err
	}
	var busy, frames, copied int
	err := errors.Join(c.queryRow("PRAGMA wal_checkpoint(truncate)", &busy, &frames, &copied), c.execScript("PRAGMA busy_timeout = 0"))
	if err == nil && busy != 0 {
		return errBusy
	}
	return err
}
