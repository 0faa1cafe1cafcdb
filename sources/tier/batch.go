package tier

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// patience is how long tiers have to answer.
type patience struct {
	cache   time.Duration // a shared cache that has no timeout of its own
	storage time.Duration
	room    time.Duration // for a large read to be given its turn
}

// batch is one read of one store, for flights that may be at tiers with different timeouts.
type batch struct {
	reader   *Reader
	patience patience
	keys     []store.Key

	mu      sync.Mutex
	flights [][]*flight // by key, since two sources may read the same one; nil once they have moved on
}

var errPassedBy = errors.New("the cache did not answer in time")

// launch sends each flight to its present tier.
func (r *Reader) launch(flights []*flight, p patience) {
	type place struct {
		*link
		store.Key
	}
	batches := map[*link]*batch{}
	positions := make(map[place]int, len(flights))
	for _, f := range flights {
		link, key := f.next()
		b := batches[link]
		if b == nil {
			b = &batch{reader: r, patience: p}
			batches[link] = b
		}
		at, known := positions[place{link, key}]
		if !known {
			at = len(b.keys)
			b.keys = append(b.keys, key)
			b.flights = append(b.flights, nil)
			positions[place{link, key}] = at
		}
		b.flights[at] = append(b.flights[at], f)
	}
	for link, b := range batches {
		r.workers.start(func() { b.read(link) })
	}
}

// read goes on for as long as any of its keys may take. Those with less time are passed by on the way.
func (b *batch) read(from *link) {
	var longest time.Duration
	timeouts := map[time.Duration][]store.Answer{}
	for at, flights := range b.flights {
		timeout := b.patience.storage
		if c := flights[0].cache(); c != nil {
			timeout = cmp.Or(c.Timeout, b.patience.cache)
		}
		longest = max(longest, timeout)
		timeouts[timeout] = append(timeouts[timeout], store.Answer{At: at, Result: store.Result{Err: errPassedBy}})
	}
	sizes := b.sizesIfLarge() // before a timer can take any flights away
	for timeout, failures := range timeouts {
		if timeout < longest {
			defer time.AfterFunc(timeout, func() { b.take(failures) }).Stop()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), longest)
	defer cancel()
	if sizes == nil {
		from.store.Read(ctx, b.keys, b.take)
	} else {
		b.readPieces(ctx, from, sizes)
	}
}

// take acts on the first answer for each key, and sends on the flights that are not over.
func (b *batch) take(answers []store.Answer) {
	b.mu.Lock() // throughout, so that read cannot end while a timer is still launching flights
	defer b.mu.Unlock()
	var onward []*flight
	var fills []fill
	paid := 0
	arrivals := map[*mailbox][]Arrival{}
	for _, a := range answers {
		for _, f := range b.flights[a.At] {
			p := f.take(a.Result)
			if p.cell != nil {
				f.serve(p, arrivals)
			}
			fills = append(fills, p.fills...)
			if p.landed {
				paid += f.paid
				f.source.home().flightBytes.Add(-int64(f.paid))
			} else {
				onward = append(onward, f)
			}
		}
		b.flights[a.At] = nil
	}
	b.reader.pool.Memory.Give(paid)
	b.reader.launch(onward, b.patience)
	// Each request is woken once, with all that there is for it, so that the reads which depend on
	// these travel together too.
	for m, all := range arrivals {
		m.post(all)
	}
	enqueue(fills)
}

// serve gives a cell to those who wait for the flight, and for a while to any who join. Each waiter pays for
// its share of the cell, and gets a failure if it cannot.
func (f *flight) serve(p progress, arrivals map[*mailbox][]Arrival) {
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
	for _, w := range f.waiters {
		w.asked.Cell = p.cell
		w.asked.Err = p.err
		w.asked.Tier = p.by
		if err := w.mailbox.charge(bytes / len(f.waiters)); err != nil {
			w.asked.Cell = f.source.Schema.Failed
			w.asked.Err = err
		}
		arrivals[w.mailbox] = append(arrivals[w.mailbox], w.asked)
	}
	f.waiters = nil
	f.answer = p.cell
	f.answerUntil = p.until
	f.landed = p.landed
	f.fills = len(p.fills)
	f.answeredBy = p.by
	f.forget()
}
