package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/rules/plan"
)

// Remains says what a topic still holds of some erased users. recod no longer reads those lines, but other programs can.
type Remains struct {
	Lines int
	// Until is about when Kafka will have deleted the last of the lines. It is zero if the topic's settings promise no time.
	Until time.Time
	// ByCompaction is set if Until is the time of the topic's compaction, and not of its retention.
	ByCompaction bool
}

// EraseFromTopic keeps every reader of a journal's topic from using the lines that some users have had so far, even those that
// a node has not yet sent. users has their ids, by param. hashes picks further lines, and its Params narrow both choices.
//
// Kafka cannot delete one message on request. If the topic is compacted, EraseFromTopic has the next compaction delete the lines.
// It is safe to call again.
func EraseFromTopic(ctx context.Context, settings *plan.Journal, declared []*plan.Param, users map[string][]string, hashes Hashes) (Remains, error) {
	t := topicOf(settings)
	p, err := t.connect(ctx)
	if err != nil {
		return Remains{}, t.explain(err)
	}
	defer p.close()
	markers, err := newMarkers(declared, users, hashes, p.maxValue())
	if err != nil {
		return Remains{}, err
	}
	e := &topicErasure{producer: p, markers: markers, until: time.Now(), lines: map[lineID]struct{}{}}
	if err := e.run(ctx); err != nil {
		return Remains{}, t.explain(err)
	}
	return e.remains(), nil
}

// topicErasure is one call of EraseFromTopic.
type topicErasure struct {
	*producer
	markers []*marker
	until   time.Time

	lines      map[lineID]struct{} // the users' lines in the topic
	lastSent   time.Time           // the latest timestamp of their messages
	tombstones []*kgo.Record
}

func (e *topicErasure) run(ctx context.Context) error {
	// The markers come first, because the search is slow and may be interrupted.
	if err := e.mark(ctx); err != nil {
		return err
	}
	marked := e.until
	if err := e.search(ctx); err != nil {
		return err
	}
	for some := range slices.Chunk(e.tombstones, 10_000) {
		if err := e.produce(ctx, some); err != nil {
			return err
		}
	}
	// Compaction removes tombstones too. A partition must not end in a gap, or a reader would wait for its last offset.
	if e.tombstones != nil || e.until.After(marked) {
		return e.mark(ctx)
	}
	return nil
}

// mark writes the markers to every partition. Retention deletes a partition from its start, so they outlast its earlier lines.
func (e *topicErasure) mark(ctx context.Context) error {
	var messages []*kgo.Record
	for _, m := range e.markers {
		m.Until = e.until.UTC()
		text, err := json.Marshal(m)
		if err != nil {
			return err
		}
		key := []byte(erasurePrefix + randomName())
		for partition := range int32(e.state.partitions) {
			messages = append(messages, &kgo.Record{Partition: partition, Key: key, Value: text})
		}
	}
	return e.produce(ctx, messages)
}

// search finds the users' lines in the topic.
func (e *topicErasure) search(ctx context.Context) error {
	var users erasures
	for _, m := range e.markers {
		users.add(m)
	}
	var parser parser
	var skimmer skimmer
	all := scan{onErasure: func([]byte) error { return nil }}
	all.onLine = func(sent *sentLine, last *kgo.Record) error {
		line, err := parser.parse(string(skimmer.skim(sent.text)))
		if errors.Is(err, errNewer) {
			return err
		}
		if err == nil && users.any(line, func(*marker) bool { return true }) {
			e.add(line, sent, last)
		}
		return nil
	}
	return all.run(ctx, e.topic)
}

func (e *topicErasure) add(line *Line, sent *sentLine, last *kgo.Record) {
	e.lines[sent.id] = struct{}{}
	if line.Logged.After(e.until) { // Its node's clock is ahead of this one.
		e.until = line.Logged
	}
	if last.Timestamp.After(e.lastSent) {
		e.lastSent = last.Timestamp
	}
	if e.state.isCompacted {
		for _, key := range sent.keys {
			e.tombstones = append(e.tombstones, &kgo.Record{Partition: last.Partition, Key: bytes.Clone(key)})
		}
	}
}

func (e *topicErasure) remains() Remains {
	r := Remains{Lines: len(e.lines)}
	if r.Lines == 0 {
		return r
	}
	if e.state.retention != forever && e.state.segment != forever {
		r.Until = e.lastSent.Add(e.state.segment).Add(e.state.retention)
	}
	if e.state.isCompacted && e.state.compactionLag != forever {
		compacted := time.Now().Add(e.state.compactionLag)
		if r.Until.IsZero() || compacted.Before(r.Until) {
			r.Until = compacted
			r.ByCompaction = true
		}
	}
	return r
}
