package events_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

const sharedRules = `
params: {uid: text}
sources:
  trending: {type: list, key: trending, half_life: forever}
  shown: {type: list, key: "shown_{params.uid}", half_life: forever, bloom: users}
  stats: {type: record, key: "stats_{item.id}", fields: {watches: {type: number, half_life: forever}}}
  session: {type: list, key: "session_{params.uid}", expires: 2s}
  skipped: {type: list, key: "skipped_{params.uid}", half_life: 1d, expires: 2s}
events:
  watch: [add: trending, add: stats.watches, add: shown]
  open: [prepend: session, add: skipped]
scenes:
  home: {timeout: 10s, recall: [trending], merge: sum, fields: {watches: stats.watches, shown: "score(shown, item.id)"}}
  session: {timeout: 10s, recall: [session, skipped]}
`

func TestEveryStore(t *testing.T) {
	redis := func(t *testing.T) string {
		return fmt.Sprintf("{type: redis, servers: %q, timeout: 10s}", testservers.For(t, testservers.Redis).Address)
	}
	memcached := func(t *testing.T) string {
		return fmt.Sprintf("{type: memcached, servers: %q, timeout: 10s}", testservers.For(t, testservers.Memcached).Address)
	}
	alone := func(declare func(*testing.T) string) func(*testing.T) (string, string) {
		return func(t *testing.T) (string, string) { return "main: " + declare(t), "main" }
	}
	for name, declare := range map[string]func(*testing.T) (stores, tiers string){
		"embedded":  alone(func(*testing.T) string { return "{type: embedded}" }),
		"Redis":     alone(redis),
		"memcached": alone(memcached),
		"HBase": alone(func(t *testing.T) string {
			return fmt.Sprintf("{type: hbase, zookeeper: %q, table: %s, timeout: 10s}", testservers.For(t, testservers.HBase).Address, testservers.Table)
		}),
		"a shared cache and two storage tiers": func(t *testing.T) (string, string) {
			return fmt.Sprintf("cache: %s, main: %s", memcached(t), redis(t)), "{store: cache, ttl: 1s, timeout: 10s}, main, embedded"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			stores, tiers := declare(t)
			rules := fmt.Sprintf("stores: {local: {size: 4MiB}, %s}\ndefaults: {tiers: [%s]}\nblooms: {users: {store: main, capacity: 1000}}", stores, tiers)
			rules += sharedRules
			if name == "memcached" { // Its keys cannot be scanned for a Bloom filter.
				rules = strings.ReplaceAll(rules, ", bloom: users", "")
			}
			must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), []byte(rules), 0o600))
			open := func() *engine.Engine { // starts one more node on the same storage
				e, err := engine.Open(engine.Options{Rules: []string{dir}, DataDir: filepath.Join(dir, "data"), Logger: slog.New(slog.DiscardHandler)})
				must(t, err)
				t.Cleanup(func() { must(t, e.Close()) })
				return e
			}
			nodesLoseNoCountAndCountARetryOnce(t, open)
			keysThatNobodyWritesExpire(t, open())
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func page(t *testing.T, e *engine.Engine, scene string) []engine.Item {
	t.Helper()
	p, err := e.Recommend(t.Context(), engine.Request{Scene: scene, Params: map[string]any{"uid": "0"}})
	must(t, err)
	return p.Items
}

func nodesLoseNoCountAndCountARetryOnce(t *testing.T, open func() *engine.Engine) {
	nodes := []*engine.Engine{open(), open(), open()}
	var all sync.WaitGroup
	for n, node := range nodes {
		all.Go(func() {
			for i := range 120 {
				watch := engine.Event{Name: "watch", Params: map[string]any{"uid": i % 2}, Item: "a"}
				if i < 20 { // Every node gets these, as retries.
					watch.ID = fmt.Sprint(i)
				}
				if err := node.Record(t.Context(), watch); err != nil {
					t.Errorf("node %d: %v", n, err)
				}
				time.Sleep(5 * time.Millisecond) // so that the events span a flush
			}
		})
	}
	all.Wait()
	must(t, errors.Join(nodes[0].Close(), nodes[1].Close(), nodes[2].Close()))
	got := page(t, open(), "home")[0]
	if got.Score != 320 || got.Fields["watches"] != 320.0 || got.Fields["shown"] != 160.0 {
		t.Errorf("got %v, want 320 watches, of which 160 by the user", got)
	}
}

func keysThatNobodyWritesExpire(t *testing.T, node *engine.Engine) {
	must(t, node.Record(t.Context(), engine.Event{Name: "open", Params: map[string]any{"uid": "0"}, Item: "a"}))
	if got := page(t, node, "session"); len(got) != 1 {
		t.Fatalf("the page is %v", got)
	}
	testservers.Eventually(t, "the keys expire", func() bool { return len(page(t, node, "session")) == 0 })
}
