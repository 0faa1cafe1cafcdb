// Package input is the contract between recod and the queues that it takes events from.
package input

import (
	"context"
	"log/slog"
	"time"

	"github.com/recod/recod/rules/spec"
)

// Kind is one kind of queue, such as Kafka.
type Kind struct {
	// Option describes the key that selects this kind in an input.
	spec.Option
	// Configure reads n, the value of that key. It reports errors on the nodes.
	Configure func(n *spec.Node) Queue
}

// Queue is a queue as the rules declare it. Its value must be comparable: a reload keeps the consumer of an equal Queue.
type Queue interface {
	// Location names the queue, without any secret.
	Location() string
	// String is like Location, and also names recod's place in the queue. Inputs that agree in it would divide the messages between them.
	String() string
	// Probe returns an error unless the queue exists, and accepts the credentials.
	Probe(ctx context.Context) error
	// Join starts to consume after the last committed messages. It waits for no server.
	Join(logger *slog.Logger) (Consumer, error)
	// Watch returns a Meter of the queue. It waits for no server.
	Watch(logger *slog.Logger) (Meter, error)
}

// Consumer takes one node's share of a queue's messages. Only one goroutine uses it. After any error it must be closed.
type Consumer interface {
	// Poll waits for messages, and returns at most the given number. No other node gets them before the next Poll, or Close.
	Poll(ctx context.Context, most int) ([]Message, error)
	// Commit notes that the first n messages of the last Poll need not be delivered again. It waits for a server that is down.
	Commit(ctx context.Context, n int) error
	Close()
}

// Message is one message of a queue.
type Message struct {
	// Name says where the message is, as PARTITION@OFFSET. It is the same each time that the message is delivered.
	Name string
	// Stream identifies a sequence of messages that are delivered in the order of their Offsets. No other message ever has
	// the same Stream and Offset.
	Stream, Offset uint64
	// Time is when the message was sent. It is zero if the queue does not know.
	Time time.Time
	// Body is nil for a message that is to be skipped, such as a tombstone.
	Body []byte
}

// Meter measures how far all the nodes together have got in a queue.
type Meter interface {
	Measure(ctx context.Context) (Progress, error)
	Close()
}

// Progress has the Span of each partition of a queue, by the partition's number.
type Progress map[int]Span

// Span is the messages of a partition that are not yet committed: those from the offset Next up to, but not including, End.
type Span struct{ Next, End int64 }
