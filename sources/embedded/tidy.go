package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	tidyInterval = time.Second
	// tidyTimeout is how long a batch waits for the write lock, where tidying can be left until later.
	tidyTimeout = 5 * time.Second
)

// keepTidy tidies up after killed loads, at once and then until ctx ends. It completes a pass that it has
// begun, so even a brief command leaves the file in the version that earlier releases open.
func (s *Store) keepTidy(ctx context.Context) {
	ticks := time.NewTicker(tidyInterval)
	defer ticks.Stop()
	failing := false
	for {
		err := s.tidyAfterKilledLoad(context.WithoutCancel(ctx))
		if err != nil && !failing {
			s.logger.Warn("the embedded store cannot yet tidy up after a load that was stopped", "path", s.path, "error", err)
		}
		failing = err != nil
		select {
		case <-ticks.C:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// tidyAfterKilledLoad does nothing unless a load has left its row and let go of its lock.
func (s *Store) tidyAfterKilledLoad(ctx context.Context) error {
	lock := s.lockOfKilledLoad(ctx)
	if lock == nil {
		return nil
	}
	defer lock.Close()
	return s.tidy(ctx, tidyTimeout)
}

// lockOfKilledLoad returns the lock of loads, held, if there is a load to tidy up after.
// It reports no errors: a store that cannot be read or written says so elsewhere.
func (s *Store) lockOfKilledLoad(ctx context.Context) *os.File {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	var unfinished *file
	_ = s.read(ctx, func(c *conn, f *file) error {
		canTidy := f.unwritable == nil
		if !canTidy {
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
	lock, err := unfinished.create(loadSuffix, os.O_RDWR)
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

// tidy empties the table staged: into kv if its load is published. The caller must hold the lock of loads.
func (s *Store) tidy(ctx context.Context, batchTimeout time.Duration) error {
	for empty := false; !empty; {
		batch, cancel := context.WithTimeout(ctx, batchTimeout)
		err := s.write(batch, func(c *conn) (err error) {
			empty, err = tidyBatch(c)
			return err
		})
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

func tidyBatch(c *conn) (empty bool, err error) {
	load, err := readLoad(c)
	if err != nil {
		return false, err
	}
	var first *int64
	if err := c.row("SELECT min(position) FROM staged", &first); err != nil {
		return false, err
	}
	switch {
	case first == nil:
		return true, errors.Join(c.exec("DELETE FROM load"), setVersion(c, plainVersion))
	case load.state == published:
		return false, fold(c, "position < ?", *first+batchWeight)
	}
	if err := c.exec("UPDATE load SET state = ?", abandoned); err != nil {
		return false, err
	}
	return false, c.exec("DELETE FROM staged WHERE position < ?", *first+batchWeight)
}

// fold moves the staged rows that meet a condition into kv.
func fold(c *conn, condition string, arg any) error {
	if err := c.exec("INSERT INTO kv SELECT key, value FROM staged WHERE "+condition+upsert, arg); err != nil {
		return err
	}
	return c.exec("DELETE FROM staged WHERE "+condition, arg)
}

func setVersion(c *conn, version int) error {
	return c.script(fmt.Sprint("PRAGMA user_version = ", version))
}
