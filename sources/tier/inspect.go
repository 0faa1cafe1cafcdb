package tier

import (
	"context"
	"slices"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Holding is what one shared cache or storage tier has for a key.
type Holding struct {
	Store *store.Declaration
	Key   store.Key
	// Build is the number of the build whose output the tier holds, or 0.
	Build int
	// Cell is nil if Err is set, or if a cache has nothing that it could serve.
	Cell *value.Cell
	Err  error

	// Cache marks a shared cache, and Stale an entry of it that is past its TTL.
	Cache, Stale bool
	ReadAt       time.Time // when the cached value was read from storage
}

func (h Holding) isFound() bool { return h.Cell != nil && h.Cell.State == value.Found }

// Inspect reads a key from each of a source's shared caches and storage tiers. It fills no cache. If the build in force has the
// key, the source's own keys are left out.
func (r *Reader) Inspect(ctx context.Context, planned *plan.Source, keyPart string) (holdings []Holding) {
	s := r.sources[planned.Index]
	for _, c := range s.shared {
		h := Holding{Store: c.Store, Key: cacheKey(c.Store, planned, keyPart), Cache: true}
		result := store.ReadAll(ctx, c.store, h.Key)[0]
		if e := s.decode(result.Bytes); e.cell != nil {
			now := clock.Now()
			if fresh, servable := c.ends(e.cell, e.since); now < servable {
				h.Cell = e.cell
				h.Stale = now >= fresh
				h.ReadAt = time.UnixMilli(e.readAt - clock.Lead())
			}
		}
		h.Err = result.Err
		holdings = append(holdings, h)
	}
	for _, tier := range s.storage {
		h := Holding{Store: tier.Store, Key: tier.KeyOf(keyPart), Build: tier.Build}
		h.Cell, h.Err = cellOf(tier.Tier, s.Schema, store.ReadAll(ctx, tier.store, h.Key)[0])
		isShadowed := tier.Build == 0 && slices.ContainsFunc(holdings, func(above Holding) bool { return above.Build != 0 && above.isFound() })
		if !isShadowed {
			holdings = append(holdings, h)
		}
	}
	return holdings
}

// Ask returns what a source's Bloom filter says about a key. The source must have a filter.
func (r *Reader) Ask(planned *plan.Source, keyPart string) bloom.Answer {
	f := r.sources[planned.Index].filter
	return f.Ask(f.addresses, keyPart)
}
