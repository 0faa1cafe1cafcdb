package tier

import (
	"cmp"
	"context"
	"errors"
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

var errNoAnswer = errors.New("the store did not answer")

// launch sends each flight to its present tier, which has so long to answer.
func (r *Reader) launch(flights []*flight, patience time.Duration) {
	byStore := map[*plan.Store][]*flight{}
	for _, f := range flights {
		store := f.source.storage[f.tier].Store
		byStore[store] = append(byStore[store], f)
	}
	for _, batch := range byStore {
		r.batches.Add(1)
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		call := newCall(batch)
		// A store may ignore its context. Were the batch to wait for it, so would every later read of
		// its keys. The batch lands once: disarm fails if the timeout has landed it already.
		disarm := context.AfterFunc(ctx, func() { r.land(batch, failAll(len(batch), errNoAnswer), patience) })
		go func() {
			defer cancel()
			if results := call.get(ctx); disarm() {
				r.land(batch, results, patience)
			}
		}()
	}
}

// land takes a batch's results, and sends on the flights that are not over.
func (r *Reader) land(batch []*flight, results []sources.Result, patience time.Duration) {
	defer r.batches.Done()
	var landed, onward []*flight
	for i, f := range batch {
		if f.take(results[i]) {
			landed = append(landed, f)
		} else {
			onward = append(onward, f)
		}
	}
	r.launch(onward, patience)
	deliver(landed)
}

// call is a batch as its store sees it. It holds no flight, since it may outlive them.
type call struct {
	store     sources.Store
	keys      []string
	positions []int // of each flight's key: two sources may read the same one
}

func newCall(batch []*flight) *call {
	c := &call{store: batch[0].source.storage[batch[0].tier].store}
	known := make(map[string]int, len(batch))
	for _, f := range batch {
		if _, ok := known[f.key]; !ok {
			known[f.key], c.keys = len(c.keys), append(c.keys, f.key)
		}
		c.positions = append(c.positions, known[f.key])
	}
	return c
}

// get returns a result for each flight.
func (c *call) get(ctx context.Context) (results []sources.Result) {
	defer func() {
		if cause := recover(); cause != nil { // a supplied store's bug must not end the process
			results = failAll(len(c.positions), fmt.Errorf("panic: %v", cause))
		}
	}()
	byKey := c.store.Get(ctx, c.keys)
	for _, position := range c.positions {
		results = append(results, byKey[position])
	}
	return results
}

func failAll(n int, err error) []sources.Result {
	return slices.Repeat([]sources.Result{{Err: err}}, n)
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
	if f.cell == nil && f.err != nil { // not absent: the tier that failed might have had the key
		f.cell = s.Schema.Failed
		return true
	}
	f.cell, f.err = cmp.Or(f.cell, s.Schema.Absent), nil
	f.fill()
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
