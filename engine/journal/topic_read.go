package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// topicSource reads a journal from its topic. A partition is not in the order of time, because nodes share it, and send lines
// late after an outage. So the source fetches and sorts all the lines before it yields the first.
type topicSource struct {
	topic   topic
	dataDir string // which need not exist
	warn    func(string)
}

func (s *topicSource) Read(ctx context.Context) iter.Seq2[*Line, error] { return s.read(ctx, false) }

func (s *topicSource) Skim(ctx context.Context) iter.Seq2[*Line, error] { return s.read(ctx, true) }

func (s *topicSource) String() string { return s.topic.String() }

func (s *topicSource) read(ctx context.Context, skims bool) iter.Seq2[*Line, error] {
	return func(yield func(*Line, error) bool) {
		r := &topicReading{topicSource: s, skims: skims, oldest: time.Now().Add(-s.topic.keep).UnixMicro()}
		r.lines = newSorter(s.temporaryFolder())
		defer r.lines.close()
		err := r.fetch(ctx)
		if err == nil {
			err = r.yieldAll(func(l *Line) bool { return yield(l, nil) })
		}
		if err != nil {
			yield(nil, s.topic.explain(err))
		}
	}
}

// temporaryFolder prefers the data directory, since a container may have no other folder on a disk.
func (s *topicSource) temporaryFolder() string {
	if _, err := os.Stat(s.dataDir); err == nil {
		return s.dataDir
	}
	return os.TempDir()
}

// topicReading is one pass through a topicSource.
type topicReading struct {
	*topicSource
	skims bool
	// oldest is the earliest logged time that keep allows. Kafka may hold a line for longer than the marker that erases it.
	oldest int64

	lines    *sorter
	erasures erasures
	foreign  int
	skimmer  skimmer
}

// fetch gathers the topic's lines, and those that the data directory has not yet sent.
func (r *topicReading) fetch(ctx context.Context) error {
	state, err := r.topic.state(ctx)
	if errors.Is(err, errNoTopic) {
		return fmt.Errorf("%w: a daemon creates it, if its rules name it", err)
	}
	if err != nil {
		return err
	}
	if err := r.topic.checkRetention(state); err != nil {
		r.warn(r.topic.explain(err).Error())
	}
	// The files come first. One that is gone by now is within the offsets that the scan reads.
	paths, err := unsentFiles(r.dataDir, r.topic, state)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := r.addFile(ctx, path); err != nil {
			return err
		}
	}
	all := scan{onErasure: r.erasures.addEncoded, onLine: func(line *sentLine, _ *kgo.Record) error { return r.add(line.id, line.text) }}
	err = all.run(ctx, r.topic)
	r.foreign = all.foreign
	return err
}

func (r *topicReading) addFile(ctx context.Context, path string) error {
	file := &lineReader{path: path}
	defer file.close()
	var ids identifier
	for ctx.Err() == nil {
		if err := file.advance(); err != nil || file.line == nil {
			return err
		}
		if err := r.add(ids.idOf(file.line), []byte(file.line.text)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *topicReading) add(id lineID, text []byte) error {
	if id.logged < r.oldest {
		return nil
	}
	if r.skims {
		text = r.skimmer.skim(text)
	}
	return r.lines.add(id, text)
}

func (r *topicReading) yieldAll(yield func(*Line) bool) error {
	var parser parser
	var repeats repeats
	for text, err := range r.lines.sorted() {
		if err != nil {
			return err
		}
		line, err := parser.parseKeepingText(string(text))
		switch {
		case errors.Is(err, errNewer):
			return err
		case err != nil: // A sender sends only lines that it has parsed.
			r.foreign++
		case r.erasures.erases(line), repeats.isRepeat(line):
		case !yield(line):
			return nil
		}
	}
	if r.foreign > 0 {
		r.warn(fmt.Sprintf("%s has messages that recod did not write, and %d were skipped", r.topic, r.foreign))
	}
	return nil
}
