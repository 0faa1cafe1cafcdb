package embedded

import (
	"context"
	"database/sql"
	"errors"
	"iter"

	"github.com/recod/recod/internal/store"
)

// Put stores every pair in one transaction, and returns once they are durable. If the sequence yields an
// error, it stores none and returns that. A pair's memory may be reused once the next is asked for.
func (s *Store) Put(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		put, err := tx.PrepareContext(ctx, "INSERT INTO kv VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value")
		if err != nil {
			return err
		}
		defer put.Close()
		// The transaction ends with ctx. Watching it for each row as well would start a goroutine each.
		detached := context.WithoutCancel(ctx)
		for pair, err := range pairs {
			if err != nil {
				return err
			}
			if _, err := put.ExecContext(detached, []byte(pair.Key), pair.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

// Delete removes keys in one transaction, and reports which of them existed.
func (s *Store) Delete(ctx context.Context, keys []string) (deleted []bool, err error) {
	return s.changeEach(ctx, len(keys), func(i int) (string, []any) {
		return "DELETE FROM kv WHERE key = ?", []any{[]byte(keys[i])}
	})
}

// Swap implements sources.Swapper.
func (s *Store) Swap(ctx context.Context, key string, old, value []byte) (swapped bool, err error) {
	all, err := s.SwapAll(ctx, []Swap{{key, old, value}})
	return all[0], err
}

// Swap is the arguments of [Store.Swap].
type Swap struct {
	Key        string
	Old, Value []byte
}

// SwapAll makes swaps in one transaction, and reports which of them found their old value.
func (s *Store) SwapAll(ctx context.Context, swaps []Swap) (swapped []bool, err error) {
	return s.changeEach(ctx, len(swaps), func(i int) (string, []any) {
		swap := swaps[i]
		if swap.Old == nil {
			return "INSERT INTO kv VALUES (?1, ?2) ON CONFLICT (key) DO NOTHING", []any{[]byte(swap.Key), swap.Value}
		}
		return "UPDATE kv SET value = ?2 WHERE key = ?1 AND value = ?3", []any{[]byte(swap.Key), swap.Value, swap.Old}
	})
}

// changeEach runs n statements in one transaction, and reports which of them changed a row.
func (s *Store) changeEach(ctx context.Context, n int, statement func(i int) (query string, args []any)) (changed []bool, err error) {
	changed = make([]bool, n)
	err = s.write(ctx, func(tx *sql.Tx) error {
		for i := range changed {
			query, args := statement(i)
			result, err := tx.ExecContext(context.WithoutCancel(ctx), query, args...)
			if err != nil {
				return err
			}
			rows, err := result.RowsAffected()
			if err != nil {
				return err
			}
			changed[i] = rows > 0
		}
		return nil
	})
	if err != nil {
		clear(changed)
	}
	return changed, err
}

// write runs change in a transaction, once other writers have finished.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	if err := s.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.writing.Release(1)
	var tx *sql.Tx
	err := whileLocked(ctx, func() (err error) {
		tx, err = s.db.BeginTx(ctx, nil)
		return err
	})
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		if undo := tx.Rollback(); !errors.Is(undo, sql.ErrTxDone) {
			return errors.Join(err, undo)
		}
		return errors.Join(ctx.Err(), err)
	}
	return tx.Commit()
}
