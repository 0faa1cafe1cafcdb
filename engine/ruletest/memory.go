package ruletest

import (
	"context"
	"slices"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// inMemory returns p with every source's tiers replaced by the test's data, or by a store that fails,
// and the pool that has those two.
func inMemory(p *plan.Plan, t *plan.Test) (*plan.Plan, *tier.Pool) {
	working := &store.Declaration{Name: "the test's data"}
	broken := &store.Declaration{Name: "the test's failing store"}
	replaced := p.Retiered(func(s *plan.Source) {
		s.Cache = nil
		s.Shared = nil
		s.Bloom = nil
		s.Storage = []*plan.Tier{{Store: working, Key: s.Key}}
		if slices.Contains(t.Failing, p.Sources[s.Index]) {
			s.Storage[0].Store = broken
		}
	})
	return replaced, &tier.Pool{
		Environment: store.Environment{Metrics: metrics.New()},
		Supplied: map[string]sources.Store{
			working.Name: &memory{data: t.Data},
			broken.Name:  &memory{err: errListed},
		},
	}
}

type memory struct {
	data map[string][]byte
	err  error
}

func (m *memory) Get(_ context.Context, keys []string) []sources.Result {
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		data, found := m.data[key]
		results[i] = sources.Result{Value: data, Found: found, Err: m.err}
	}
	return results
}
