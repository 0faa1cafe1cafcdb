package tier

import (
	"cmp"
	"fmt"
	"time"

	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// lingerFor is how long a landed flight answers for its key, while its fills are on their way.
const lingerFor = time.Second

// flight is the read of one key of one source, on its way down the tiers. Its times are Unix milliseconds.
type flight struct {
	source  *source
	filling string // of the key, which is what the caches and the other flights know it by
	started int64

	// These are guarded by source.mu.
	waiters     []waiter
	answer      *value.Cell // what a request that joins can have at once,
	answerUntil int64       // until then
	landed      bool
	fills       int // that are on their way

	// These belong to the batch that has the flight.
	tier  int    // counting the shared caches, and then the storage
	seen  []seen // in each shared cache that was passed
	err   error  // of a storage tier that was passed by
	cell  *value.Cell
	until int64 // how long cell may be served
}

// seen is what a shared cache held when a flight passed it.
type seen struct {
	answered bool
	bytes    []byte
}

type waiter struct {
	mailbox *mailbox
	asked   Arrival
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
		return c.link, cacheKey(c.Store, f.source.Source, f.filling)
	}
	return f.storage().link, f.storage().KeyOf(f.filling)
}

// take records one tier's result, and reports whether the flight is over. One that is not may have
// a stale cell to serve meanwhile.
func (f *flight) take(result store.Result, fills *[]fill) (landed bool) {
	defer func() { f.tier++ }()
	if c := f.cache(); c != nil {
		return f.takeCached(c, result, fills)
	}
	s, tier := f.source, f.storage()
	if f.cell = nil; result.Err == nil && result.Found {
		f.cell, result.Err = tier.Format.Decode(s.Schema, result.Value)
	}
	switch {
	case result.Err != nil:
		tier.failures.Inc()
		f.err = fmt.Errorf("reading %.100q from %s: %w", tier.Key.Key(f.filling), tier.Store.Name, result.Err)
	case result.Found:
		tier.hits.Inc()
	default:
		tier.misses.Inc()
	}
	if f.cell == nil && tier != s.storage[len(s.storage)-1] {
		return false
	}
	if f.cell == nil && f.err != nil { // not absent: the tier that failed might have had the key
		f.cell, f.until = s.Schema.Failed, 0
		return true
	}
	f.cell, f.err = cmp.Or(f.cell, s.Schema.Absent), nil
	f.fill(f.started, fills)
	return true
}

// takeCached treats a cache that fails as one that misses: the tiers below have the answer.
func (f *flight) takeCached(c *sharedCache, result store.Result, fills *[]fill) (landed bool) {
	e, now := f.source.decode(result.Bytes), time.Now().UnixMilli()
	var fresh, servable int64
	if e.cell != nil {
		fresh, servable = c.ends(e.cell, e.since)
	}
	switch {
	case result.Err != nil:
		c.failures.Inc()
	case now < fresh:
		c.hits.Inc()
		f.cell = e.cell
		f.fill(e.readAt, fills)
		return true
	case now < servable:
		c.stale.Inc()
		f.cell, f.until = e.cell, servable
	default:
		c.misses.Inc()
	}
	f.seen = append(f.seen, seen{result.Err == nil, result.Bytes})
	return false
}

// fill caches the cell in the tiers that the flight has passed: locally at once, and in shared
// caches by adding to fills.
func (f *flight) fill(readAt int64, fills *[]fill) {
	s, now := f.source, time.Now().UnixMilli()
	if c := s.cache; c != nil {
		if keep := c.keepFor(f.cell); keep == 0 {
			c.Remove(&c.space, f.filling) // or a value that is gone would go on being served as stale
		} else if !c.Put(&c.space, f.filling, f.cell, c.since(f.cell, readAt, now), keep) {
			c.oversized.Inc()
		}
	}
	f.until = 0
	for i, saw := range f.seen {
		c := s.shared[i]
		keep, since := c.keepFor(f.cell), c.since(f.cell, readAt, now)
		if i == 0 {
			fresh, _ := c.ends(f.cell, since)
			f.until = min(fresh, now+lingerFor.Milliseconds())
		}
		if !saw.answered {
			continue
		}
		w := store.Write{Op: store.Swap, Key: cacheKey(c.Store, s.Source, f.filling), Old: saw.bytes, TTL: keep}
		if w.Bytes = s.encode(entry{f.cell, readAt, since}); keep > 0 && c.store.Fits(w.Key, w.Value) != nil {
			c.oversized.Inc()
			keep = 0
		}
		if keep == 0 && s.decode(saw.bytes).cell == nil {
			continue
		} else if keep == 0 { // what is there must not go on being served as stale
			w.Bytes, w.TTL = tombstone(), tombstoneTTL
		}
		*fills = append(*fills, fill{w, c, f})
	}
}

// forget ends a flight that has landed and has no fills on their way. The caller holds source.mu.
func (f *flight) forget() {
	if f.landed && f.fills == 0 && f.source.flights[f.filling] == f {
		delete(f.source.flights, f.filling)
	}
}
