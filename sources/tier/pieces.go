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

// A store's answer takes memory before any request can pay for it. So a batch that is expected to be large is
// read in pieces, which take turns at the store's share of the budget. Small batches need no turn, since
// each store caps its calls.
const (
	smallBatchBytes = 2 << 20
	piecesAtOnce    = 4
)

// valueSizes follows how much memory a source's values take. It may lose a size to a concurrent call, which
// does a moving average no harm.
type valueSizes struct{ mean, seen atomic.Int64 }

const (
	usualValueBytes = 1 << 10
	sizesWindow     = 32 // values that the mean follows
)

// guess sets the mean until a value has been read. It is cautious where one request can read many lists.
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

// measured returns what some values are expected to take, or 0 while that is only a guess.
func (v *valueSizes) measured(values int) int64 {
	if v.seen.Load() == 0 {
		return 0
	}
	return int64(values) * v.mean.Load()
}

// observeAbsence relaxes the guess for a source that has shown no value yet, and so may be empty.
// After that, absences say nothing: the next keys may all have values.
func (v *valueSizes) observeAbsence() {
	if mean := v.mean.Load(); v.seen.Load() == 0 {
		v.mean.CompareAndSwap(mean, mean+(usualValueBytes-mean)/sizesWindow)
	}
}

// sizesOf returns what the rules in force know of a source's sizes, or else a guess.
func (p *Pool) sizesOf(s *source) *valueSizes {
	if inForce := p.inForce.Load(); inForce != nil {
		if sizes, ok := inForce.sizes[s.fingerprint]; ok {
			return sizes
		}
	}
	sizes := new(valueSizes)
	sizes.guess(s.Source)
	return sizes
}

// sizesIfLarge returns the sizes of each key's source, or nil for a batch that is small.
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

// firstPiece returns how many keys fit in some bytes, and what they are expected to take. One always fits.
func firstPiece(sizes []*valueSizes, most int64) (keys int, bytes int64) {
	for ; keys < len(sizes); keys++ {
		size := sizes[keys].mean.Load()
		if keys > 0 && bytes+size > most {
			break
		}
		bytes += size
	}
	return keys, min(bytes, most)
}

var errNoRoom = fmt.Errorf("%w: too many large reads of the store are under way", memory.ErrFull)

// readPieces fails the keys that do not get their turn in time.
func (b *batch) readPieces(ctx context.Context, from *link, sizes []*valueSizes) {
	waiting, cancel := context.WithTimeout(ctx, b.patience.room)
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
		_, room := firstPiece(sizes[first:], from.share/piecesAtOnce)
		if !from.largeReads.TryAcquire(room) && from.largeReads.Acquire(waiting, room) != nil {
			store.Failing(errNoRoom).Read(ctx, b.keys[first:], take)
			return
		}
		count, _ := firstPiece(sizes[first:], room) // anew, since the wait may have shown the true sizes
		next += count
		reads.Go(func() {
			defer from.largeReads.Release(room)
			from.store.Read(ctx, b.keys[first:first+count], take)
		})
	}
}
