package tier

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// A store's answer takes memory before any request can be charged for it. A batch that is expected to be large is
// therefore split into sub-batches, and each waits for room in its store's share of the memory budget. A small batch
// does not wait, because each store caps its concurrent calls.
const (
	smallBatchBytes  = 2 << 20
	subBatchesAtOnce = 4
)

// valueSizes is a moving average of the memory that a source's values take. Concurrent calls may lose a sample, which
// does an average no harm.
type valueSizes struct{ mean, seen atomic.Int64 }

const (
	usualValueBytes = 1 << 10
	sizesWindow     = 32 // how many recent values the mean follows
)

// guess sets the mean that is used until a value has been read. It guesses high if one request can read many lists.
func (v *valueSizes) guess(s *plan.Source) {
	v.mean.Store(usualValueBytes)
	if s.Schema.Type == value.ListType && (s.Each != nil || s.PerItem) {
		v.mean.Store(2 << 20)
	}
}

func (v *valueSizes) observe(bytes int) {
	mean := v.mean.Load()
	v.mean.Store(mean + (int64(bytes)-mean)/min(v.seen.Add(1), sizesWindow))
}

func (v *valueSizes) observeAll(cells []*value.Cell, rows []int32) {
	for _, row := range rows {
		if cell := cells[row]; cell != nil && cell.State == value.Found {
			v.observe(cell.Footprint())
		}
	}
}

// measured returns the bytes that a number of values is expected to take, or 0 while the mean is only a guess.
func (v *valueSizes) measured(values int) int64 {
	if v.seen.Load() == 0 {
		return 0
	}
	return int64(values) * v.mean.Load()
}

// observeAbsence lowers the guess for a source that has returned no value yet, and so may be empty. Once there has been
// a value, absences are ignored, because the next keys may all have values.
func (v *valueSizes) observeAbsence() {
	if mean := v.mean.Load(); v.seen.Load() == 0 {
		v.mean.CompareAndSwap(mean, mean+(usualValueBytes-mean)/sizesWindow)
	}
}

// sizesOf returns the active rules' measurements of a source's sizes, or a guess if they have none.
func (p *Pool) sizesOf(s *source) *valueSizes {
	if active := p.active.Load(); active != nil {
		if sizes, ok := active.sizes[s.fingerprint]; ok {
			return sizes
		}
	}
	sizes := new(valueSizes)
	sizes.guess(s.Source)
	return sizes
}

// sizesIfLarge returns the valueSizes of each key's source, or nil if the batch is small.
func (b *batch) sizesIfLarge() (sizes []*valueSizes) {
	var bytes int64
	for _, flights := range b.flights {
		bytes += flights[0].source.sizes.mean.Load()
	}
	if bytes <= smallBatchBytes {
		return nil
	}
	for _, flights := range b.flights {
		sizes = append(sizes, flights[0].source.sizes)
	}
	return sizes
}

// firstSubBatch returns how many of the first keys fit in maxBytes, and the bytes that they are expected to take. At
// least one key always fits.
func firstSubBatch(sizes []*valueSizes, maxBytes int64) (keys int, bytes int64) {
	for ; keys < len(sizes); keys++ {
		size := sizes[keys].mean.Load()
		if keys > 0 && bytes+size > maxBytes {
			break
		}
		bytes += size
	}
	return keys, min(bytes, maxBytes)
}

var errNoRoom = fmt.Errorf("%w: too many large reads of the store are under way", memory.ErrFull)

// readInSubBatches reads a large batch. It fails the keys that get no room in the memory budget in time.
func (b *batch) readInSubBatches(ctx context.Context, sizes []*valueSizes) {
	from := b.from
	waiting, cancel := context.WithTimeout(ctx, b.timeouts.room)
	defer cancel()
	var reads sync.WaitGroup
	defer reads.Wait()
	for next := 0; next < len(sizes); {
		first := next
		take := func(answers []store.Answer) {
			for i := range answers {
				answers[i].At += first
			}
			b.take(answers)
		}
		_, room := firstSubBatch(sizes[first:], from.share/subBatchesAtOnce)
		if !from.largeReads.TryAcquire(room) && from.largeReads.Acquire(waiting, room) != nil {
			store.Failing(errNoRoom).Read(ctx, b.keys[first:], take)
			return
		}
		// Counted again, because the wait may have shown the true sizes.
		count, _ := firstSubBatch(sizes[first:], room)
		next += count
		reads.Go(func() {
			defer from.largeReads.Release(room)
			b.call(ctx, first, count, take)
		})
	}
}
