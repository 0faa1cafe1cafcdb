package embedded

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

// blockedAfter is how long a writer waits for the write lock before it logs a warning. No batch of a running load
// holds the lock so long.
const blockedAfter = 2 * time.Second

// allTransactions is the capacity of the semaphore transactions.
const allTransactions = 1 << 30

// transactions has one unit held by each open transaction in this process. Acquiring allTransactions waits until no
// transaction is open.
var transactions = semaphore.NewWeighted(allTransactions)

// write runs change in a transaction, once other writers have finished.
func (s *Store) write(ctx context.Context, change func(*conn) error) error {
	return s.withWriter(ctx, func(f *file) error { return f.transact(ctx, change) })
}

// withWriter calls do with exclusive use of the file's writer connection.
func (s *Store) withWriter(ctx context.Context, do func(*file) error) error {
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s.writing }()
	return s.useWritable(ctx, do)
}

// useWritable calls do with the file, or returns why the file cannot be written. The caller must hold s.writing.
func (s *Store) useWritable(ctx context.Context, do func(*file) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.use(ctx, readInterval, func(f *file) error {
		cause := f.unwritable
		if cause != nil && time.Since(f.opened) > writableInterval {
			s.wantsWriter.Store(true)
			return errReopen
		}
		if cause == nil {
			err := do(f)
			cause = whyUnwritable(err)
			if cause == nil {
				return err
			}
		}
		return fmt.Errorf("%s cannot be written, because %w", s.path, cause)
	})
}

// transact runs change in a transaction. It returns nil only if the transaction is durable in the file that is now at
// the path.
func (f *file) transact(ctx context.Context, change func(*conn) error) error {
	if err := transactions.Acquire(ctx, 1); err != nil {
		return err
	}
	defer transactions.Release(1)
	if err := f.begin(ctx); err != nil {
		return err
	}
	if err := f.commit(change); err != nil {
		_ = f.writer.exec("ROLLBACK") // It fails where SQLite has already rolled back.
		return err
	}
	if err := f.inspect(); err != nil && !errors.Is(err, errOutdated) {
		return fmt.Errorf("%s: %w during the write", f.path, err)
	}
	return nil
}

// commit runs change in the open transaction, renews the stamp and commits.
func (f *file) commit(change func(*conn) error) error {
	if f.inspect() != nil {
		return errReopen
	}
	if err := f.checkTables(f.writer); err != nil {
		return err
	}
	f.writer.hasExpiry = f.tables == expiringTables
	if err := change(f.writer); err != nil {
		return err
	}
	if err := f.writer.exec(renewStamp); err != nil {
		return err
	}
	return f.writer.exec("COMMIT")
}

// begin opens a transaction, which takes SQLite's write lock. That lock has no queue, so a process that writes
// without pause would starve the others. A waiting writer therefore locks the WAL file, which every writer must lock
// before its next transaction.
func (f *file) begin(ctx context.Context) error {
	defer unlock(f.wal)
	hasTurn := false
	began := time.Now()
	err := retryWhileLocked(ctx, func() error {
		if f.inspectEvery(readInterval) != nil {
			return errReopen
		}
		if f.closing.Load() {
			return errClosed
		}
		if time.Since(began) > blockedAfter && !f.loggedBlocked {
			f.loggedBlocked = true
			f.logBlocked()
		}
		if !hasTurn {
			if err := tryLock(f.wal, exclusive); err != nil {
				return err
			}
			hasTurn = true
		}
		return f.writer.exec("BEGIN IMMEDIATE")
	})
	if err == nil {
		f.loggedBlocked = false
	}
	return err
}

func (f *file) logBlocked() {
	if pid := f.otherLoadPID(); pid != 0 {
		f.logger.Warn("writes to the embedded store are blocked, probably by a load that is suspended: resume it or end it",
			"path", f.path, "load_pid", pid)
		return
	}
	f.logger.Warn("writes to the embedded store are blocked by another process, such as a suspended load or an open sqlite3 transaction",
		"path", f.path)
}

// restartWAL copies the WAL into the file, as far as readers allow, and then commits an empty transaction to start
// the WAL again. From then on, an earlier copy of the file cannot be mistaken for the WAL's database.
func (f *file) restartWAL(ctx context.Context) error {
	if err := f.inspect(); err != nil {
		return err
	}
	if err := f.writer.execScript("PRAGMA wal_checkpoint"); err != nil {
		return err
	}
	return f.transact(ctx, func(*conn) error { return nil })
}
