package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/recod/recod/sources/store"
)

// A load that is too large for one short transaction goes through the table staged, so that others can write
// meanwhile. The load stages its rows in batches, publishes them all with one small commit, and then moves them to
// kv in batches. Any Store that can write finishes or discards what a killed load has left.
//
// These constants are the states of such a load, as stored in the table load.
const (
	staging   = "staging"   // Readers ignore the staged rows.
	published = "published" // The staged rows override the rows of kv.
	abandoned = "abandoned" // The staged rows are to be discarded.
)

// A batch ends once its rows weigh batchWeight, which bounds the length of a transaction. A row's weight is its
// bytes plus rowWeight, which stands for the fixed cost of a row.
const (
	batchWeight = 1 << 20
	rowWeight   = 256
)

// spareBytes is the free space that a large load leaves on the disk. On a full disk, the load could not even discard
// its rows, and events would fail.
const spareBytes = 32 << 20

// loadLockFormat is the content of the load lock's file: the id of the process that holds the lock. The width is
// fixed so that a new id overwrites the whole of an old id.
const loadLockFormat = "%10d\n"

// otherLoadPID returns the id of another process that is running a large load, or 0.
func (f *file) otherLoadPID() (pid int) {
	lock, err := os.Open(f.realPath + loadSuffix)
	if err != nil {
		return 0
	}
	defer lock.Close()
	if !errors.Is(tryLock(lock, shared), errBusy) {
		return 0
	}
	if _, err := fmt.Fscan(lock, &pid); err != nil || pid == os.Getpid() {
		return 0
	}
	return pid
}

func weightOf(w store.Write) int64 { return int64(rowWeight + len(w.Name) + len(w.Bytes)) }

// errLoadConflict makes a load start again. Another writer has changed a key that the load swaps, or has replaced the
// file.
var errLoadConflict = errors.New("other writers kept changing the keys")

// loadRow is the only row of the table load. The zero loadRow means that no large load is under way.
type loadRow struct {
	id    int64
	state string
}

func readLoad(c *conn) (row loadRow, err error) {
	err = c.queryRow("SELECT id, state FROM load", &row.id, &row.state)
	return row, err
}

// PutAll applies any number of puts and swaps atomically, and returns once they are durable. If writes yields an
// error, PutAll applies nothing and returns the error. If a swap finds that its key has changed, PutAll iterates over
// writes again, and the sequence must then read the key's value again.
func (s *Store) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	if err := s.start(); err != nil {
		return err
	}
	for {
		err := s.tryLoad(ctx, writes)
		if err == nil {
			_ = s.withWriter(ctx, func(f *file) error { return f.restartWAL(ctx) }) // The load is already durable.
		}
		if !errors.Is(err, errLoadConflict) || ctx.Err() != nil {
			return err
		}
	}
}

func (s *Store) tryLoad(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	l := &loader{Store: s, id: rand.Int64()}
	defer l.finish(ctx)
	for w, err := range writes {
		if err != nil {
			return err
		}
		if l.weight >= batchWeight {
			if err := l.stageBatch(ctx, staging); err != nil {
				return err
			}
		}
		l.batch = append(l.batch, w)
		l.weight += weightOf(w)
	}
	if l.lock != nil {
		return l.stageBatch(ctx, published)
	}
	return s.write(ctx, func(c *conn) error {
		done, err := applyAll(c, l.batch)
		if slices.Contains(done, false) {
			return errLoadConflict
		}
		return err
	})
}

// loader is one attempt at a load.
type loader struct {
	*Store
	id     int64
	batch  []store.Write
	weight int64 // of the batch
	// position is the total weight of the rows staged so far. It is the next row's rowid, so that drainBatch can
	// select a batch by a range of rowids.
	position int64
	// lock is the load lock. It is nil until a batch is staged.
	lock *os.File
}

// claimStaged waits for any other large load, and claims the table staged.
func (l *loader) claimStaged(ctx context.Context) error {
	var lock *os.File
	err := l.withWriter(ctx, func(f *file) (err error) {
		lock, err = f.openSideFile(loadSuffix, os.O_RDWR)
		return err
	})
	if err != nil {
		return err
	}
	if err := awaitLock(ctx, lock); err != nil {
		return errors.Join(fmt.Errorf("waiting for another load: %w", err), lock.Close())
	}
	l.lock = lock
	// The id only serves the log message of a blocked writer, so a failure to write it is harmless.
	_, _ = fmt.Fprintf(lock, loadLockFormat, os.Getpid())
	if err := l.drainStaged(ctx, math.MaxInt64); err != nil {
		return err
	}
	return l.write(ctx, func(c *conn) error {
		return c.exec("INSERT INTO load SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM load)", l.id, staging)
	})
}

// stageBatch writes the batch to the table staged, and sets the load's state in the same transaction.
func (l *loader) stageBatch(ctx context.Context, state string) error {
	if l.freeBytes(l.path) < spareBytes {
		return fmt.Errorf("%s cannot take this load, because its disk is full: less than %d MiB is free", l.path, spareBytes>>20)
	}
	if l.lock == nil {
		if err := l.claimStaged(ctx); err != nil {
			return err
		}
	}
	err := l.write(ctx, func(c *conn) error {
		owned, err := c.execChanged("UPDATE load SET state = ? WHERE id = ? AND state = ?", state, l.id, staging)
		if err != nil {
			return err
		}
		if !owned {
			return errLoadConflict
		}
		for _, w := range l.batch {
			if err := l.stage(c, w); err != nil {
				return err
			}
		}
		if state == published {
			return setVersion(c, stagedVersion)
		}
		return nil
	})
	l.batch = l.batch[:0]
	l.weight = 0
	return err
}

func (l *loader) stage(c *conn, w store.Write) error {
	if err := allowExpiry(c, w); err != nil {
		return err
	}
	isSwap := w.Op == store.Swap
	if isSwap {
		ok, err := swapMatches(c, w)
		if err != nil {
			return err
		}
		if !ok {
			return errLoadConflict
		}
	}
	position := l.position
	l.position += weightOf(w)
	if c.hasExpiry {
		return c.exec("INSERT INTO staged VALUES (?, ?, ?, ?, ?)"+upsertExpiring, position, []byte(w.Name), w.Bytes, isSwap, expiryOf(w))
	}
	return c.exec("INSERT INTO staged VALUES (?, ?, ?, ?)"+upsert, position, []byte(w.Name), w.Bytes, isSwap)
}

// swapMatches reports whether kv has the value that the swap expects. A nil swap.Old expects the key to be absent.
func swapMatches(c *conn, swap store.Write) (bool, error) {
	query := "SELECT value FROM kv WHERE key = ?"
	if c.hasExpiry {
		query += " AND " + isLive
	}
	var held []byte
	found := false
	err := c.queryRows(query, []any{[]byte(swap.Name)}, []any{&held}, func() bool {
		found = true
		return true
	})
	return err == nil && found == (swap.Old != nil) && bytes.Equal(held, swap.Old), err
}

// finish empties the table staged and releases the load lock. What readers see is already decided, so a failure here
// does not fail the load.
func (l *loader) finish(ctx context.Context) {
	if l.lock == nil {
		return
	}
	defer l.lock.Close()
	if err := l.drainStaged(ctx, cleanupTimeout); err != nil {
		l.logger.Warn("cleanup after the load failed; the next recod to open the embedded store will finish it", "path", l.path, "error", err)
	}
}
