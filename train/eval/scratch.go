package eval

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// onScratch returns a copy of p with a scratch store in front of each store. The copy has no Bloom filters, no events and
// no shared caches, since filling a shared cache is a write.
func onScratch(p *plan.Plan) *plan.Plan {
	stores := map[*store.Declaration]*store.Declaration{}
	configs := map[*store.Declaration]*scratchConfig{}
	return p.WithTiers(func(s *plan.Source) {
		storage := s.Storage
		s.SharedCaches = nil
		s.Bloom = nil
		s.Storage = nil
		for _, t := range storage {
			if stores[t.Store] == nil {
				stores[t.Store] = new(*t.Store)
				configs[t.Store] = &scratchConfig{Config: t.Store.Config}
				stores[t.Store].Config = &store.Config{Identity: "scratch before " + t.Store.Config.Identity, Open: configs[t.Store].Open}
				stores[t.Store].Transactions = false // a scratch store has no PutAll
			}
			tier := *t
			tier.Store = stores[t.Store]
			if config := configs[t.Store]; s.Recipe != nil {
				config.built = append(config.built, &tier)
			}
			s.Storage = append(s.Storage, &tier)
		}
	})
}

// scratchConfig opens a scratch store in front of the store that Config describes.
type scratchConfig struct {
	*store.Config
	built []*plan.Tier
}

func (c *scratchConfig) Open(env store.Environment) (store.Store, error) {
	s := &scratch{built: c.built, values: map[store.Key]store.Value{}}
	env.IfMissing = store.CreateOnWrite // the log may be all that the rules need, and eval writes nothing
	s.open = sync.OnceValues(func() (store.Store, error) {
		opened, err := c.Config.Open(env)
		if err != nil {
			return nil, err
		}
		s.opened = opened
		return s.opened, nil
	})
	return s, nil
}

// scratch is a store that holds in memory every key that a build could write. That hides the real keys, which may have
// been built from the held-out watches. It reads all other keys from the real store, which it opens on first use. It has
// no lock, because all its writes come before its reads.
type scratch struct {
	store.Defaults
	built  []*plan.Tier
	values map[store.Key]store.Value

	open   func() (store.Store, error) // opens the real store, once
	opened store.Store                 // nil until then
}

// holds reports whether a build could write a key.
func (s *scratch) holds(key store.Key) bool {
	return slices.ContainsFunc(s.built, func(t *plan.Tier) bool { return t.Column == key.Column && t.Key.CanProduce(key.Name) })
}

func (s *scratch) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	answers := make([]store.Answer, len(keys))
	var others []store.Key
	var positions []int
	for i, key := range keys {
		answers[i].At = i
		if s.holds(key) {
			answers[i].Value, answers[i].Found = s.values[key]
		} else {
			others = append(others, key)
			positions = append(positions, i)
		}
	}
	for i, result := range s.readReal(ctx, others) {
		answers[positions[i]].Result = result
	}
	deliver(answers)
}

func (s *scratch) readReal(ctx context.Context, keys []store.Key) []store.Result {
	if keys == nil {
		return nil
	}
	from, err := s.open()
	if err != nil {
		return slices.Repeat([]store.Result{{Err: err}}, len(keys))
	}
	return store.ReadAll(ctx, from, keys...)
}

func (s *scratch) Write(_ context.Context, writes []store.Write) []store.Outcome {
	outcomes := make([]store.Outcome, len(writes))
	for i, w := range writes {
		if w.Op == store.Put && s.holds(w.Key) {
			s.values[w.Key] = w.Value
			outcomes[i].Done = true
		} else {
			outcomes[i].Err = errors.New("a scratch store accepts only writes from a build")
		}
	}
	return outcomes
}

func (s *scratch) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	from, err := s.open()
	if err != nil {
		return store.FailedScan(err)
	}
	return from.Scan(ctx, prefix)
}

func (s *scratch) Close() error {
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}
