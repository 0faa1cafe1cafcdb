package tier

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
)

// A chunk of writes ends at either of these.
const (
	chunkKeys  = 1_000
	chunkBytes = 4 << 20
)

func sizeOf(w store.Write) int {
	const perMember = 32
	return len(w.Bytes) + perMember*len(w.Members)
}

// inChunks hands the items to do, a chunk at a time, until either fails.
func inChunks[T any](items iter.Seq2[T, error], size func(T) int, do func([]T) error) error {
	var chunk []T
	bytes := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		if chunk, bytes = append(chunk, item), bytes+size(item); len(chunk) < chunkKeys && bytes < chunkBytes {
			continue
		}
		if err := do(chunk); err != nil {
			return err
		}
		chunk, bytes = nil, 0
	}
	return do(chunk)
}

// writeChunk makes puts, and returns the first error that lasts. One slow moment must not end a
// load of hours, so a store that has been taking writes has some 15 seconds to take them again.
func (w *Writer) writeChunk(ctx context.Context, to *plan.Store, writes []store.Write) error {
	for pause := time.Second; ; pause *= 2 {
		outcomes := w.stores[to].Write(ctx, writes)
		var failed []store.Write
		for i, outcome := range outcomes {
			if outcome.Err != nil {
				failed = append(failed, writes[i])
			}
		}
		err := store.FirstError(outcomes)
		if err == nil {
			w.working[to] = w.working[to] || len(writes) > 0
			return nil
		}
		if !w.working[to] || pause > 8*time.Second || errors.Is(err, store.ErrTooLarge) {
			w.working[to] = false
			return err
		}
		select {
		case <-time.After(pause):
			writes = failed
		case <-ctx.Done():
			return err
		}
	}
}
