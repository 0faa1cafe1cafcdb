package tier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// tierTimeouts says how long the tiers have to answer a batch.
type tierTimeouts struct {
	cache   time.Duration // for a shared cache that has no timeout of its own
	storage time.Duration
	room    time.Duration // for a large read to get memory from its store's share
}

// batch is one read of one store. Its flights may be at tiers with different timeouts.
type batch struct {
	reader   *Reader
	from     *backend
	timeouts tierTimeouts
	keys     []store.Key
	trace    *tracing.Trace // of the one request that started all the flights; may be nil

	mu sync.Mutex
	// flights has the flights of each key, since two sources may read the same key. A key's entry is nil once it is
	// answered.
	flights [][]*flight
}

var errCacheTimeout = errors.New("the cache read timed out")

// dispatch sends each flight to its current tier, in one batch for each store. The batches keep parts of the slice.
func (r *Reader) dispatch(flights []*flight, timeouts tierTimeouts) {
	type place struct {
		*backend
		store.Key
	}
	batches := make([]*batch, 0, 4)
	positions := make(map[place]int, len(flights))
	for i, f := range flights {
		backend, key := f.next()
		which := slices.IndexFunc(batches, func(b *batch) bool { return b.from == backend })
		if which < 0 {
			which = len(batches)
			batches = append(batches, &batch{reader: r, from: backend, timeouts: timeouts, trace: f.trace()})
		}
		b := batches[which]
		if at, known := positions[place{backend, key}]; known {
			b.flights[at] = append(b.flights[at], f)
			continue
		}
		positions[place{backend, key}] = len(b.keys)
		b.keys = append(b.keys, key)
		b.flights = append(b.flights, flights[i:i+1:i+1])
	}
	for _, b := range batches {
		r.workers.start(b.read)
	}
}

// timeoutOf returns how long the tier of a key has to answer.
func (b *batch) timeoutOf(at int) time.Duration {
	if c := b.flights[at][0].cache(); c != nil {
		return cmp.Or(c.Timeout, b.timeouts.cache)
	}
	return b.timeouts.storage
}

// read reads the batch, for as long as the longest timeout of its keys. A key with a shorter timeout fails with
// errCacheTimeout when its time is up, and so moves on to its next tier.
func (b *batch) read() {
	var longest time.Duration
	for at := range b.keys {
		longest = max(longest, b.timeoutOf(at))
	}
	failuresAfter := map[time.Duration][]store.Answer{}
	for at := range b.keys {
		if timeout := b.timeoutOf(at); timeout < longest {
			failuresAfter[timeout] = append(failuresAfter[timeout], store.Answer{At: at, Result: store.Result{Err: errCacheTimeout}})
		}
	}
	sizes := b.sizesIfLarge() // This must come before a timer can remove any flights.
	for timeout, failures := range failuresAfter {
		defer time.AfterFunc(timeout, func() { b.take(failures) }).Stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), longest)
	defer cancel()
	if sizes == nil {
		b.call(ctx, 0, len(b.keys), b.take)
	} else {
		b.readInSubBatches(ctx, sizes)
	}
}

// take handles the first answer for each key, and dispatches the flights that need a further tier.
func (b *batch) take(answers []store.Answer) {
	// The lock is held throughout, so that read cannot return while a timer is still dispatching flights.
	b.mu.Lock()
	defer b.mu.Unlock()
	var onward []*flight
	var fills []fill
	paid := 0
	arrivals := map[*arrivalQueue][]Arrival{}
	for _, a := range answers {
		for _, f := range b.flights[a.At] {
			p := f.take(a.Result)
			if p.cell != nil {
				f.serve(p, b.reader.pool.Memory, arrivals)
			}
			fills = append(fills, p.fills...)
			if p.completed {
				paid += f.paid
				f.source.home().flightBytes.Add(-int64(f.paid))
			} else {
				onward = append(onward, f)
			}
		}
		b.flights[a.At] = nil
	}
	b.reader.pool.Memory.Give(paid)
	b.reader.dispatch(onward, b.timeouts)
	// Each request is woken once with all of its arrivals, so that the reads which depend on them are batched together
	// too.
	for queue, all := range arrivals {
		queue.push(all)
	}
	enqueue(fills)
}

// serve gives a cell to the flight's waiters, and for a while to requests that join later. Each waiter is charged its
// share of the cell's memory, and gets a failure if it cannot afford that.
func (f *flight) serve(p progress, budget *memory.Budget, arrivals map[*arrivalQueue][]Arrival) {
	bytes := 0
	switch p.cell.State {
	case value.Found:
		bytes = p.cell.Footprint()
		f.source.sizes.observe(bytes)
	case value.Absent:
		f.source.sizes.observeAbsence()
	}
	f.source.mu.Lock()
	defer f.source.mu.Unlock()
	f.waiters = slices.DeleteFunc(f.waiters, waiter.hasLeft)
	cost := budget.Split(bytes)
	defer cost.Settle()
	for _, w := range f.waiters {
		w.asked.Cell = p.cell
		w.asked.Err = p.err
		w.asked.Tier = p.by
		if err := w.arrivalQueue.charge(cost, len(f.waiters)); err != nil {
			w.asked.Cell = f.source.Schema.Failed
			w.asked.Err = err
		}
		arrivals[w.arrivalQueue] = append(arrivals[w.arrivalQueue], w.asked)
	}
	f.waiters = nil
	f.answer = p.cell
	f.answerUntil = p.until
	f.completed = p.completed
	f.fills = len(p.fills)
	f.answeredBy = p.by
	f.removeIfDone()
}
