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

// Delete removes keys, and returns how many of them existed.
func (s *Store) Delete(ctx context.Context, keys []string) (deleted int, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		for _, key := range keys {
			result, err := tx.ExecContext(ctx, "DELETE FROM kv WHERE key = ?", []byte(key))
			if err != nil {
				return err
			}
			n, err := result.RowsAffected()
			if err != nil {
				return err
			}
			deleted += int(n)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return deleted, nil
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
	swapped = make([]bool, len(swaps))
	err = s.write(ctx, func(tx *sql.Tx) error {
		for i, swap := range swaps {
			statement, args := "UPDATE kv SET value = ?2 WHERE key = ?1 AND value = ?3", []any{[]byte(swap.Key), swap.Value, swap.Old}
			if swap.Old == nil {
				statement, args = "INSERT INTO kv VALUES (?1, ?2) ON CONFLICT (key) DO NOTHING", args[:2]
			}
			result, err := tx.ExecContext(context.WithoutCancel(ctx), statement, args...)
			if err != nil {
				return err
			}
			n, err := result.RowsAffected()
			if swapped[i] = n > 0; err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		clear(swapped)
	}
	return swapped, err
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
