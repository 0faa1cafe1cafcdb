package ruletest

import (
	"context"
	"errors"
	"slices"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/sources"
)

// inMemory returns p with every source's tiers replaced by the test's data, or by a store that fails.
func inMemory(p *plan.Plan, t *plan.Test) *plan.Plan {
	working := &plan.Store{Name: "the test's data", Config: &memory{data: t.Data}}
	broken := &plan.Store{Name: "the test's data", Config: &memory{err: errors.New("the test lists it as failing")}}
	replaced := *p
	replaced.Sources = nil
	for _, original := range p.Sources {
		s := *original
		if s.Cache, s.Storage = nil, []*plan.Store{working}; slices.Contains(t.Failing, original) {
			s.Storage[0] = broken
		}
		replaced.Sources = append(replaced.Sources, &s)
	}
	return &replaced
}

func openMemory(s *plan.Store) (plan.OpenStore, error) { return s.Config.Open("") }

// memory is a store, and its own config.
type memory struct {
	data map[string][]byte
	err  error
}

func (*memory) Identity() string { return "" }

func (m *memory) Open(string) (plan.OpenStore, error) { return m, nil }

func (m *memory) Get(_ context.Context, keys []string) []sources.Result {
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		data, found := m.data[key]
		results[i] = sources.Result{Value: data, Found: found, Err: m.err}
	}
	return results
}

func (*memory) Close() error { return nil }
