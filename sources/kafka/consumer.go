package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/sources/input"
)

const (
	// sessionTimeout is how long the partitions of a node that has died wait for another node.
	sessionTimeout = 10 * time.Second
	// leaveTimeout is how long a consumer that is closing waits for a broker.
	leaveTimeout = 2 * time.Second
	// fetchBytes bounds the compressed messages that one broker sends at once.
	fetchBytes = 4 << 20
)

// consumer is one member of a consumer group.
type consumer struct {
	subscription
	client *kgo.Client
	abort  context.CancelFunc // ends the client's requests
	logger *slog.Logger
	polled []*kgo.Record
}

func (s subscription) Join(logger *slog.Logger) (input.Consumer, error) {
	start := kgo.NewOffset().AtStart()
	if s.start != 0 {
		start = kgo.NewOffset().AfterMilli(s.start)
	}
	ctx, abort := context.WithCancel(context.Background())
	client, err := s.Client(logger,
		kgo.WithContext(ctx),
		kgo.ConsumeTopics(s.Topic),
		kgo.ConsumerGroup(s.group),
		kgo.ConsumeStartOffset(start),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // The marker that ends a transaction must be committed too, or it would count as lag.
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxWait(time.Second),      // A newly assigned partition waits for the fetch that is under way.
		kgo.MetadataMaxAge(30*time.Second), // New partitions are found this soon.
	)
	if err != nil {
		abort()
		return nil, err
	}
	return &consumer{subscription: s, client: client, abort: abort, logger: logger}, nil
}

func (c *consumer) Poll(ctx context.Context, most int) (messages []input.Message, _ error) {
	c.polled = nil
	for len(messages) == 0 {
		c.client.AllowRebalance()
		fetches := c.client.PollRecords(ctx, most)
		for _, failure := range fetches.Errors() {
			if err := c.check(failure); err != nil {
				return nil, err
			}
		}
		fetches.EachTopic(func(topic kgo.FetchTopic) {
			topic.EachRecord(func(record *kgo.Record) {
				c.polled = append(c.polled, record)
				messages = append(messages, c.messageOf(topic.TopicID, record))
			})
		})
	}
	return messages, nil
}

// check returns the error of a fetch, unless the client has recovered from it.
func (c *consumer) check(failure kgo.FetchError) error {
	if loss, ok := errors.AsType[*kgo.ErrDataLoss](failure.Err); ok {
		c.logger.Error("the brokers have lost messages; consuming goes on", "error", loss)
		return nil
	}
	return failure.Err
}

func (c *consumer) messageOf(topicID [16]byte, record *kgo.Record) input.Message {
	// Offsets are used again in a topic that is made afresh, and by a new leader that lacks the old leader's last messages.
	stream := fmt.Sprintf("%q %s %x %d %d", c.group, c.Topic, topicID, record.Partition, record.LeaderEpoch)
	m := input.Message{
		Name:   fmt.Sprintf("%s-%d@%d", c.Topic, record.Partition, record.Offset),
		Stream: xxhash.Sum64String(stream),
		Offset: uint64(record.Offset),
	}
	if record.Timestamp.UnixMilli() > 0 {
		m.Time = record.Timestamp
	}
	isTooEarly := !m.Time.IsZero() && m.Time.UnixMilli() < c.start
	if !record.Attrs.IsControl() && !isTooEarly {
		m.Body = record.Value
	}
	return m
}

func (c *consumer) Commit(ctx context.Context, n int) error {
	_, err := backoff.Retry(ctx, func() (any, error) {
		err := c.client.CommitRecords(ctx, c.polled[:n]...)
		if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
	return err
}

// Close leaves the group, so that the other nodes get this node's partitions at once.
func (c *consumer) Close() {
	defer c.abort()
	defer time.AfterFunc(leaveTimeout, c.abort).Stop()
	c.client.CloseAllowingRebalance()
}
