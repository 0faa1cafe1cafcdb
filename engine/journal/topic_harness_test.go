package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/kafka"
)

const topicKeep = 30 * 24 * time.Hour

// fleet is the topic of one test.
type fleet struct {
	*site    // a machine that has no data directory
	broker   *testservers.Broker
	settings *plan.Journal
	warnings []string
}

func newFleet(t testing.TB, broker *testservers.Broker) *fleet {
	f := &fleet{site: newSite(t), broker: broker, settings: topicAt(broker.Address, randomName())}
	f.dir = filepath.Join(f.dir, "none")
	return f
}

func topicAt(address, name string) *plan.Journal {
	var report spec.Report
	documents, _ := spec.Parse("rules.yaml", fmt.Appendf(nil, "{brokers: %q, topic: %q}", address, name), &report)
	return &plan.Journal{Keep: topicKeep, Kafka: new(kafka.Configure(documents[0]))}
}

// create creates the topic. Unless the settings say otherwise, it retains lines for as long as the journal keeps them.
func (f *fleet) create(partitions int, settings ...string) {
	f.Helper()
	settings = append([]string{fmt.Sprint("retention.ms=", topicKeep.Milliseconds())}, settings...)
	f.must(f.broker.CreateTopic(f.settings.Kafka.Topic, partitions, settings...))
}

func (s *site) openWith(settings *plan.Journal) *Journal {
	return Open(Options{DataDir: s.dir, Params: declared, Settings: settings, Logger: s.logger(), Metrics: s.metrics})
}

func (s *site) logged() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

// waiting returns the files in the outbox.
func (s *site) waiting() []string {
	paths, err := filesUnder(outboxOf(s.dir))
	s.must(err)
	return paths
}

// leave writes a file into the outbox, as a daemon that has gone would have left it.
func (s *site) leave(name, text string) {
	s.must(os.MkdirAll(outboxOf(s.dir), 0o700))
	s.must(os.WriteFile(filepath.Join(outboxOf(s.dir), name), []byte(text), 0o600))
}

// send has a new node send some lines as one file.
func (f *fleet) send(lines ...string) {
	f.Helper()
	node := newSite(f.TB)
	node.leave(newOpenName(time.Now()), strings.Join(lines, ""))
	f.empty(node)
}

// empty runs a journal on a node until the node's outbox is empty.
func (f *fleet) empty(node *site) {
	f.Helper()
	j := node.openWith(f.settings)
	defer j.Close()
	testservers.Eventually(f, "the outbox has only the open file", func() bool { return len(node.waiting()) == 1 })
}

// textsIn returns the text of each line of a source.
func (s *site) textsIn(source Source) (texts []string) {
	s.Helper()
	for line, err := range source.Read(s.Context()) {
		s.must(err)
		texts = append(texts, line.Text())
	}
	return texts
}

func (f *fleet) sourceOn(node *site) Source {
	return SourceOf(f.settings, node.dir, func(warning string) { f.warnings = append(f.warnings, warning) })
}

// itemsOn returns the items of every line that a node reads, as "a b c".
func (f *fleet) itemsOn(node *site) string {
	f.Helper()
	var items []string
	for line, err := range f.sourceOn(node).Read(f.Context()) {
		f.must(err)
		items = append(items, line.Items...)
	}
	return strings.Join(items, " ")
}

func (f *fleet) expect(want string) {
	f.Helper()
	if got := f.itemsOn(f.site); got != want {
		f.Errorf("the topic has %.300q, want %.300q", got, want)
	}
}

// await waits until the topic has been created, and has some items.
func (f *fleet) await(want string) {
	f.Helper()
	testservers.Eventually(f, "the topic has "+want, func() bool {
		_, err := topicOf(f.settings).state(f.Context())
		return err == nil && f.itemsOn(f.site) == want
	})
}

// failure returns the error of a source, which must come before any line.
func (s *site) failure(source Source) string {
	s.Helper()
	for line, err := range source.Read(s.Context()) {
		if line != nil {
			s.Fatalf("the source gives the line %s", line.Text())
		}
		return err.Error()
	}
	return ""
}

func (f *fleet) client(options ...kgo.Opt) *kgo.Client {
	client, err := f.settings.Kafka.Client(nil, options...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

// messages returns the keys and values of a topic that has one partition, as another program would read them.
func (f *fleet) messages() (texts []string) {
	f.Helper()
	name := f.settings.Kafka.Topic
	client := f.client(kgo.ConsumeTopics(name))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(f.Context(), name)
	f.must(err)
	for next := int64(0); next < ends[name][0].Offset; {
		fetches := client.PollFetches(f.Context())
		f.must(fetches.Err())
		for message := range fetches.RecordsAll() {
			texts = append(texts, string(message.Key)+" "+string(message.Value))
			next = message.Offset + 1
		}
	}
	return texts
}

func (f *fleet) hasMessageWith(text string) bool {
	return slices.ContainsFunc(f.messages(), func(message string) bool { return strings.Contains(message, text) })
}

// yesterday is the time from which recent counts.
var yesterday = time.Now().Add(-24 * time.Hour)

// recent returns a line as a journal writes it, some time after yesterday.
func recent(after time.Duration, l *Line) string {
	text := appendLine(nil, l, declared)
	appendTime(text[:len(lineStart)], yesterday.Add(after))
	return string(text)
}
