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
	// A fill must arrive while the tombstone of any write that it missed is still there.
	fillWithin   = 10 * time.Second
	tombstoneTTL = time.Minute

	fillWorkers   = 4
	fillsPerWrite = 256
	// Past either of these, fills are dropped.
	mostQueuedFills = 20_000
	mostQueuedBytes = 64 << 20
)

// fill is a write to a shared cache, which no request waits for.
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

func (l *link) push(f fill) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) >= mostQueuedFills || l.bytes >= mostQueuedBytes {
		return false
	}
	l.queue = append(l.queue, f)
	l.bytes = l.bytes + len(f.Bytes)
	if l.workers < fillWorkers {
		l.workers++
		l.work.Go(func() {
			for fills := l.pop(); len(fills) > 0; fills = l.pop() {
				l.write(fills)
			}
		})
	}
	return true
}

// pop returns a worker's next fills. If there are none, the worker must end.
func (l *link) pop() []fill {
	l.mu.Lock()
	defer l.mu.Unlock()
	fills := slices.Clone(l.queue[:min(len(l.queue), fillsPerWrite)])
	clear(l.queue[:len(fills)])
	l.queue = l.queue[len(fills):]
	if len(fills) == 0 {
		l.workers--
	}
	for _, f := range fills {
		l.bytes -= len(f.Bytes)
	}
	return fills
}

func (l *link) write(fills []fill) {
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
	for i, outcome := range l.store.Write(ctx, writes) {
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

func (f fill) end(result string) {
	f.flight.source.mu.Lock()
	f.flight.fills--
	f.flight.forget()
	f.flight.source.mu.Unlock()
	f.cache.fills.WithLabelValues(result).Inc()
}
