package tier

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/redis/go-redis/v9/logging"
	"go.uber.org/goleak"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

func TestMain(m *testing.M) {
	logging.Disable()
	goleak.VerifyTestMain(m)
}

// site is a memcached, "cloud", and a Redis, "warehouse", with rules over them.
type site struct {
	t                *testing.T
	cloud, warehouse *testservers.Proxied
	rules, dataDir   string
	storageReads     atomic.Int64 // of keys that start with k_
}

func newSite(t *testing.T, rules string) *site {
	t.Parallel()
	s := &site{
		t: t, rules: rules, dataDir: t.TempDir(),
		cloud: testservers.For(t, testservers.Behind(testservers.Memcached)), warehouse: testservers.For(t, testservers.Behind(testservers.Redis)),
	}
	s.warehouse.Tap(func(sent []byte) {
		s.storageReads.Add(int64(bytes.Count(sent, []byte("\r\nget\r\n$3\r\nk_")))) // the tests' keys have three bytes
	})
	return s
}

func (s *site) expectStorageReads(want int64) {
	s.t.Helper()
	if got := s.storageReads.Swap(0); got != want {
		s.t.Errorf("storage had %d reads, want %d", got, want)
	}
}

// node is one process: a daemon, or a command.
type node struct {
	t       *testing.T
	plan    *plan.Plan
	lease   *Lease
	reader  *Reader
	metrics *metrics.Set
}

func (s *site) node() *node {
	s.t.Helper()
	pool := &Pool{Environment: storetest.Environment(s.t)}
	pool.DataDir = s.dataDir
	return s.nodeOf(pool)
}

// reload returns the same process, with the site's present rules in force.
func (s *site) reload(n *node) *node {
	s.t.Helper()
	next := s.nodeOf(n.lease.pool)
	next.reader.Install()
	return next
}

func (s *site) nodeOf(pool *Pool) *node {
	s.t.Helper()
	text := fmt.Sprintf(`params: {id: text}
stores:
  local: {size: 4MiB}
  cloud: {type: memcached, servers: %q, timeout: 1m}
  warehouse: {type: redis, servers: %q, timeout: 1m}
%s`, s.cloud.Address, s.warehouse.Address, s.rules)
	p, _, err := rules.Load([]rules.File{{Path: "rules.yaml", Data: []byte(text)}}, catalog.New())
	must(s.t, err)
	n := &node{t: s.t, plan: p, lease: pool.Lease(), metrics: pool.Metrics}
	n.reader, err = NewReader(p, n.lease)
	must(s.t, errors.Join(err, n.lease.Warm()))
	s.t.Cleanup(func() {
		n.reader.Wait()
		must(s.t, n.lease.Close())
	})
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (n *node) source(name string) *plan.Source {
	s, err := n.plan.Source(name)
	must(n.t, err)
	return s
}

// store returns the store of a source's last tier.
func (n *node) store(source string) store.Store {
	tiers := n.source(source).Storage
	s, err := n.lease.Store(tiers[len(tiers)-1].Store)
	must(n.t, err)
	return s
}

// begin starts a request for some keys, each given as SOURCE/FILLING, and returns a function that
// waits for the next of them to be answered. An answer is the text, the ids, "absent" or "failed".
func (n *node) begin(keys ...string) (next func() string) {
	var reads Reads
	reads.Begin(n.reader, new(value.Arena))
	var answers []string
	answer := func(task int, cell *value.Cell) {
		name, _, _ := strings.Cut(keys[task], "/")
		text := map[value.State]string{value.Absent: "absent", value.Failed: "failed"}[cell.State]
		if cell.State == value.Found {
			text = spell(n.source(name).Schema, cell)
		}
		answers = append(answers, text)
	}
	for task, key := range keys {
		name, keyPart, _ := strings.Cut(key, "/")
		cells := make([]*value.Cell, 1)
		if pending, _ := reads.Start(n.source(name), task, value.Heap.KeysOf([]string{keyPart}, []int32{0}), []int32{0}, cells, nil); pending == 0 {
			answer(task, cells[0])
		}
	}
	reads.Send(8 * time.Minute)
	return func() string {
		for len(answers) == 0 {
			select {
			case <-reads.Wake():
			case <-time.After(2 * time.Minute): // which only keeps a failure from hanging
				return "no answer"
			}
			for _, a := range reads.Arrivals() {
				answer(a.Task, a.Cell)
			}
		}
		defer func() { answers = answers[1:] }()
		return answers[0]
	}
}

// spell gives a value as text. Of a record, it gives the fields that are not blank.
func spell(schema *value.Schema, cell *value.Cell) string {
	if schema.Type != value.RecordType {
		return strings.Trim(fmt.Sprint(cell.Value().Go(schema.Type)), "[]")
	}
	var fields []string
	for i, f := range schema.Fields {
		if !cell.IsBlank(i) {
			fields = append(fields, fmt.Sprint(f.Name, "=", cell.Field(i).Go(f.Type)))
		}
	}
	return strings.Join(fields, " ")
}

func (n *node) read(key string) string { return n.begin(key)() }

// expect reads a key, and waits for the fills and refreshes that follow.
func (n *node) expect(key, want string) {
	n.t.Helper()
	if got := n.read(key); got != want {
		n.t.Errorf("%s is %.100q, want %.100q", key, got, want)
	}
	n.reader.Wait()
}

func (n *node) writer(source string) *Writer {
	w, err := NewWriter(n.plan, n.source(source), n.lease)
	must(n.t, err)
	return w
}

func (n *node) tryLoad(source, csv string) error {
	_, err := importer.Load(n.t.Context(), n.source(source), n.writer(source), importer.Stream("file", strings.NewReader(csv)), importer.Options{})
	return err
}

func (n *node) load(source, csv string) {
	n.t.Helper()
	must(n.t, n.tryLoad(source, csv))
}

func (n *node) expectCount(counters *prometheus.CounterVec, want float64, labels ...string) {
	n.t.Helper()
	if got := testutil.ToFloat64(counters.WithLabelValues(labels...)); got != want {
		n.t.Errorf("the count of %q is %v, want %v", labels, got, want)
	}
}

// stall stops the first piece that a client sends with one of these texts in it, until it is released.
func stall(p *testservers.Proxied, texts ...string) (held <-chan struct{}, release func()) {
	var once atomic.Bool
	arrived, released := make(chan struct{}), make(chan struct{})
	p.Tap(func(sent []byte) {
		for _, text := range texts {
			if bytes.Contains(sent, []byte(text)) && once.CompareAndSwap(false, true) {
				close(arrived)
				<-released
			}
		}
	})
	return arrived, func() { close(released) }
}
