package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/sources"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// store is slow storage that notes every batch. Tests that give it a delay run in a synctest
// bubble, where time is exact and costs nothing.
type store struct {
	mu        sync.Mutex
	data      map[string][]byte
	delay     time.Duration
	swapDelay time.Duration
	swapLoses bool     // its answer, although the swap is applied
	deaf      bool     // to its context
	failing   []string // prefixes of keys
	batches   []string
}

func (s *store) Get(ctx context.Context, keys []string) []sources.Result {
	s.mu.Lock()
	s.batches = append(s.batches, strings.Join(slices.Sorted(slices.Values(keys)), " "))
	results, delay := make([]sources.Result, len(keys)), s.delay
	if s.deaf {
		ctx = context.WithoutCancel(ctx)
	}
	for i, key := range keys {
		results[i].Value, results[i].Found = s.data[key]
		if slices.ContainsFunc(s.failing, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			results[i] = sources.Result{Err: errors.New("the disk is on fire")}
		}
	}
	s.mu.Unlock()
	// The race detector can crash when goroutines of a bubble run timers that are already due.
	if delay == 0 {
		return results
	}
	select {
	case <-time.After(delay):
		return results
	case <-ctx.Done():
		return slices.Repeat([]sources.Result{{Err: ctx.Err()}}, len(keys))
	}
}

func (*store) Close() error { return errors.New("the engine must not close a supplied store") }

func (s *store) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *store) keysAsked() (keys int) {
	s.change(func() { keys = len(strings.Fields(strings.Join(s.batches, " "))) })
	return keys
}

// expect checks the batches since it was last called.
func (s *store) expect(t *testing.T, want ...string) {
	t.Helper()
	s.change(func() {
		if !slices.Equal(s.batches, want) {
			t.Errorf("the store was asked for %q, want %q", s.batches, want)
		}
		s.batches = nil
	})
}

func encode(t value.Type, v value.Value) []byte {
	return native.Append(nil, value.NewSchema(t, nil), value.Heap.NewCell(v))
}

func text(s string) []byte { return encode(value.TextType, value.Value{Text: s}) }

func flag() []byte { return encode(value.FlagType, value.OfFlag(true)) }

// list encodes "a b:3 c". An id with no score has 1.
func list(entries string) []byte {
	var parsed []value.Entry
	for entry := range strings.FieldsSeq(entries) {
		id, score, _ := strings.Cut(entry, ":")
		x, err := strconv.ParseFloat(score, 64)
		if err != nil {
			x = 1
		}
		parsed = append(parsed, value.NewEntry(id, x))
	}
	return encode(value.ListType, value.Value{Ref: value.Heap.ListOf(parsed)})
}

// record encodes names and values: text, numbers, flags, []string for lists and []float64 for vectors.
func record(members ...any) []byte {
	var fields []value.Field
	var values []value.Value
	for pair := range slices.Chunk(members, 2) {
		f, v := value.Field{Name: pair[0].(string), Type: value.NumberType}, value.Value{}
		switch x := pair[1].(type) {
		case string:
			f.Type, v.Text = value.TextType, x
		case bool:
			f.Type, v = value.FlagType, value.OfFlag(x)
		case []string:
			f.Type, v.Ref = value.ListType, value.Heap.Unscored(x)
		case []float64:
			f.Type, v.Ref = value.VectorType, x
		default:
			v.Num = x.(float64)
		}
		fields, values = append(fields, f), append(values, v)
	}
	return native.Append(nil, value.NewSchema(value.RecordType, fields), value.Heap.NewCell(values...))
}

// site is an engine over two stores with the same data: main, which is the default, and other.
type site struct {
	*engine.Engine
	t           testing.TB
	path, data  string
	main, other *store
	registry    *prometheus.Registry
}

const preamble = `
stores: {local: {size: 4MiB}}
defaults: {tiers: [{store: local, ttl: 1m}, main]}
`

func open(t testing.TB, rules string, data map[string][]byte) *site {
	t.Helper()
	return openWithMemory(t, rules, data, 0)
}

func openWithMemory(t testing.TB, rules string, data map[string][]byte, requestMemory int64) *site {
	t.Helper()
	s := &site{
		t: t, path: filepath.Join(t.TempDir(), "site.yaml"), data: t.TempDir(),
		main: &store{data: data}, other: &store{data: data}, registry: prometheus.NewRegistry(),
	}
	s.save(rules)
	var err error
	s.Engine, err = engine.Open(engine.Options{
		Rules: []string{s.path}, DataDir: s.data, Logger: slog.New(slog.DiscardHandler), Metrics: s.registry,
		Stores: map[string]sources.Store{"main": s.main, "other": s.other}, RequestMemory: requestMemory,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *site) save(rules string) {
	if !strings.Contains(rules, "stores:") {
		rules = preamble + rules
	}
	if err := os.WriteFile(s.path, []byte(rules), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// ask asks for the scene "home" with name=value params, and gives the page as "a b c" or, if it is
// degraded, "a b c | names". An error is "error: ...".
func (s *site) ask(params ...string) string {
	page, err := s.page(params...)
	if err != nil {
		return "error: " + err.Error()
	}
	return spell(page)
}

func spell(page *engine.Page) string {
	var words []string
	for _, item := range page.Items {
		words = append(words, item.ID)
	}
	if page.Degraded != nil {
		words = append(append(words, "|"), page.Degraded...)
	}
	return strings.Join(words, " ")
}

func (s *site) page(params ...string) (*engine.Page, error) {
	request := engine.Request{Scene: "home", Params: map[string]any{}, Seed: new(uint64(1))}
	for _, param := range params {
		name, given, _ := strings.Cut(param, "=")
		request.Params[name] = given
	}
	return s.Recommend(context.Background(), request)
}

func (s *site) expect(want string, params ...string) {
	s.t.Helper()
	if got := s.ask(params...); got != want {
		s.t.Errorf("with %v the page is %q, want %q", params, got, want)
	}
}

// expectAfter is expect for a request that must take exactly this long.
func (s *site) expectAfter(took time.Duration, want string, params ...string) {
	s.t.Helper()
	start := time.Now()
	s.expect(want, params...)
	if got := time.Since(start).Round(time.Microsecond); got != took {
		s.t.Errorf("with %v the request took %v, want %v", params, got, took)
	}
}

// metric returns the value of the counter or gauge whose label values are these, in the order of their names.
func (s *site) metric(name string, labels ...string) float64 {
	families, err := s.registry.Gather()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var values []string
			for _, label := range m.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && slices.Equal(values, labels) {
				return m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
	}
	s.t.Fatalf("there is no metric %s%q", name, labels)
	return 0
}

func numbered(prefix string, n int) string {
	var ids strings.Builder
	for i := range n {
		fmt.Fprintf(&ids, "%s%d ", prefix, i)
	}
	return ids.String()
}
