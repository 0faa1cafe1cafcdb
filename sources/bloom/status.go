package bloom

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
)

// Status is the state of a filter in its store.
type Status struct {
	// Unused says why nodes do not use the filter. It is empty if they do.
	Unused string
	// Uncovered lists the sources that the filter says nothing about, because their storage was not scanned.
	Uncovered []*plan.Source
	// Built is when the published rebuild began, and Building is when an unfinished one began. Each is zero if there is
	// none.
	Built, Building time.Time

	// Resized reports whether the rules have changed so that a rebuild would give the filter another size.
	Resized bool

	// Shards counts all shards, Lost those that the store has lost, and Bytes the size of all shards.
	Shards, Lost, Bytes int
	// Fill is the share of bits that are set, in the shards that are not lost.
	Fill float64
	// Members and ErrorRate are estimated from the bits. A lost shard lets every key through.
	Members   int
	ErrorRate float64
}

// Status reads the whole filter, and describes it.
func (f *Filter) Status(ctx context.Context) (Status, error) {
	h, _, err := f.readHeader(ctx)
	if err != nil {
		return Status{}, err
	}
	epoch, err := f.home.Epoch(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("store %s: %w", f.Store.Name, err)
	}
	g := h.Published
	status := Status{Unused: f.whyUnusable(g, epoch)}
	if h.Building != nil {
		status.Building = h.Building.Began
	}
	if g == nil {
		return status, nil
	}
	status.Built = g.Began
	status.Shards = len(g.Changes)
	status.Bytes = len(g.Changes) * int(g.Bits) / 8
	status.Uncovered = slices.DeleteFunc(slices.Clone(f.Sources), func(s *plan.Source) bool { return g.covers(Addresses(s)) })
	next := f.newGeneration("")
	status.Resized = next.Bits != g.Bits || next.Hashes != g.Hashes || len(next.Changes) != len(g.Changes)
	var members float64
	err = f.readShards(ctx, g, g.shards(), func(_ int, s *shard, _ []byte) {
		fill := 1.0
		if s == nil {
			status.Lost++
		} else {
			fill = float64(s.BitSet().Count()) / float64(g.Bits)
			status.Fill += fill
			members -= float64(g.Bits) / float64(g.Hashes) * math.Log(max(1-fill, 1/float64(g.Bits)))
		}
		status.ErrorRate += math.Pow(fill, float64(g.Hashes)) / float64(status.Shards)
	})
	if found := float64(status.Shards - status.Lost); found > 0 {
		status.Fill /= found
		status.Members = int(math.Round(members * float64(status.Shards) / found))
	}
	return status, err
}

// Addresses returns the address of each of a source's storage tiers. A filter answers for the source only if it has
// scanned them all.
func Addresses(s *plan.Source) (addresses []string) {
	for _, tier := range s.Storage {
		if tier.Build == 0 { // A filter that covers a tier also covers the outputs of its builds.
			addresses = append(addresses, tier.Address())
		}
	}
	return addresses
}

func (g *generation) covers(addresses []string) bool {
	return !slices.ContainsFunc(addresses, func(address string) bool { return !slices.Contains(g.Covers, address) })
}
