package journal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/clock"
)

// scan is one reading of a topic, up to the offsets at which its partitions ended when the scan began.
type scan struct {
	// onLine is given each line, with its last message. A line that was sent twice comes twice.
	onLine func(line *sentLine, last *kgo.Record) error
	// onErasure is given the value of each erasure's marker.
	onErasure func(value []byte) error

	foreign int // the number of messages that recod did not write
}

// run reads one partition after another. If it returns nil, it has read every message.
func (s *scan) run(ctx context.Context, t topic) error {
	starts, ends, err := t.offsets(ctx)
	if err != nil {
		return err
	}
	for _, partition := range slices.Sorted(maps.Keys(ends[t.Topic])) {
		end := ends[t.Topic][partition].Offset
		if starts[t.Topic][partition].Offset >= end {
			continue
		}
		if err := s.readPartition(ctx, t, partition, end); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return nil
}

// offsets returns where each partition starts and ends. It waits for a partition that is between leaders, as in a rolling restart.
func (t topic) offsets(ctx context.Context) (starts, ends kadm.ListedOffsets, _ error) {
	err := t.administer(ctx, func(ctx context.Context, admin *kadm.Client) error {
		for {
			var startsErr, endsErr error
			ends, endsErr = admin.ListEndOffsets(ctx, t.Topic)
			starts, startsErr = admin.ListStartOffsets(ctx, t.Topic)
			err := cmp.Or(endsErr, startsErr, ends.Error(), starts.Error())
			if !kerr.IsRetriable(err) || !clock.Sleep(ctx, 250*time.Millisecond) {
				return err
			}
		}
	})
	return starts, ends, err
}

func (s *scan) readPartition(ctx context.Context, t topic, partition int32, end int64) error {
	start := kgo.NewOffset().AtStart()
	client, err := t.Client(nil,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Topic: {partition: start}}),
		kgo.ConsumeResetOffset(start), // Retention may overtake the scan.
		kgo.KeepControlRecords(),      // One may have the last offset.
	)
	if err != nil {
		return err
	}
	defer client.Close()
	lines := assembler{}
	for next := int64(0); next < end; {
		var fetches kgo.Fetches
		err := t.within(ctx, func(ctx context.Context) error {
			fetches = client.PollFetches(ctx)
			return fetches.Err()
		})
		if err != nil {
			return err
		}
		for message := range fetches.RecordsAll() {
			next = message.Offset + 1
			if message.Offset >= end {
				break
			}
			if err := s.take(message, lines); err != nil {
				return fmt.Errorf("offset %d: %w", message.Offset, err)
			}
		}
	}
	return nil
}

func (s *scan) take(message *kgo.Record, lines assembler) error {
	if message.Value == nil || message.Attrs.IsControl() { // An erasure's tombstone has no value.
		return nil
	}
	if bytes.HasPrefix(message.Key, []byte(erasurePrefix)) {
		return s.onErasure(message.Value)
	}
	line, err := lines.add(message.Key, message.Value)
	if errors.Is(err, errForeign) { // Nobody can take it out of the topic, so it must not stop every build.
		s.foreign++
		return nil
	}
	if line == nil {
		return err
	}
	return s.onLine(line, message)
}
