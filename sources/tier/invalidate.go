package tier

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/internal/clock"
)

// writeTracker counts the writes that this node has made to each key. A read that began before a write must not answer
// a request that came after the write, and must not be cached. The tracker belongs to the pool, because the read and
// the write may run under different rules.
//
// Keys are hashed onto a fixed number of stripes, which bounds the memory. A write of one key can therefore cost
// another key a second read.
type writeTracker [4096]writeStripe

// writeStripe tracks the writes of the keys that hash to it.
type writeStripe struct {
	writes atomic.Uint64
	// mu makes two pairs of steps atomic: counting a write and removing its key from the local cache, and checking the
	// count and putting a flight's result in the local cache.
	mu        sync.Mutex
	uncleared []unclearedWrite // the latest few
}

const unclearedPerStripe = 64

// unclearedWrite is a write whose key could not be cleared from a shared cache.
type unclearedWrite struct {
	key uint64 // as stripeOf hashes it
	at  int64  // by package clock
}

func (s *source) stripeOf(keyPart string) (key uint64, stripe *writeStripe) {
	key = xxhash.Sum64String(s.Name) ^ xxhash.Sum64String(keyPart)
	return key, &s.writeTracker[key%uint64(len(s.writeTracker))]
}

// invalidate makes this node drop everything that it knows about a key that has just been written to storage. uncleared
// says that a shared cache may still hold the old value.
func (s *source) invalidate(keyPart string, uncleared bool) {
	if s.filter != nil {
		s.filter.Admit(keyPart)
	}
	s.dropCached(keyPart, uncleared)
}

// dropCached is invalidate for the caches and the flights alone.
func (s *source) dropCached(keyPart string, uncleared bool) {
	key, stripe := s.stripeOf(keyPart)
	stripe.mu.Lock()
	defer stripe.mu.Unlock()
	if uncleared {
		stripe.uncleared = slices.DeleteFunc(stripe.uncleared, func(w unclearedWrite) bool { return w.key == key })
		if len(stripe.uncleared) == unclearedPerStripe {
			stripe.uncleared = slices.Delete(stripe.uncleared, 0, 1)
		}
		stripe.uncleared = append(stripe.uncleared, unclearedWrite{key, clock.Now()})
	}
	stripe.writes.Add(1)
	if s.cache != nil {
		s.cache.Remove(s.cache.space, keyPart)
	}
}

// invalidated reports whether the flight's key may have been written since the flight began.
func (f *flight) invalidated() bool { return f.stripe.writes.Load() != f.writes }

// outdated reports whether this node knows that a shared cache's entry is older than a write of its key.
func (f *flight) outdated(e entry) bool {
	f.stripe.mu.Lock()
	defer f.stripe.mu.Unlock()
	return slices.ContainsFunc(f.stripe.uncleared, func(w unclearedWrite) bool { return w.key == f.key && e.readAt <= w.at })
}
