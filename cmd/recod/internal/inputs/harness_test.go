package inputs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources"
)

const siteRules = `
params: {uid: text, seconds: number}
defaults: {tiers: [main]}
sources:
  history: {type: list, key: "his_{params.uid}"}
  plays: {type: list, key: plays, half_life: forever}
  viewers: {type: list, key: viewers, half_life: forever}
events:
  watch: [{prepend: history}, {add: plays}, {add: viewers, when: item.id not in history}]
  forget: [{remove: history}]
  ban: [{remove: plays}]
scenes:
  history: {recall: [history], timeout: 1m}
  plays: {recall: [plays], merge: sum, timeout: 1m, fields: {count: "score(plays, item.id)"}}
  viewers: {recall: [viewers], merge: sum, timeout: 1m, fields: {count: "score(viewers, item.id)"}}
journal: {}
alarms: {every: 100ms}
`

// storage is a store in memory that starts to fail after a number of writes.
type storage struct {
	mu         sync.Mutex
	values     map[string][]byte
	writesLeft int
}

func newStorage() *storage { return &storage{values: map[string][]byte{}, writesLeft: math.MaxInt} }

func (s *storage) Get(_ context.Context, keys []string) (results []sources.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		results = append(results, sources.Result{Value: s.values[key], Found: s.values[key] != nil})
	}
	return results
}

func (s *storage) Swap(_ context.Context, key string, old, value []byte) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writesLeft == 0 {
		return false, errors.New("the store is down")
	}
	s.writesLeft--
	if !bytes.Equal(s.values[key], old) {
		return false, nil
	}
	s.values[key] = bytes.Clone(value)
	return true, nil
}

func (s *storage) failAfter(writes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writesLeft = writes
}

// node is an engine with its own data directory.
type node struct {
	*engine.Engine
	t      *testing.T
	dir    string
	logger *slog.Logger
	mu     sync.Mutex
	log    strings.Builder
}

// openNode opens an engine whose store main is the given storage. If that is nil, the rules must declare the store.
func openNode(t *testing.T, main *storage, rules string) *node {
	t.Helper()
	n := &node{t: t, dir: t.TempDir()}
	n.logger = slog.New(slog.NewTextHandler(n, nil))
	n.save(rules)
	options := engine.Options{Rules: []string{filepath.Join(n.dir, "rules.yaml")}, DataDir: n.dir, Logger: n.logger}
	if main != nil {
		options.Stores = map[string]sources.Store{"main": main}
	}
	var err error
	n.Engine, err = engine.Open(options)
	must(t, err)
	t.Cleanup(func() {
		must(t, n.Close())
		if t.Failed() {
			t.Log(n.logged())
		}
	})
	return n
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func (n *node) awaitLog(text string) {
	n.t.Helper()
	testservers.Eventually(n.t, "the log has "+text, func() bool { return strings.Contains(n.logged(), text) })
}

func (n *node) save(rules string) {
	must(n.t, os.WriteFile(filepath.Join(n.dir, "rules.yaml"), []byte(rules), 0o600))
}

func (n *node) reload(rules string) {
	n.t.Helper()
	n.save(rules)
	must(n.t, n.Reload(n.t.Context()))
}

// run consumes the node's inputs until stop is called, or the test ends.
func (n *node) run() (stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	var running sync.WaitGroup
	running.Go(func() { Run(ctx, n.Engine, n.dir, n.logger) })
	stop = func() {
		cancel()
		running.Wait()
	}
	n.t.Cleanup(stop)
	return stop
}

func (n *node) page(scene, uid string) *engine.Page {
	n.t.Helper()
	page, err := n.Probe(n.t.Context(), engine.Request{Scene: scene, Params: map[string]any{"uid": uid}})
	must(n.t, err)
	return page
}

func (n *node) history(uid string) string { return strings.Join(n.page("history", uid).IDs(), " ") }

// counts spells a counter as "a=2 b=1".
func (n *node) counts(scene string) string {
	var all []string
	for _, item := range n.page(scene, "").Items {
		all = append(all, fmt.Sprint(item.ID, "=", item.Fields["count"]))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (n *node) expect(what, got, want string) {
	n.t.Helper()
	if got != want {
		n.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (n *node) input() metrics.Input { return n.Metrics().Snapshot().Inputs["site"] }

func (n *node) await(stored, setAside float64) {
	n.t.Helper()
	testservers.Eventually(n.t, fmt.Sprint(stored, " messages are stored, and ", setAside, " set aside"), func() bool {
		in := n.input()
		return in.Stored >= stored && in.SetAside >= setAside
	})
}

// reasons returns the reasons of the messages that are set aside, by the messages' names.
func (n *node) reasons() map[string]string {
	folder := setaside.Open(n.dir, "site")
	reasons := map[string]string{}
	for _, file := range folder.Files() {
		if m, err := folder.Read(file); err == nil {
			reasons[m.Name] = m.Reason
		}
	}
	return reasons
}

func (n *node) setAsideNames() string {
	return strings.Join(slices.Sorted(maps.Keys(n.reasons())), " ")
}

func journalled(nodes ...*node) (lines []journal.Line) {
	var folders []string
	for _, n := range nodes {
		folders = append(folders, journal.Folder(n.dir))
	}
	for line, err := range journal.Read(folders...) {
		must(nodes[0].t, err)
		lines = append(lines, *line)
	}
	return lines
}

// topic is the topic "watches" of a broker.
type topic struct {
	t       *testing.T
	address string
	client  *kgo.Client
}

func fakeTopic(t *testing.T, partitions int32) *topic {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "watches"))
	t.Cleanup(cluster.Close)
	return topicAt(t, cluster.ListenAddrs()[0])
}

func topicAt(t *testing.T, address string, more ...kgo.Opt) *topic {
	client, err := kgo.NewClient(append(more, kgo.SeedBrokers(address), kgo.DefaultProduceTopic("watches"))...)
	must(t, err)
	t.Cleanup(client.Close)
	return &topic{t, address, client}
}

// namedEvents are the options of an input whose messages may name their events.
const namedEvents = "members: {event: event}, optional: [event]"

// rules returns the site's rules, with an input of the topic.
func (k *topic) rules(kafkaOptions, inputOptions string) string {
	return siteRules + fmt.Sprintf("inputs: {site: {kafka: {brokers: %q, topic: watches, %s}, event: watch, %s}}\n", k.address, kafkaOptions, inputOptions)
}

func (k *topic) send(bodies ...string) {
	k.t.Helper()
	var records []*kgo.Record
	for _, body := range bodies {
		records = append(records, kgo.StringRecord(body))
	}
	k.produce(records...)
}

func (k *topic) produce(records ...*kgo.Record) {
	k.t.Helper()
	must(k.t, k.client.ProduceSync(k.t.Context(), records...).FirstErr())
}

func (k *topic) admin() *kadm.Client { return kadm.NewClient(k.client) }

// committed returns the sum of the input's committed offsets.
func (k *topic) committed() (sum int64) {
	offsets, _ := k.admin().FetchOffsets(k.t.Context(), "recod-watches") // A new group has none.
	offsets.Each(func(o kadm.OffsetResponse) { sum += o.At })
	return sum
}

func (k *topic) awaitCommitted(sum int64) {
	k.t.Helper()
	testservers.Eventually(k.t, fmt.Sprint(sum, " messages are committed"), func() bool { return k.committed() == sum })
}

func watch(uid, item string) string { return fmt.Sprintf(`{"uid": %q, "item": %q}`, uid, item) }
