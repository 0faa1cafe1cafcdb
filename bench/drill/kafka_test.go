package drill

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/testservers"
)

const inputRules = `
params: {uid: text}
stores: {main: %s}
defaults: {tiers: [main]}
sources:
  history: {type: list, key: "his_{params.uid}"}
  plays: {type: list, key: plays, half_life: forever}
  viewers: {type: list, key: viewers, half_life: forever}
events:
  watch: [{prepend: history}, {add: plays}%s]
scenes:
  history: {recall: [history], limit: 1000, timeout: 1m}
  plays: {recall: [plays], merge: sum, limit: 1000, timeout: 1m, fields: {count: "score(plays, item.id)"}}
  viewers: {recall: [viewers], merge: sum, limit: 1000, timeout: 1m, fields: {count: "score(viewers, item.id)"}}
journal: {}
inputs: {site: {kafka: {brokers: %q, topic: %s}, event: watch}}
`

// firstViews is an action that reads what its event changes.
const firstViews = ", {add: viewers, when: item.id not in history}"

// watchTopic is a topic of watches, in which each user watches v0, v1, v2 and so on.
type watchTopic struct {
	testing.TB
	name   string
	users  int
	client *kgo.Client
	sent   int
}

func newWatchTopic(t testing.TB, broker *testservers.Broker, name string, users int) *watchTopic {
	if err := broker.CreateTopic(name, 6); err != nil {
		t.Fatal(err)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.DefaultProduceTopic(name), kgo.UnknownTopicRetries(-1))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &watchTopic{TB: t, name: name, users: users, client: client}
}

// sendRound has every user watch one more video. It waits for a broker that is down.
func (w *watchTopic) sendRound() {
	var records []*kgo.Record
	for user := range w.users {
		records = append(records, kgo.KeyStringRecord(strconv.Itoa(user), fmt.Sprintf(`{"uid": "%d", "item": "v%d"}`, user, w.sent/w.users)))
	}
	if err := w.client.ProduceSync(w.Context(), records...).FirstErr(); err != nil {
		w.Error(err)
	}
	w.sent += w.users
}

func (w *watchTopic) awaitCommitted() {
	testservers.Eventually(w, "every message is committed", func() bool {
		time.Sleep(40 * time.Millisecond)
		offsets, _ := kadm.NewClient(w.client).FetchOffsets(w.Context(), "recod-"+w.name)
		committed := 0
		for _, partition := range offsets[w.name] {
			committed += int(partition.At)
		}
		return committed == w.sent
	})
}

// inputNode is a site whose daemon can be killed and started again while pages are asked of it.
type inputNode struct {
	*site
	daemon atomic.Pointer[daemon] // nil while the node is down
}

func startInputNode(t testing.TB, rules string) *inputNode {
	n := &inputNode{site: newSite(t)}
	n.save("recod.yaml", rules)
	n.start()
	return n
}

func (n *inputNode) start() {
	d := n.startDaemon()
	<-d.ready
	if d.public == "" {
		<-d.ended
		n.Fatal(&d.log)
	}
	n.daemon.Store(d)
}

func (n *inputNode) stop() {
	d := n.daemon.Swap(nil)
	n.must(d.Process.Signal(syscall.SIGTERM))
	<-d.ended
}

// killWhileStoring kills the node just after it has written to storage, and so most likely half way through a batch.
func (n *inputNode) killWhileStoring() {
	before := n.metric(storeWrites)
	testservers.Eventually(n, "a node writes", func() bool { return n.metric(storeWrites) > before })
	n.daemon.Swap(nil).kill()
}

var (
	storedMessages = regexp.MustCompile(`recod_input_messages_total\{input="site",result="stored"\} (\S+)`)
	cpuSeconds     = regexp.MustCompile(`(?m)^process_cpu_seconds_total (\S+)`)
	storeWrites    = regexp.MustCompile(`recod_store_call_duration_seconds_count\{operation="write".*\} (\S+)`)
)

// metric returns the value that a pattern finds in the node's metrics, or 0.
func (n *inputNode) metric(pattern *regexp.Regexp) float64 {
	text, err := n.fetch("GET", n.daemon.Load().admin, "/metrics", nil)
	n.must(err)
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	count, err := strconv.ParseFloat(match[1], 64)
	n.must(err)
	return count
}

// awaitWork waits until the node has stored some more messages.
func (n *inputNode) awaitWork() {
	before := n.metric(storedMessages)
	testservers.Eventually(n, "a node consumes", func() bool {
		time.Sleep(100 * time.Millisecond)
		return n.metric(storedMessages) > before+500
	})
}

type countedItem struct {
	ID     string
	Fields struct{ Count int }
}

func (n *inputNode) items(target string) []countedItem {
	text, err := n.fetch("GET", n.daemon.Load().public, "/v1/recommend/"+target, nil)
	n.must(err)
	var page struct{ Items []countedItem }
	n.must(json.Unmarshal([]byte(text), &page))
	return page.Items
}

// audit checks that each watch is in its user's history, in order, and is in each counter exactly once.
func (n *inputNode) audit(w *watchTopic, counters ...string) {
	videos := w.sent / w.users
	for _, counter := range counters {
		items := n.items(counter)
		wrong := slices.DeleteFunc(slices.Clone(items), func(item countedItem) bool { return item.Fields.Count == w.users })
		if len(items) != videos || len(wrong) > 0 {
			n.Errorf("%s has %d of %d videos, and these do not have the count %d: %v", counter, len(items), videos, w.users, wrong)
		}
	}
	var want []countedItem
	for video := videos - 1; video >= 0; video-- {
		want = append(want, countedItem{ID: fmt.Sprint("v", video)})
	}
	for user := range w.users {
		if got := n.items(fmt.Sprint("history?uid=", user)); !slices.Equal(got, want) {
			n.Fatalf("after %d videos, user %d has %v", videos, user, got)
		}
	}
}

// auditJournals checks that the nodes' journals, read together, have each watch once.
func auditJournals(w *watchTopic, nodes []*inputNode) {
	var folders []string
	for _, n := range nodes {
		folders = append(folders, journal.Folder(n.path("recod-data")))
	}
	lines := 0
	distinct := map[string]bool{}
	for line, err := range journal.Read(folders...) {
		nodes[0].must(err)
		if line.Event != "" {
			lines++
			distinct[fmt.Sprint(line.Params, line.Items)] = true
		}
	}
	if lines != w.sent || len(distinct) != w.sent {
		w.Errorf("the journals have %d lines about %d of the %d watches", lines, len(distinct), w.sent)
	}
}

// askForPages asks for a page every 5 ms until ctx ends. It returns how long each took. Only a kill may fail one.
func (n *inputNode) askForPages(ctx context.Context) (took []time.Duration) {
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		d := n.daemon.Load()
		if d == nil {
			continue
		}
		began := time.Now()
		text, err := n.fetch("GET", d.public, "/v1/recommend/history?limit=20&uid=1", nil)
		switch {
		case n.daemon.Load() != d:
		case err != nil || strings.Contains(text, `"degraded":["`):
			n.Errorf("a page failed: %v %s", err, text)
			return took
		default:
			took = append(took, time.Since(began))
		}
	}
	return took
}

// BenchmarkKafkaDrill kills nodes and the broker while watches arrive and pages are served.
func BenchmarkKafkaDrill(b *testing.B) {
	const outage = 5 * time.Second
	broker := testservers.For(b, testservers.Kafka)
	redis := testservers.For(b, testservers.Redis)
	topic := newWatchTopic(b, broker, "watches", 200)
	rules := fmt.Sprintf(inputRules, fmt.Sprintf("{type: redis, servers: %q, timeout: 10s}", redis.Address), firstViews, broker.Address, topic.name)
	nodes := []*inputNode{startInputNode(b, rules), startInputNode(b, rules)}

	ctx, stopLoad := context.WithCancel(b.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stopLoad()
	load.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			topic.sendRound()
		}
	})
	took := make([][]time.Duration, len(nodes))
	for i, n := range nodes {
		load.Go(func() { took[i] = n.askForPages(ctx) })
	}

	nodes[0].awaitWork()
	nodes[1].awaitWork()
	nodes[0].killWhileStoring()
	broker.Kill()
	nodes[0].start() // with no broker
	time.Sleep(outage)
	nodes[0].must(broker.Restart())
	nodes[0].awaitWork()
	nodes[1].awaitWork()
	nodes[1].killWhileStoring()
	stopLoad()
	load.Wait()
	topic.awaitCommitted()

	nodes[0].audit(topic, "plays", "viewers")
	nodes[0].stop()
	auditJournals(topic, nodes)
	pages := slices.Sorted(slices.Values(slices.Concat(took...)))
	if slowest := pages[len(pages)-1]; slowest > outage/2 {
		b.Errorf("a page took %v, as if it had waited for the broker", slowest)
	}
	b.ReportMetric(float64(topic.sent), "watches")
	b.ReportMetric(float64(len(pages)), "pages")
	b.ReportMetric(pages[len(pages)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(pages[len(pages)-1].Seconds()*1000, "slowest-ms")
}

// BenchmarkKafkaBacklog times one node from its start until it has committed a backlog of 100,000 watches.
func BenchmarkKafkaBacklog(b *testing.B) {
	broker := testservers.For(b, testservers.Kafka)
	for _, store := range []string{"embedded", "redis"} {
		for _, c := range []struct{ name, actions string }{{"plain", ""}, {"reading", firstViews}} {
			b.Run(store+"/"+c.name, func(b *testing.B) {
				declaration := "{type: embedded}"
				if store == "redis" {
					declaration = fmt.Sprintf("{type: redis, servers: %q, timeout: 10s}", testservers.For(b, testservers.Redis).Address)
				}
				topic := newWatchTopic(b, broker, fmt.Sprint(store, c.name, time.Now().UnixNano()), 5_000)
				for range 20 {
					topic.sendRound()
				}
				began := time.Now()
				n := startInputNode(b, fmt.Sprintf(inputRules, declaration, c.actions, broker.Address, topic.name))
				topic.awaitCommitted()
				b.ReportMetric(float64(topic.sent)/time.Since(began).Seconds(), "events/s")
				b.ReportMetric(n.metric(cpuSeconds)*1e6/float64(topic.sent), "node-cpu-µs/event")
				n.audit(topic, "plays")
				n.stop()
			})
		}
	}
}
