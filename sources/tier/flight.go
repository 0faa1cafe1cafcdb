package tier

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// flight is an in-flight read: the read of one key of one source, on its way down the tiers. It is complete once a tier
// has the value or no tier is left. Its times come from package clock.
type flight struct {
	source  *source
	keyPart string // identifies the key in the local cache and in source.flights
	started int64
	paid    int // bytes of the memory budget, given back when the flight completes
	// key and stripe locate the key in the writeTracker. writes is the stripe's count of writes when the flight
	// started.
	key    uint64
	stripe *writeStripe
	writes uint64
	traced *flightTrace // nil unless the request that started the flight has a trace

	// These are guarded by source.mu.
	waiters     []waiter
	answer      *value.Cell // what a request that joins gets at once
	answerUntil int64       // when answer stops being valid
	answeredBy  string      // the name of the store that gave answer
	completed   bool
	fills       int // how many of its fills are not yet written

	// These belong to the batch that holds the flight.
	tier int           // the current tier, counting the shared caches and then storage
	seen []cacheResult // what each shared cache above the current tier held
	err  error         // the error of a storage tier above the current one
}

// progress is what one tier's result means for a flight.
type progress struct {
	completed bool
	// cell is what requests get. It is the result of a completed flight, and otherwise a stale cell or nil.
	cell  *value.Cell
	err   error // why cell is a failure
	until int64 // when cell stops being given to requests that join the read
	fills []fill
	by    string // the name of the store that answered
}

// cacheResult is what a shared cache held when a flight read it. A fill replaces exactly these bytes.
type cacheResult struct {
	answered bool // false if the read failed
	bytes    []byte
}

// addWaiter adds a waiting request. It also drops the waiters whose requests have ended, which would pile up behind a
// frozen store. The caller holds source.mu.
func (f *flight) addWaiter(w waiter) {
	if len(f.waiters) == cap(f.waiters) {
		f.waiters = slices.DeleteFunc(f.waiters, waiter.hasLeft)
		f.waiters = slices.Grow(f.waiters, len(f.waiters))
	}
	f.waiters = append(f.waiters, w)
}

// cache returns the flight's current tier if that is a shared cache, and otherwise nil.
func (f *flight) cache() *sharedCache {
	if f.tier < len(f.source.shared) {
		return f.source.shared[f.tier]
	}
	return nil
}

func (f *flight) storage() *storage { return f.source.storage[f.tier-len(f.source.shared)] }

// next returns the store and the key of the flight's current tier.
func (f *flight) next() (*backend, store.Key) {
	if c := f.cache(); c != nil {
		return c.backend, cacheKey(c.Store, f.source.Source, f.keyPart)
	}
	return f.storage().backend, f.storage().KeyOf(f.keyPart)
}

// take handles the result of the flight's current tier, and moves the flight to the next tier.
func (f *flight) take(result store.Result) (p progress) {
	if c := f.cache(); c != nil {
		p = f.takeCached(c, result)
		p.by = c.Store.Name
	} else {
		p = f.takeStored(f.storage(), result)
		p.by = f.storage().Store.Name
	}
	f.tier++
	return p
}

// takeCached handles a shared cache's result. A failure counts as a miss, because the tiers below have the answer.
func (f *flight) takeCached(c *sharedCache, result store.Result) (p progress) {
	e := f.source.decode(result.Bytes)
	now := clock.Now()
	var fresh, servable int64
	if e.cell != nil && e.readAt-clock.Lead() >= c.trustedFrom && !f.outdated(e) {
		fresh, servable = c.ends(e.cell, e.since)
	}
	switch {
	case result.Err != nil:
		c.failures.Inc()
	case now < fresh:
		c.hits.Inc()
		return f.complete(e.cell, e.readAt)
	case now < servable:
		c.stale.Inc()
		p = progress{cell: e.cell, until: servable}
	default:
		c.misses.Inc()
	}
	f.seen = append(f.seen, cacheResult{result.Err == nil, result.Bytes})
	return p
}

// takeStored handles a storage tier's result.
func (f *flight) takeStored(tier *storage, result store.Result) progress {
	s := f.source
	switch cell, err := cellOf(tier.Tier, s.Schema, result); {
	case err != nil:
		tier.failures.Inc()
		f.err = fmt.Errorf("reading %.100q from %s: %w", tier.Key.Key(f.keyPart), tier.Store.Name, err)
		// A later tier's value may be older than this tier's, so it must not fill the shared caches.
		f.seen = nil
	case cell.State == value.Found:
		tier.hits.Inc()
		return f.complete(cell, f.started)
	default:
		tier.misses.Inc()
	}
	switch {
	case f.goesOnAfter(tier):
		return progress{}
	case f.err != nil: // The key is not known to be absent: the tier that failed might have had it.
		return progress{completed: true, cell: s.Schema.Failed, err: f.err}
	}
	return f.complete(s.Schema.Absent, f.started)
}

// goesOnAfter reports whether there is a tier to read after one that had no value. A source's own keys cannot stand in for a
// build's output that failed, since they may hold another build's values.
func (f *flight) goesOnAfter(tier *storage) bool {
	next := f.tier - len(f.source.shared) + 1
	return next < len(f.source.storage) && (f.err == nil || tier.Build == 0 || f.source.storage[next].Build != 0)
}

// cellOf decodes a storage tier's result. A miss gives the schema's absent cell.
func cellOf(t *plan.Tier, schema *value.Schema, result store.Result) (cell *value.Cell, err error) {
	switch {
	case result.Err != nil:
		return nil, result.Err
	case !result.Found:
		return schema.Absent, nil
	case t.Query.IsSet():
		cell, err = importer.DecodeRows(schema, result.Bytes)
	default:
		cell, err = t.Format.Decode(schema, result.Value)
	}
	if err != nil {
		return cell, damagedError{err}
	}
	return cell, nil
}

// complete ends a flight with a cell that storage gave at readAt. It puts the cell in the local cache at once, and
// returns fills for the shared caches that lacked it.
func (f *flight) complete(cell *value.Cell, readAt int64) progress {
	s := f.source
	now := clock.Now()
	if s.cache != nil {
		f.cacheLocally(cell, readAt, now)
	}
	p := progress{completed: true, cell: cell}
	for i, saw := range f.seen {
		c := s.shared[i]
		e := entry{cell, readAt, c.since(cell, readAt, now)}
		if i == 0 {
			fresh, _ := c.ends(cell, e.since)
			p.until = min(fresh, now+s.linger.Milliseconds())
		}
		if w, needed := f.replacement(c, saw, e); needed {
			p.fills = append(p.fills, fill{w, c, f})
		}
	}
	return p
}

func (f *flight) cacheLocally(cell *value.Cell, readAt, now int64) {
	f.stripe.mu.Lock()
	defer f.stripe.mu.Unlock()
	if c := f.source.cache; c.keepFor(cell) == 0 {
		c.Remove(c.space, f.keyPart) // Otherwise a deleted value would still be served as stale.
	} else if !f.invalidated() && !c.Put(c.space, f.keyPart, cell, c.since(cell, readAt, now)) {
		c.oversized.Inc()
	}
}

// replacement returns the write that replaces what the flight saw in a shared cache with a new entry.
func (f *flight) replacement(c *sharedCache, saw cacheResult, e entry) (w store.Write, needed bool) {
	s := f.source
	if !saw.answered {
		return w, false
	}
	w = store.Write{Op: store.Swap, Key: cacheKey(c.Store, s.Source, f.keyPart), Old: saw.bytes, TTL: c.keepFor(e.cell)}
	if w.TTL > 0 {
		w.Bytes = s.encode(e)
		if c.store.Fits(w.Key, w.Value) == nil {
			return w, true
		}
		c.oversized.Inc()
	}
	// The new entry will not be cached, but the old one must not still be served as stale.
	w.Bytes = tombstone()
	w.TTL = tombstoneTTL
	return w, s.decode(saw.bytes).cell != nil
}

// removeIfDone removes the flight from its source once it is complete and its fills have ended. The caller holds
// source.mu.
func (f *flight) removeIfDone() {
	if f.completed && f.fills == 0 && f.source.flights[f.keyPart] == f {
		delete(f.source.flights, f.keyPart)
	}
}
