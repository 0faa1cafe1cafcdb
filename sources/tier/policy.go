package tier

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/value"
)

// policy says how long one cache may serve a source's cells. Its times come from package clock.
type policy struct {
	*plan.Cache
	staleFor time.Duration // how long past its TTL a cell may be served while it is refreshed
	// longest and longestAbsent are the longest TTLs of this cache and the caches below it. They bound the age of what
	// it serves.
	longest, longestAbsent time.Duration
}

// policies returns the policy of each of a source's caches, nearest first.
func policies(s *plan.Source) []policy {
	caches := s.Caches()
	all := make([]policy, len(caches))
	p := policy{staleFor: s.Stale}
	for i, cache := range slices.Backward(caches) {
		p.Cache = cache
		p.longest = max(p.longest, cache.TTL)
		p.longestAbsent = max(p.longestAbsent, cache.AbsentTTL)
		all[i] = p
	}
	return all
}

func (p *policy) ttl(cell *value.Cell) (own, longest time.Duration) {
	if cell.State == value.Absent {
		return p.AbsentTTL, p.longestAbsent
	}
	return p.TTL, p.longest
}

// since returns when the TTL starts for a cell that was read from storage at readAt. TTLs must not add up, so a cell
// from a lower cache gets a whole TTL here only if its age then stays within the longest TTL. Up to a tenth of the TTL
// is taken off at random, so that cells read together do not expire together.
func (p *policy) since(cell *value.Cell, readAt, now int64) int64 {
	own, longest := p.ttl(cell)
	return min(now, readAt+(longest-own).Milliseconds()) - rand.Int64N(own.Milliseconds()/10+1)
}

// ends returns when a cached cell stops being fresh, and when it may no longer be served at all.
func (p *policy) ends(cell *value.Cell, since int64) (fresh, servable int64) {
	own, _ := p.ttl(cell)
	fresh = since + own.Milliseconds()
	return fresh, fresh + p.staleFor.Milliseconds()
}

// applyTo tells a space of the local cache how long to keep values and absences.
func (p *policy) applyTo(s *local.Space) {
	s.SetRetention(p.keepFor(&value.Cell{State: value.Found}), p.keepFor(s.Schema.Absent))
}

// keepFor returns how long the cache has to keep a cell, or 0 if the cell is not to be cached.
func (p *policy) keepFor(cell *value.Cell) time.Duration {
	if own, _ := p.ttl(cell); own > 0 {
		return own + p.staleFor
	}
	return 0
}
