package journal

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// producer writes messages to the partitions that they name. After an error it must be closed.
type producer struct {
	topic  topic
	state  topicState
	client *kgo.Client
}

// connect returns a producer, and creates the topic if there is none.
func (t topic) connect(ctx context.Context) (*producer, error) {
	const minMessageBytes = 1024
	state, err := t.ensure(ctx)
	if err != nil {
		return nil, err
	}
	if state.messageBytes < minMessageBytes {
		return nil, fmt.Errorf("its max.message.bytes is %d, and must be at least %d", state.messageBytes, minMessageBytes)
	}
	client, err := t.Client(nil,
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.DisableIdempotentWrite(), // Readers drop repeats anyway. One request is in flight at a time, so the order holds.
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(state.messageBytes)),
		kgo.ProducerBatchCompression(kgo.ZstdCompression(), kgo.SnappyCompression()),
		kgo.RecordRetries(3), // so that the caller learns the cause, and not only that time ran out
		kgo.MetadataMinAge(sendInterval),
	)
	if err != nil {
		return nil, err
	}
	return &producer{t, state, client}, nil
}

// maxValue returns the size of the largest value that a message can have.
func (p *producer) maxValue() int { return p.state.messageBytes - messageOverhead }

// produce returns once all the in-sync replicas have the messages.
func (p *producer) produce(ctx context.Context, messages []*kgo.Record) error {
	return p.topic.within(ctx, func(ctx context.Context) error {
		// The client waits for a request that it has sent, even after ctx has ended. Closing the client ends that wait.
		done := make(chan error, 1)
		go func() { done <- p.client.ProduceSync(ctx, messages...).FirstErr() }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (p *producer) close() { p.client.Close() }
