package tier

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/recod/recod/internal/bloom"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// clearWithin is how long a shared cache may delay an event.
const clearWithin = 500 * time.Millisecond

// Prepender puts ids at the front of a source's lists, for a node that serves them. Once it has, that
// node's reads have the id. It is safe for concurrent use.
type Prepender struct {
	writer *Writer // of which each call takes a copy
	reader *Reader

	mu    sync.Mutex
	turns map[string]chan struct{} // by filling; closed when the call that is changing it ends
}

// NewPrepender opens what is needed to change a source that r reads.
func NewPrepender(p *plan.Plan, s *plan.Source, r *Reader, lease *Lease) (*Prepender, error) {
	for _, tier := range s.Storage {
		if supplied, ok := lease.pool.Supplied[tier.Store.Name]; ok && !store.Swaps(supplied) {
			return nil, fmt.Errorf("events change %s, so the store %s has to be a sources.Swapper", s.Name, tier.Store.Name)
		}
	}
	w, err := NewWriter(p, s, lease)
	return &Prepender{writer: w, reader: r, turns: map[string]chan struct{}{}}, err
}

// Prepend moves or adds an id to the front of a list, and cuts that to keep entries. It returns once every
// storage tier has the list. After an error, some may have it.
func (p *Prepender) Prepend(ctx context.Context, filling, id string, at time.Time, keep int) error {
	leave, err := p.awaitTurn(ctx, filling)
	if err != nil {
		return err
	}
	defer leave()
	c := change{Writer: p.writer.copy(clearWithin), fillings: []string{filling}}
	c.edit = func(_ int, old *value.List, undecodable error) (*value.List, error) {
		return prepended(old, id, at, keep), undecodable
	}
	listed := true
	p.eachReader(filling, func(s *source, filling string) {
		listed = listed && (s.filter == nil || s.filter.Ask(s.filter.addresses, filling) == bloom.Maybe)
	})
	if !listed {
		if err := c.enlistOnce(ctx); err != nil {
			return err
		}
	}
	err = c.make(ctx)
	uncleared := c.cacheFailures() != nil
	p.eachReader(filling, func(s *source, filling string) { s.supersede(filling, uncleared) })
	return err
}

// eachReader calls do for every source that reads a key, with the filling by which it does.
func (p *Prepender) eachReader(written string, do func(s *source, filling string)) {
	for _, a := range p.writer.aliases {
		if filling, ok := a.fillingOf(written); ok {
			do(p.reader.sources[a.source.Index], filling)
		}
	}
}

// awaitTurn has one node change a key for one caller at a time, so that only nodes' swaps can meet.
func (p *Prepender) awaitTurn(ctx context.Context, filling string) (leave func(), err error) {
	mine := make(chan struct{})
	for {
		p.mu.Lock()
		theirs, taken := p.turns[filling]
		if !taken {
			p.turns[filling] = mine
		}
		if p.mu.Unlock(); !taken {
			break
		}
		select {
		case <-theirs:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for other events of the same key: %w", ctx.Err())
		}
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.turns, filling)
		close(mine)
	}, nil
}

// prepended scores the id with its Unix time, or above the rest where clocks differ: some formats keep
// no order but that of the scores.
func prepended(old *value.List, id string, at time.Time, keep int) *value.List {
	entries := []value.Entry{{ID: id, Score: float64(at.UnixMilli()) / 1000}}
	for _, e := range old.Entries {
		if e.ID == id || len(entries) == keep {
			continue
		}
		if entries = append(entries, e); e.Score >= entries[0].Score {
			entries[0].Score = max(e.Score+0.001, math.Nextafter(e.Score, math.MaxFloat64))
		}
	}
	return &value.List{Entries: entries}
}
