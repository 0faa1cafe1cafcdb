// Package diff asks two rule sets for the same pages, and sums up how they differ.
package diff

import (
	"context"
	"errors"
	"slices"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/request"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Side is one rule set, connected to its stores.
type Side struct {
	plan   *plan.Plan
	reader *tier.Reader
}

// Connect leaves out shared caches, which rules that are only being tried must not fill, and Bloom filters.
func Connect(p *plan.Plan, lease *tier.Lease) (*Side, error) {
	reader, err := tier.NewReader(p.Retiered(func(s *plan.Source) {
		s.Shared = nil
		s.Bloom = nil
	}), lease)
	return &Side{p, reader}, errors.Join(err, lease.Warm())
}

// Wait returns once the side's reads have ended.
func (s *Side) Wait() { s.reader.Wait() }

// Answer is a page, or why there is none.
type Answer struct {
	items    []request.Item
	short    bool
	Degraded *request.Failure // the first thing that the page did without
	// Invalid is why the rules do not take the request, and Refused the failure that they cannot do without.
	Invalid, Refused error
}

func (a Answer) refused() bool { return a.Invalid != nil || a.Refused != nil }

// Ask answers a request, which must have a seed, with no regard to timeouts.
func (s *Side) Ask(ctx context.Context, asked engine.Request) (a Answer) {
	scene, err := s.plan.Scene(asked.Scene)
	if err != nil {
		return Answer{Invalid: err}
	}
	r, err := request.New(s.plan, s.reader, request.Input{Params: asked.Params, Limit: asked.Limit, Seed: *asked.Seed, Now: asked.Now, IgnoreTimeouts: true})
	if err != nil {
		return Answer{Invalid: err}
	}
	defer r.Release()
	a.Invalid = r.Resume(scene, asked.Cursor)
	if a.Invalid != nil {
		return a
	}
	a.Refused = r.Run(ctx, scene)
	if a.Refused != nil {
		return a
	}
	length, limit := r.Len()
	a.items = slices.Collect(r.Items())
	a.short = length < limit
	if degraded := r.Degraded(); len(degraded) > 0 {
		a.Degraded = new(degraded[0])
	}
	return a
}
