package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	cleanupInterval = time.Second
	// cleanupTimeout is how long a cleanup batch waits for the write lock, when the cleanup can be left until later.
	cleanupTimeout = 5 * time.Second
)

// cleanUpPeriodically cleans up after killed loads and removes expired rows, at once and then every cleanupInterval
// until ctx ends. It finishes the cleanup of a load that it has begun, so that even a brief command takes the file out
// of stagedVersion, which earlier releases cannot open.
func (s *Store) cleanUpPeriodically(ctx context.Context) {
	ticks := time.NewTicker(cleanupInterval)
	defer ticks.Stop()
	var loadErr, expiryErr error
	for {
		err := s.cleanUpKilledLoad(context.WithoutCancel(ctx))
		if err != nil && loadErr == nil {
			s.logger.Warn("the embedded store failed to clean up after an interrupted load, and will retry", "path", s.path, "error", err)
		}
		loadErr = err
		err = nil
		if s.hasExpiredRows(ctx) {
			err = s.removeExpired(ctx)
		}
		if err != nil && expiryErr == nil && ctx.Err() == nil {
			s.logger.Warn("the embedded store failed to remove expired keys, and will retry", "path", s.path, "error", err)
		}
		expiryErr = err
		select {
		case <-ticks.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// cleanUpKilledLoad finishes or discards a load whose process died. Such a load has a row in the table load, but no
// process holds the load lock.
func (s *Store) cleanUpKilledLoad(ctx context.Context) error {
	lock := s.lockOfKilledLoad(ctx)
	if lock == nil {
		return nil
	}
	defer lock.Close()
	return s.drainStaged(ctx, cleanupTimeout)
}

// lockOfKilledLoad takes and returns the load lock if there is a killed load to clean up, and otherwise returns nil.
// It reports no errors, because a store that cannot be read or written says so elsewhere.
func (s *Store) lockOfKilledLoad(ctx context.Context) *os.File {
	ctx, cancel := context.WithTimeout(ctx, cleanupTimeout)
	defer cancel()
	var unfinished *file
	_ = s.read(ctx, func(c *conn, f *file) error {
		canCleanUp := f.unwritable == nil
		if !canCleanUp {
			return nil
		}
		load, err := readLoad(c)
		if load.state != "" {
			unfinished = f
		}
		return err
	})
	if unfinished == nil {
		return nil
	}
	lock, err := unfinished.openSideFile(loadSuffix, os.O_RDWR)
	if err != nil {
		return nil
	}
	isRunning := tryLock(lock, exclusive) != nil
	if isRunning {
		_ = lock.Close()
		return nil
	}
	_ = lock.Truncate(0) // The log must not blame the process that was killed.
	return lock
}

// drainStaged empties the table staged, a batch at a time. The rows of a published load move to kv, and the rows of
// any other load are discarded. The caller must hold the load lock.
func (s *Store) drainStaged(ctx context.Context, batchTimeout time.Duration) error {
	for empty := false; !empty; {
		batch, cancel := context.WithTimeout(ctx, batchTimeout)
		err := s.write(batch, func(c *conn) (err error) {
			empty, err = drainBatch(c)
			return err
		})
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// drainBatch moves or discards one batch of staged rows. If no rows are left, it ends the load and returns true.
func drainBatch(c *conn) (empty bool, err error) {
	load, err := readLoad(c)
	if err != nil {
		return false, err
	}
	var first *int64
	if err := c.queryRow("SELECT min(position) FROM staged", &first); err != nil {
		return false, err
	}
	switch {
	case first == nil:
		return true, errors.Join(c.exec("DELETE FROM load"), setVersion(c, plainVersion))
	case load.state == published:
		return false, moveToKV(c, "position < ?", *first+batchWeight)
	}
	if err := c.exec("UPDATE load SET state = ?", abandoned); err != nil {
		return false, err
	}
	return false, c.exec("DELETE FROM staged WHERE position < ?", *first+batchWeight)
}

// moveToKV moves the staged rows that meet an SQL condition into kv.
func moveToKV(c *conn, condition string, arg any) error {
	move := "INSERT INTO kv SELECT key, value FROM staged WHERE " + condition + upsert
	if c.hasExpiry {
		move = "INSERT INTO kv SELECT key, value, expires FROM staged WHERE " + condition + upsertExpiring
	}
	if err := c.exec(move, arg); err != nil {
		return err
	}
	return c.exec("DELETE FROM staged WHERE "+condition, arg)
}

// setVersion sets the file's version, unless the file is in expiringVersion, which it never leaves.
func setVersion(c *conn, version int) error {
	if c.hasExpiry {
		return nil
	}
	return c.execScript(fmt.Sprint("PRAGMA user_version = ", version))
}
