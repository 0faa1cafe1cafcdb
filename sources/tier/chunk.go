package tier

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/recod/recod/sources/store"
)

// A chunk of writes ends when it reaches either limit.
const (
	chunkKeys  = 1_000
	chunkBytes = 4 << 20
)

// inChunksOfPairs is inChunks for pairs. It copies each value, because a sequence of pairs reuses its memory.
func inChunksOfPairs(pairs iter.Seq2[store.Pair, error], do func([]store.Pair) error) error {
	copies := func(yield func(store.Pair, error) bool) {
		for pair, err := range pairs {
			pair.Value = slices.Clone(pair.Value)
			if !yield(pair, err) {
				return
			}
		}
	}
	return inChunks(copies, func(pair store.Pair) int { return len(pair.Value) }, do)
}

// inChunks passes the items to do, a chunk at a time. It stops at the first error of the sequence or of do.
func inChunks[T any](items iter.Seq2[T, error], size func(T) int, do func([]T) error) error {
	var chunk []T
	bytes := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		chunk = append(chunk, item)
		bytes += size(item)
		if len(chunk) < chunkKeys && bytes < chunkBytes {
			continue
		}
		if err := do(chunk); err != nil {
			return err
		}
		chunk = nil
		bytes = 0
	}
	return do(chunk)
}

// writeChunk writes puts to a store, and retries the ones that fail.
func (w *Writer) writeChunk(ctx context.Context, to *store.Declaration, writes []store.Write) error {
	if len(writes) == 0 {
		return nil
	}
	return w.retryOnError(ctx, to, func() error {
		outcomes := w.stores[to].Write(ctx, writes)
		writes = notDone(writes, outcomes)
		return store.FirstError(outcomes)
	})
}

// notDone returns the items whose writes failed or were not done.
func notDone[T any](tried []T, outcomes []store.Outcome) (left []T) {
	for i, outcome := range outcomes {
		if !outcome.Done || outcome.Err != nil {
			left = append(left, tried[i])
		}
	}
	return left
}

// retryOnError repeats an attempt to write until it succeeds. One slow moment must not end a load of hours, so a store
// that accepted its last chunk gets 15 seconds of pauses to recover. Any other store gets one attempt.
func (w *Writer) retryOnError(ctx context.Context, to *store.Declaration, attempt func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 8 * time.Second}
	var err error // Retry would return the context's error in place of the store's.
	_, _ = backoff.Retry(ctx, func() (any, error) {
		err = attempt()
		if !w.working[to] || errors.Is(err, store.ErrTooLarge) || errors.Is(err, ErrUndecodable) {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(5))
	w.working[to] = err == nil
	return err
}
