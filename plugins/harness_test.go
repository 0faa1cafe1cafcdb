package plugins

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

// shared holds what the tests build and compile, which takes seconds for a plugin in Go.
var shared string

func TestMain(m *testing.M) {
	var err error
	shared, err = os.MkdirTemp("", "plugins")
	if err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(shared)
		os.Exit(status)
	}))
}

// puppet returns the declaration of plugins/plugintest/puppet for a runtime, without its braces.
func puppet(t testing.TB, runtime string) string {
	build, form := plugintest.Program, "command: [%q]"
	if runtime == "wasm" {
		build, form = plugintest.WASM, "wasm: %q, instances: 2"
	}
	file := filepath.Join(shared, "puppet."+runtime)
	if _, err := os.Stat(file); err != nil {
		must(t, os.Rename(build(t, "plugins/plugintest/puppet"), file))
	}
	return fmt.Sprintf(form, file)
}

func inBothRuntimes(t *testing.T, test func(t *testing.T, puppet string)) {
	for _, runtime := range []string{"wasm", "process"} {
		t.Run(runtime, func(t *testing.T) { test(t, puppet(t, runtime)) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type guest = plugintest.Guest

var asm, num = plugintest.Code, plugintest.Const

// site is an engine whose scenes rank the ids a, b and c, in a directory of its own.
type site struct {
	*engine.Engine
	t        testing.TB
	dir      string
	data     string
	registry *prometheus.Registry

	mu  sync.Mutex
	log strings.Builder
}

func newSite(t testing.TB) *site {
	return &site{t: t, dir: t.TempDir(), data: shared, registry: prometheus.NewRegistry()}
}

// rulesOf returns rules with the plugin p, and with these options in the scene home. The scene plain has no steps.
func rulesOf(plugin, home string) string {
	return fmt.Sprintf(`
params: {ids: {type: list, default: [a, b, c]}, do: text, x: number}
stores: {local: {size: 4MiB}}
plugins: {p: {%s}}
scenes:
  plain: {recall: [params.ids]}
  home: {timeout: 1m, merge: sum, recall: [params.ids], %s}
`, plugin, home)
}

const (
	justP     = "steps: [plugin: p]"
	asItsTold = "steps: [plugin: {name: p, inputs: {do: params.do}}], fields: {said: item.said}"
)

// save replaces a file as a deploy should: a new one, renamed over the old.
func (s *site) save(name string, data []byte) {
	draft := filepath.Join(s.dir, ".draft")
	must(s.t, os.WriteFile(draft, data, 0o700))
	must(s.t, os.Rename(draft, filepath.Join(s.dir, name)))
}

func (s *site) tryOpen(plugin, home string) (err error) {
	s.save("rules.yaml", []byte(rulesOf(plugin, home)))
	s.Engine, err = engine.Open(engine.Options{
		Rules: []string{s.dir}, DataDir: s.data, Metrics: s.registry, Logger: slog.New(slog.NewTextHandler(s, nil)),
	})
	if err == nil {
		s.t.Cleanup(func() { must(s.t, s.Close()) })
	}
	return err
}

func (s *site) open(plugin, home string) *site {
	s.t.Helper()
	must(s.t, s.tryOpen(plugin, home))
	return s
}

// with saves a guest as p.wasm.
func (s *site) with(g guest) *site {
	s.save("p.wasm", g.Bytes())
	return s
}

func (s *site) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(b)
}

func (s *site) logged(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), text)
}

func (s *site) awaitLog(text string) {
	s.t.Helper()
	testservers.Eventually(s.t, "the log has "+text, func() bool { return s.logged(text) > 0 })
}

func (s *site) expectLog(text string) {
	s.t.Helper()
	if s.logged(text) == 0 {
		s.t.Errorf("the log does not have %q:\n%.3000s", text, s.log.String())
	}
}

func (s *site) page(scene, do string) (*engine.Page, error) {
	return s.Recommend(context.Background(), engine.Request{
		Scene: scene, Params: map[string]any{"do": do}, Seed: new(uint64(42)), Now: time.Date(2031, 5, 6, 0, 0, 0, 0, time.UTC),
	})
}

// ask gives the page of home as "a b c", with " | names" if it is degraded; or "error: ...".
func (s *site) ask(do string) string {
	page, err := s.page("home", do)
	if err != nil {
		return "error: " + err.Error()
	}
	var words []string
	for _, item := range page.Items {
		words = append(words, item.ID)
	}
	if page.Degraded != nil {
		words = append(append(words, "|"), page.Degraded...)
	}
	return strings.Join(words, " ")
}

func (s *site) expect(do, want string) {
	s.t.Helper()
	if got := s.ask(do); got != want {
		s.t.Errorf("after %q the page is %q, want %q", do, got, want)
	}
}

func (s *site) await(do, want string) {
	s.t.Helper()
	testservers.Eventually(s.t, "the page is "+want, func() bool { return s.ask(do) == want })
}

// said returns what the puppet says.
func (s *site) said(do string) string {
	s.t.Helper()
	page, err := s.page("home", do)
	must(s.t, err)
	return page.Items[0].Fields["said"].(string)
}

// metric returns the sum of the counters or gauges of a name that have this value for a label.
func (s *site) metric(name, label string) (sum float64) {
	families, err := s.registry.Gather()
	must(s.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			for _, l := range m.GetLabel() {
				if family.GetName() == "recod_plugin_"+name && l.GetValue() == label {
					sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
				}
			}
		}
	}
	return sum
}

// meanwhile calls f over and over, until the function that it returns is called.
func meanwhile(f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			f()
		}
	})
	return func() { cancel(); running.Wait() }
}

// busyCollector keeps stopping the world, which never starts again if a guest cannot be preempted.
func busyCollector(t testing.TB) {
	t.Cleanup(meanwhile(func() { runtime.GC(); time.Sleep(time.Millisecond) }))
}
