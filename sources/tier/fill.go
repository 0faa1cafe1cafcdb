package tier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/sources/store"
)

const (
	// fillWithin is how late a fill may be written. It is well under tombstoneTTL, so that a fill which missed a write
	// still meets that write's tombstone. An erasure waits this long before it removes its tombstones.
	fillWithin   = 5 * time.Second
	tombstoneTTL = time.Minute

	fillWorkers   = 4
	fillsPerWrite = 256
	// A store's queue drops new fills once it reaches either limit.
	maxQueuedFills = 20_000
	maxQueuedBytes = 64 << 20
)

// fill is the write of a flight's result to a shared cache. No request waits for it.
type fill struct {
	store.Write
	cache  *sharedCache
	flight *flight
}

func enqueue(fills []fill) {
	for _, f := range fills {
		if !f.cache.push(f) {
			f.end("dropped")
		}
	}
}

// push queues a fill, and starts a worker if there is room for one. It returns false if the queue is full.
func (b *backend) push(f fill) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) >= maxQueuedFills || b.bytes >= maxQueuedBytes {
		return false
	}
	b.queue = append(b.queue, f)
	b.bytes += len(f.Bytes)
	if b.workers < fillWorkers {
		b.workers++
		b.work.Go(func() {
			for fills := b.pop(); len(fills) > 0; fills = b.pop() {
				b.write(fills)
			}
		})
	}
	return true
}

// pop returns a worker's next fills. If there are none, the worker must end.
func (b *backend) pop() []fill {
	b.mu.Lock()
	defer b.mu.Unlock()
	fills := slices.Clone(b.queue[:min(len(b.queue), fillsPerWrite)])
	clear(b.queue[:len(fills)])
	b.queue = b.queue[len(fills):]
	if len(fills) == 0 {
		b.workers--
	}
	for _, f := range fills {
		b.bytes -= len(f.Bytes)
	}
	return fills
}

// write sends fills to the store, and drops those that are too late.
func (b *backend) write(fills []fill) {
	var writes []store.Write
	fills = slices.DeleteFunc(fills, func(f fill) bool {
		late := clock.Now()-f.flight.started > fillWithin.Milliseconds()
		if late {
			f.end("dropped")
		} else {
			writes = append(writes, f.Write)
		}
		return late
	})
	ctx, cancel := context.WithTimeout(context.Background(), fillWithin)
	defer cancel()
	for i, outcome := range b.store.Write(ctx, writes) {
		switch {
		case errors.Is(outcome.Err, store.ErrTooLarge):
			fills[i].cache.oversized.Inc()
			fills[i].end("dropped")
		case outcome.Err != nil:
			fills[i].end("failure")
		case outcome.Done:
			fills[i].end("stored")
		default:
			fills[i].end("overtaken")
		}
	}
}

// end counts a fill's result, and lets its flight go if this was the last fill.
func (f fill) end(result string) {
	f.flight.source.mu.Lock()
	f.flight.fills--
	f.flight.removeIfDone()
	f.flight.source.mu.Unlock()
	f.cache.fills.WithLabelValues(result).Inc()
}
