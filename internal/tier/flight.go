package tier

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
	"github.com/recod/recod/sources"
)

// flight is the read of one key of one source, on its way down the storage tiers.
type flight struct {
	source  *source
	filling string // of the key, which is what the cache and the other flights know it by
	key     string
	started int64    // Unix milliseconds; a value's age counts from here
	waiters []waiter // guarded by source.mu

	tier int
	err  error // of a tier that was passed by
	cell *value.Cell
}

type waiter struct {
	mailbox *mailbox
	asked   Arrival
}

// launch sends each flight to its present tier.
func (r *Reader) launch(flights []*flight, deadline time.Time) {
	byStore := map[*plan.Store][]*flight{}
	for _, f := range flights {
		store := f.source.storage[f.tier].Store
		byStore[store] = append(byStore[store], f)
	}
	for _, batch := range byStore {
		r.batches.Go(func() {
			var landed, onward []*flight
			for i, result := range fetch(batch, deadline) {
				if f := batch[i]; f.take(result) {
					landed = append(landed, f)
				} else {
					onward = append(onward, f)
				}
			}
			r.launch(onward, deadline)
			deliver(landed)
		})
	}
}

// fetch reads a batch from its store, and returns a result for each flight.
func fetch(batch []*flight, deadline time.Time) (results []sources.Result) {
	defer func() {
		if cause := recover(); cause != nil { // a supplied store's bug must not end the process
			results = slices.Repeat([]sources.Result{{Err: fmt.Errorf("panic: %v", cause)}}, len(batch))
		}
	}()
	var keys []string
	positions := make(map[string]int, len(batch)) // two sources may read the same key
	for _, f := range batch {
		if _, ok := positions[f.key]; !ok {
			positions[f.key], keys = len(keys), append(keys, f.key)
		}
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	byKey := batch[0].source.storage[batch[0].tier].store.Get(ctx, keys)
	for _, f := range batch {
		results = append(results, byKey[positions[f.key]])
	}
	return results
}

// take records one tier's result, and reports whether the flight is over.
func (f *flight) take(result sources.Result) (landed bool) {
	s, tier := f.source, &f.source.storage[f.tier]
	if result.Err == nil && result.Found {
		f.cell, result.Err = native.Decode(s.Schema, result.Value)
	}
	switch {
	case result.Err != nil:
		tier.failures.Inc()
		f.err = fmt.Errorf("reading %.100q from %s: %w", f.key, tier.Name, result.Err)
	case result.Found:
		tier.hits.Inc()
	default:
		tier.misses.Inc()
	}
	if f.tier++; f.cell == nil && f.tier < len(s.storage) {
		return false
	}
	switch {
	case f.err == nil && f.cell == nil:
		f.cell = s.Schema.Absent
		f.fill()
	case f.err == nil:
		f.fill()
	case f.cell == nil: // the tier that failed might have had the key
		f.cell = s.Schema.Failed
	default: // served, but not cached: the tier that failed might have had a newer value
		f.err = nil
	}
	return true
}

func (f *flight) fill() {
	s := f.source
	if s.cache == nil {
		return
	}
	ttl := s.ttl(f.cell)
	if ttl == 0 {
		s.cache.Remove(&s.cache.space, f.filling) // or a value that is gone would go on being served as stale
		return
	}
	// Entries are made up to a tenth of their ttl older, so that those read together do not expire together.
	jitter := rand.Int64N(ttl.Milliseconds()/10 + 1)
	if !s.cache.Put(&s.cache.space, f.filling, f.cell, f.started-jitter, ttl+s.Cache.Stale) {
		s.cache.oversized.Inc()
	}
}

// deliver ends flights. Each request is woken once, with all that the batch had for it, so that
// the reads which depend on them travel together too.
func deliver(flights []*flight) {
	byMailbox := map[*mailbox][]Arrival{}
	for _, f := range flights {
		f.source.mu.Lock()
		delete(f.source.flights, f.filling)
		f.source.mu.Unlock()
		for _, w := range f.waiters {
			w.asked.Cell, w.asked.Err = f.cell, f.err
			byMailbox[w.mailbox] = append(byMailbox[w.mailbox], w.asked)
		}
	}
	for m, arrivals := range byMailbox {
		m.mu.Lock()
		m.arrivals = append(m.arrivals, arrivals...)
		m.mu.Unlock()
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}
