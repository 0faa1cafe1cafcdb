package embedded

import (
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

// A load that is too large for one short transaction goes through the table staged, so that others can
// write meanwhile. It stages its rows in batches, publishes them all with one small commit, and then folds
// them into kv in batches. Any Store that can write finishes or discards what a killed load has left.
const (
	staging   = "staging"
	published = "published"
	abandoned = "abandoned"
)

// A batch ends once its rows weigh this much. A row weighs its bytes and rowWeight, for the time that it takes.
const (
	batchWeight = 1 << 20
	rowWeight   = 256
)

// spareBytes is the room that a large load leaves on the disk. On a full one, the load could not even
// discard its rows, and events would fail.
const spareBytes = 32 << 20

// loadLayout is the text of the lock of loads: the id of the process that holds it. One width overwrites any other id.
const loadLayout = "%10d\n"

// otherLoad returns the id of another process that is in a large load, or 0.
func (f *file) otherLoad() (pid int) {
	lock, err := os.Open(f.real + loadSuffix)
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

// errOvertaken has a load start again: another writer has changed a key that it swaps, or replaced the file.
var errOvertaken = errors.New("other writers kept changing the keys")

// loadRow is the one row of the table load. It is zero if there is none.
type loadRow struct {
	id    int64
	state string
}

func readLoad(c *conn) (row loadRow, err error) {
	err = c.row("SELECT id, state FROM load", &row.id, &row.state)
	return row, err
}

// PutAll makes any number of puts and swaps, so that readers see all or none, and returns once they are durable.
// If the sequence yields an error, PutAll makes none and returns that. If a swap finds another value than its
// old one, PutAll goes through the sequence again, which must then read that value anew.
func (s *Store) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	if err := s.start(); err != nil {
		return err
	}
	for {
		err := s.tryLoad(ctx, writes)
		if err == nil {
			_ = s.withWriter(ctx, func(f *file) error { return f.settle(ctx) }) // The load is durable without it.
		}
		if !errors.Is(err, errOvertaken) || ctx.Err() != nil {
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
			return errOvertaken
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
	// position is the weight of the rows that are staged. As their rowid, it lets tidy take a batch at a time.
	position int64
	lock     *os.File // nil until a batch is staged
}

// claimStaged waits for any other large load, and claims the table staged.
func (l *loader) claimStaged(ctx context.Context) error {
	var lock *os.File
	err := l.withWriter(ctx, func(f *file) (err error) {
		lock, err = f.create(loadSuffix, os.O_RDWR)
		return err
	})
	if err != nil {
		return err
	}
	if err := awaitLock(ctx, lock); err != nil {
		return errors.Join(fmt.Errorf("waiting for another load: %w", err), lock.Close())
	}
	l.lock = lock
	_, _ = fmt.Fprintf(lock, loadLayout, os.Getpid()) // It is only for the log of a writer that is blocked.
	if err := l.tidy(ctx, math.MaxInt64); err != nil {
		return err
	}
	return l.write(ctx, func(c *conn) error {
		return c.exec("INSERT INTO load SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM load)", l.id, staging)
	})
}

// stageBatch stages the batch, and leaves the load in a state.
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
		owned, err := c.change("UPDATE load SET state = ? WHERE id = ? AND state = ?", state, l.id, staging)
		if err != nil {
			return err
		}
		if !owned {
			return errOvertaken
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
	isSwap := w.Op == store.Swap
	if isSwap {
		ok, err := holdsOld(c, w)
		if err != nil {
			return err
		}
		if !ok {
			return errOvertaken
		}
	}
	position := l.position
	l.position += weightOf(w)
	return c.exec("INSERT INTO staged VALUES (?, ?, ?, ?)"+upsert, position, []byte(w.Name), w.Bytes, isSwap)
}

// finish tidies up after an attempt. What readers see is settled by now, so a failure here does not fail the load.
func (l *loader) finish(ctx context.Context) {
	if l.lock == nil {
		return
	}
	defer l.lock.Close()
	if err := l.tidy(ctx, tidyTimeout); err != nil {
		l.logger.Warn("the embedded store is left for the next recod that opens it to tidy", "path", l.path, "error", err)
	}
}
