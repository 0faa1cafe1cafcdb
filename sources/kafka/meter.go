package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/recod/recod/sources/input"
)

// meter compares a group's committed offsets with the ends of the topic's partitions.
type meter struct {
	subscription
	admin  *kadm.Client
	logger *slog.Logger
	// reportedGaps has, by partition, the last committed offset whose message was found to be deleted.
	reportedGaps map[int32]int64
}

func (s subscription) Watch(logger *slog.Logger) (input.Meter, error) {
	client, err := s.Client(nil)
	if err != nil {
		return nil, err
	}
	return &meter{subscription: s, admin: kadm.NewClient(client), logger: logger, reportedGaps: map[int32]int64{}}, nil
}

func (m *meter) Measure(ctx context.Context) (input.Progress, error) {
	oldest, err := m.byPartition(m.admin.ListStartOffsets(ctx, m.Topic))
	if err != nil {
		return nil, err
	}
	committed, err := m.committed(ctx, m.admin)
	if err != nil {
		return nil, err
	}
	ends, err := m.byPartition(m.admin.ListEndOffsets(ctx, m.Topic))
	if err != nil {
		return nil, err
	}
	starts := oldest
	if m.start != 0 && len(committed) < len(ends) {
		starts, err = m.byPartition(m.admin.ListOffsetsAfterMilli(ctx, m.start, m.Topic))
		if err != nil {
			return nil, err
		}
	}
	progress := input.Progress{}
	for partition, end := range ends {
		next := starts[partition].Offset
		if commit, ok := committed[partition]; ok && commit.At >= 0 {
			m.reportGap(partition, commit.At, oldest[partition].Offset)
			next = max(commit.At, oldest[partition].Offset)
		}
		progress[int(partition)] = input.Span{Next: min(next, end.Offset), End: end.Offset}
	}
	return progress, nil
}

// byPartition returns the topic's offsets from the result of a listing.
func (m *meter) byPartition(listed kadm.ListedOffsets, err error) (map[int32]kadm.ListedOffset, error) {
	err = cmp.Or(err, listed.Error())
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, m.missingTopic()
	}
	return listed[m.Topic], err
}

// reportGap logs, once, that a partition's retention has removed messages which the group had not committed.
func (m *meter) reportGap(partition int32, committed, oldest int64) {
	if reported, ok := m.reportedGaps[partition]; committed >= oldest || ok && reported == committed {
		return
	}
	m.reportedGaps[partition] = committed
	m.logger.Error("messages were deleted before they were consumed; consuming goes on from the oldest that is left",
		"topic", m.Topic, "partition", partition, "deleted", oldest-committed)
}

func (m *meter) Close() { m.admin.Close() }

// committed returns the group's commits in the topic, by partition.
func (s subscription) committed(ctx context.Context, admin *kadm.Client) (map[int32]kadm.OffsetResponse, error) {
	offsets, err := admin.FetchOffsets(ctx, s.group)
	err = cmp.Or(err, offsets.Error())
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("the group %s: %w", s.group, err)
	}
	return offsets[s.Topic], nil
}
