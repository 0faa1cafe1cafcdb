package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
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
	var starts, ends kadm.ListedOffsets
	err := t.administer(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		ends, err = admin.ListEndOffsets(ctx, t.Topic)
		if err == nil {
			starts, err = admin.ListStartOffsets(ctx, t.Topic)
		}
		return errors.Join(err, ends.Error(), starts.Error())
	})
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
