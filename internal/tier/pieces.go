package tier

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// A store's answer takes memory before any request can pay for it. So a batch that is expected to be large is
// read in pieces, and one store's pieces take turns at limit.ReadBytes. Small batches need no turn, since
// each store caps its calls.
const (
	smallBatchBytes = 2 << 20
	pieceBytes      = limit.ReadBytes / 4
)

// meanSize is the moving average of a source's values in memory, in bytes. An absence counts as 0.
type meanSize struct{ atomic.Int64 }

// firstGuess returns the mean size of a source's values until some have been read. It is cautious where one
// request can read many lists.
func firstGuess(s *plan.Source) int64 {
	if s.Schema.Type == value.ListType && (s.Each != nil || s.PerItem) {
		return 512 << 10
	}
	return 1 << 10
}

// observe may lose a size to a concurrent call, which does an average no harm.
func (m *meanSize) observe(bytes int) {
	const window = 32
	mean := m.Load()
	m.Store(mean + (int64(bytes)-mean)/window)
}

// piece is a run of a batch's keys.
type piece struct {
	first, end int
	bytes      int64 // expected
}

// pieces returns nil for a batch that is small.
func (b *batch) pieces() (pieces []piece) {
	var last piece
	for at, flights := range b.flights {
		bytes := flights[0].source.valueBytes.Load()
		if last.bytes+bytes > pieceBytes && at > last.first {
			pieces = append(pieces, last)
			last = piece{first: at}
		}
		last.end = at + 1
		last.bytes += bytes
	}
	if pieces == nil && last.bytes <= smallBatchBytes {
		return nil
	}
	return append(pieces, last)
}

var errNoRoom = fmt.Errorf("%w: too many large reads of the store are under way", memory.ErrFull)

// readPieces fails the pieces that do not get their turn in time.
func (b *batch) readPieces(ctx context.Context, from *link, pieces []piece) {
	waiting, cancel := context.WithTimeout(ctx, b.patience.room)
	defer cancel()
	var reads sync.WaitGroup
	defer reads.Wait()
	for _, p := range pieces {
		take := func(answers []store.Answer) {
			for i := range answers {
				answers[i].At += p.first
			}
			b.take(answers)
		}
		keys, bytes := b.keys[p.first:p.end], min(p.bytes, limit.ReadBytes)
		if !from.room.TryAcquire(bytes) && from.room.Acquire(waiting, bytes) != nil {
			store.Failing(errNoRoom).Read(ctx, keys, take)
			continue
		}
		reads.Go(func() {
			defer from.room.Release(bytes)
			from.store.Read(ctx, keys, take)
		})
	}
}
