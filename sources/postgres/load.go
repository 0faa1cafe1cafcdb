package postgres

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

// A load first sends its writes to a temporary table. It locks rows of the store's table only at its end, and in the order of their keys.
const (
	createStaged = `create temporary table recod_staged (key bytea, long_key bytea, value bytea, ttl bigint, is_swap boolean, old bytea,
		position bigint generated always as identity) on commit drop`
	stageSQL = "insert into recod_staged select * from " + givenWrites
	// stagedWrites has the last write of each key.
	stagedWrites = "(select distinct on (key) * from recod_staged order by key, position desc) w"
	// lockSQL locks each key. An absent key gets a row that has already expired.
	lockSQL     = "insert into TABLE as t select key, long_key, '', '-infinity' from " + stagedWrites + orReplace + " where false"
	conflictSQL = "select from recod_staged w join TABLE t using (key) where is_swap and old is distinct from case when " + isLive + " then t.value end limit 1"
	// publishSQL skips the rows that would not change, which saves the server from vacuuming them.
	publishSQL = upsertFrom + stagedWrites + orReplace + " where (t.value, t.expires) is distinct from (excluded.value, excluded.expires)"
)

const (
	bytesPerStage = 4 << 20
	// timePerStage is what the end of a load may take, beyond the long timeout, for each batch that was staged.
	timePerStage = 5 * time.Second
)

var errLoadConflict = errors.New("another writer keeps changing the keys that are being loaded")

// PutAll implements store.Store.
func (d *database) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) (err error) {
	for range retry.Attempts(ctx, 10*time.Millisecond, time.Second) {
		err = d.withOwnConnection(ctx, func(c *pgx.Conn) error { return d.load(ctx, c, writes) })
		if !errors.Is(err, errLoadConflict) {
			break
		}
	}
	return err
}

// load is one attempt of PutAll. After an error, closing the connection undoes it.
func (d *database) load(ctx context.Context, c *pgx.Conn, writes iter.Seq2[store.Write, error]) error {
	creating, cancel := context.WithTimeout(ctx, d.longTimeout())
	defer cancel()
	if err := d.table.create(creating, c); err != nil {
		return err
	}
	if err := runWithin(ctx, d.longTimeout(), c, beginWrite, stopAfter(d.longTimeout()), durably, statement{sql: createStaged}); err != nil {
		return err
	}
	timeout := d.longTimeout()
	hasSwaps := false
	for batch, err := range d.inBatches(writes) {
		if err == nil {
			err = runWithin(ctx, d.longTimeout(), c, statement{sql: stageSQL, args: argumentsOf(batch)})
		}
		if err != nil {
			return err
		}
		timeout += timePerStage
		for _, w := range batch {
			hasSwaps = hasSwaps || w.Op == store.Swap
		}
	}
	if hasSwaps {
		// If this process is suspended while it has the locks, the server ends the transaction.
		err := runWithin(ctx, timeout, c, stopAfter(timeout), setTimeout("idle_in_transaction_session_timeout", 5*d.Timeout),
			statement{sql: d.table.sql(lockSQL)},
			statement{sql: d.table.sql(conflictSQL), row: func([][]byte) error { return errLoadConflict }})
		if err != nil {
			return err
		}
	}
	return runWithin(ctx, timeout, c, stopAfter(timeout), statement{sql: d.table.sql(publishSQL)}, commit)
}

// inBatches yields copies of the writes, a batch at a time. It ends at the first error, or at a write that does not fit.
func (d *database) inBatches(writes iter.Seq2[store.Write, error]) iter.Seq2[[]store.Write, error] {
	return func(yield func([]store.Write, error) bool) {
		var batch []store.Write
		size := 0
		for w, err := range writes {
			if err == nil {
				err = d.Fits(w.Key, w.Value)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			w.Bytes = bytes.Clone(w.Bytes)
			w.Old = bytes.Clone(w.Old)
			batch = append(batch, w)
			size += len(w.Name) + len(w.Bytes) + len(w.Old)
			if size < bytesPerStage && len(batch) < 5*writesPerCall {
				continue
			}
			if !yield(batch, nil) {
				return
			}
			batch = nil
			size = 0
		}
		if batch != nil {
			yield(batch, nil)
		}
	}
}
