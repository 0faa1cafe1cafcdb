package kind_test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/sources"
)

// fixed is a read-only database, with a list under "hot" and a record for each of its items.
type fixed struct {
	// before, if set, runs at the start of each Get.
	before      atomic.Pointer[func(context.Context) error]
	opens, gets atomic.Int64
	closes      atomic.Int64
}

var fixedData = map[string]any{
	"hot": []sources.Entry{{ID: "a", Score: 3}, {ID: "b", Score: 2}, {ID: "c", Score: 1}},
	"v_a": map[string]any{"genre": "crime", "year": 1995},
	"v_b": map[string]any{"genre": "family", "year": 2009},
	"v_c": map[string]any{"genre": "crime", "year": 1974},
}

func (f *fixed) Get(ctx context.Context, keys []string) ([]sources.Result, error) {
	f.gets.Add(1)
	if before := f.before.Load(); before != nil {
		if err := (*before)(ctx); err != nil {
			return nil, err
		}
	}
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		if v, ok := fixedData[key]; ok {
			results[i].Found = true
			results[i].Value, results[i].Err = sources.Encode(v)
		} else if key == "damaged" {
			results[i].Err = errors.New("a bad row")
		}
	}
	return results, nil
}

func (f *fixed) beforeGet(do func(context.Context) error) { f.before.Store(&do) }

func (*fixed) Put(context.Context, string, []byte) error { return errors.ErrUnsupported }
func (*fixed) Swap(context.Context, string, []byte, []byte) (bool, error) {
	return false, errors.ErrUnsupported
}
func (*fixed) Delete(context.Context, string) (bool, error) { return false, errors.ErrUnsupported }
func (*fixed) Keys(context.Context, string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { yield("", errors.ErrUnsupported) }
}
func (f *fixed) Close() error { f.closes.Add(1); return nil }

func (f *fixed) kind() kind.Store {
	return kind.Store{
		Name:    "fixed",
		Options: []kind.Option{{Name: "label"}, {Name: "password", Secret: true}, {Name: "key_file", Type: kind.File, Secret: true}},
		Open:    func(kind.Options) (sources.Database, error) { f.opens.Add(1); return f, nil },
	}
}

const baseRules = `
params: {key: {type: text, default: hot}}
stores: {db: {type: fixed, label: one}}
defaults: {tiers: [db]}
sources:
  hot: {type: list, key: "{params.key}"}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, year: number}}
scenes:
  home:
    timeout: 20s
    recall: [hot]
`

type site struct {
	*engine.Engine
	t        *testing.T
	dir      string
	db       fixed
	registry *prometheus.Registry
}

func newSite(t *testing.T) *site {
	return &site{t: t, dir: t.TempDir(), registry: prometheus.NewRegistry()}
}

func (s *site) save(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) tryOpen(rules string, kinds ...kind.Kind) (err error) {
	s.save("site.yaml", rules)
	s.Engine, err = engine.Open(engine.Options{
		Rules: []string{s.dir}, DataDir: s.t.TempDir(), Kinds: append(kinds, s.db.kind()),
		Metrics: s.registry, Logger: slog.New(slog.DiscardHandler),
	})
	if err == nil {
		s.t.Cleanup(func() { s.Close() })
	}
	return err
}

func (s *site) open(rules string, kinds ...kind.Kind) *site {
	s.t.Helper()
	if err := s.tryOpen(rules, kinds...); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *site) reload() {
	s.t.Helper()
	if err := s.Reload(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) page(key string) *engine.Page {
	s.t.Helper()
	page, err := s.Recommend(s.t.Context(), engine.Request{Scene: "home", Params: map[string]any{"key": key}})
	if err != nil {
		s.t.Fatal(err)
	}
	return page
}

// expect compares the ids of the page, followed by what it was degraded by, as in "a b !hot".
func (s *site) expect(want string) {
	s.t.Helper()
	page := s.page("hot")
	var words []string
	for _, item := range page.Items {
		words = append(words, item.ID)
	}
	for _, name := range page.Degraded {
		words = append(words, "!"+name)
	}
	if got := strings.Join(words, " "); got != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

// metric sums a counter or gauge over its series for the store db.
func (s *site) metric(name string) (sum float64) {
	families, err := s.registry.Gather()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name && strings.Contains(m.String(), `"db"`) {
				sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sum
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
