package ruletest

import (
	"context"
	"slices"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// connectToData returns a runner that reads every source from the test's data, with no caches.
// The sources that the test lists as failing are read from a store that fails.
func connectToData(p *plan.Plan, t *plan.Test) (*runner.Runner, error) {
	working := &store.Declaration{Name: "the test's data"}
	broken := &store.Declaration{Name: "the test's failing store"}
	pool := &tier.Pool{
		Environment: store.Environment{Metrics: metrics.New()},
		Supplied: map[string]sources.Store{
			working.Name: &memory{data: t.Data},
			broken.Name:  &memory{err: errListed},
		},
	}
	fromTestData := func(s *plan.Source) {
		s.Storage = []*plan.Tier{{Store: working, Key: s.Key}}
		if slices.Contains(t.Failing, p.Sources[s.Index]) {
			s.Storage[0].Store = broken
		}
	}
	return runner.Connect(p, pool.Lease(), runner.WithoutLocalCache, runner.WithoutSharedCaches, runner.WithoutBloom, fromTestData)
}

// memory is a store of a test's data. If err is set, every read fails.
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
