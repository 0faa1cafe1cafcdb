package tier

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// flight is the read of one key of one source, on its way down the tiers. Its times are those of package clock.
type flight struct {
	source  *source
	keyPart string // of the key, which is what the caches and the other flights know it by
	started int64
	paid    int // bytes of the budget, to be given back when it lands
	// Its key in the ledger, with that key's line, and the writes that the line had at the start.
	key    uint64
	line   *ledgerLine
	writes uint64

	// These are guarded by source.mu.
	waiters     []waiter
	answer      *value.Cell // what a request that joins can have at once,
	answerUntil int64       // until then
	answeredBy  string
	landed      bool
	fills       int // that are on their way

	// These belong to the batch that has the flight.
	tier int    // counting the shared caches, and then the storage
	seen []seen // in each shared cache that was passed
	err  error  // of a storage tier that was passed by
}

// progress is what one tier's result means for a flight.
type progress struct {
	landed bool
	// cell is what requests get: the flight's outcome or, while it goes on, a stale cell or nil.
	cell  *value.Cell
	err   error // of a cell that failed
	until int64 // how long requests that join can have the cell too
	fills []fill
	by    string // the store
}

// seen is what a shared cache held when a flight passed it.
type seen struct {
	answered bool
	bytes    []byte
}

// addWaiter also drops the waiters that have left, who would pile up behind a frozen store. The caller holds source.mu.
func (f *flight) addWaiter(w waiter) {
	if len(f.waiters) == cap(f.waiters) {
		f.waiters = slices.DeleteFunc(f.waiters, waiter.hasLeft)
		f.waiters = slices.Grow(f.waiters, len(f.waiters))
	}
	f.waiters = append(f.waiters, w)
}

// cache returns the flight's present tier if that is a shared cache, and otherwise nil.
func (f *flight) cache() *sharedCache {
	if f.tier < len(f.source.shared) {
		return f.source.shared[f.tier]
	}
	return nil
}

func (f *flight) storage() *storage { return f.source.storage[f.tier-len(f.source.shared)] }

// next returns what to read, and where.
func (f *flight) next() (*link, store.Key) {
	if c := f.cache(); c != nil {
		return c.link, cacheKey(c.Store, f.source.Source, f.keyPart)
	}
	return f.storage().link, f.storage().KeyOf(f.keyPart)
}

// take records the result of the flight's present tier.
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

// takeCached treats a cache that fails as one that misses: the tiers below have the answer.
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
		return f.land(e.cell, e.readAt)
	case now < servable:
		c.stale.Inc()
		p = progress{cell: e.cell, until: servable}
	default:
		c.misses.Inc()
	}
	f.seen = append(f.seen, seen{result.Err == nil, result.Bytes})
	return p
}

func (f *flight) takeStored(tier *storage, result store.Result) progress {
	s := f.source
	switch cell, err := cellOf(tier.Tier, s.Schema, result); {
	case err != nil:
		tier.failures.Inc()
		f.err = fmt.Errorf("reading %.100q from %s: %w", tier.Key.Key(f.keyPart), tier.Store.Name, err)
		f.seen = nil // what a later tier has may be older, and is not for every node to keep
	case cell.State == value.Found:
		tier.hits.Inc()
		return f.land(cell, f.started)
	default:
		tier.misses.Inc()
	}
	switch {
	case tier != s.storage[len(s.storage)-1]:
		return progress{}
	case f.err != nil: // not absent: the tier that failed might have had the key
		return progress{landed: true, cell: s.Schema.Failed, err: f.err}
	}
	return f.land(s.Schema.Absent, f.started)
}

func cellOf(t *plan.Tier, schema *value.Schema, result store.Result) (*value.Cell, error) {
	switch {
	case result.Err != nil:
		return nil, result.Err
	case result.Found:
		return t.Format.Decode(schema, result.Value)
	}
	return schema.Absent, nil
}

// land caches a cell in the tiers that the flight has passed: locally at once, and by fills in the others.
func (f *flight) land(cell *value.Cell, readAt int64) progress {
	s := f.source
	now := clock.Now()
	if s.cache != nil {
		f.cacheLocally(cell, readAt, now)
	}
	p := progress{landed: true, cell: cell}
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
	f.line.mu.Lock()
	defer f.line.mu.Unlock()
	if c := f.source.cache; c.keepFor(cell) == 0 {
		c.Remove(c.space, f.keyPart) // or a value that is gone would go on being served as stale
	} else if !f.superseded() && !c.Put(c.space, f.keyPart, cell, c.since(cell, readAt, now)) {
		c.oversized.Inc()
	}
}

// replacement returns the write that puts an entry in the place of what the flight saw in a cache.
func (f *flight) replacement(c *sharedCache, saw seen, e entry) (w store.Write, needed bool) {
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
	// The entry is not to be cached, but what is there must not go on being served as stale.
	w.Bytes = tombstone()
	w.TTL = tombstoneTTL
	return w, s.decode(saw.bytes).cell != nil
}

// forget ends a flight that has landed and has no fills on their way. The caller holds source.mu.
func (f *flight) forget() {
	if f.landed && f.fills == 0 && f.source.flights[f.keyPart] == f {
		delete(f.source.flights, f.keyPart)
	}
}
