package journal

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
)

const (
	// maxQueueBytes is the size of a queue past which new lines are dropped.
	maxQueueBytes = 32 << 20
	// writeInterval is the longest that a line waits for its write to begin, unless the disk is slow.
	writeInterval = 100 * time.Millisecond
	// batchBytes is the size of a queue at which its write begins early.
	batchBytes = 256 << 10
)

var errQueueFull = errors.New("the disk is too slow, so the queue is full")

// destination is the file that a queue's lines go to. Only the queue's goroutine calls it.
type destination interface {
	// write appends all the lines, or none of them.
	write(lines []byte) error
	// maintain is called regularly, for work such as rotation. It can call flush to have the queued lines written.
	maintain(flush func())
}

// queue writes lines to a destination on its own goroutine, so that a slow disk delays no page.
type queue struct {
	name    string // of the destination, in the log
	to      destination
	logger  *slog.Logger
	results *prometheus.CounterVec
	dropped prometheus.Counter

	mu      sync.Mutex
	waiting *batch
	writing *batch // nil between writes

	wake         chan struct{}
	closing, end chan struct{} // closed by close, and by the goroutine as it ends

	// Only the goroutine uses these.
	spare    []byte // the memory of the previous batch
	lost     int    // the lines lost since the last complaint
	throttle rate.Sometimes
}

// batch is lines that are written together.
type batch struct {
	text    []byte
	lines   int
	dropped int           // the lines that found the batch full
	done    chan struct{} // closed once err is set
	err     error
}

func (b *batch) isFull() bool { return len(b.text) >= maxQueueBytes }

func startQueue(name string, to destination, logger *slog.Logger, results *prometheus.CounterVec) *queue {
	q := &queue{
		name:     name,
		to:       to,
		logger:   logger,
		results:  results,
		dropped:  results.WithLabelValues("dropped"),
		waiting:  &batch{done: make(chan struct{})},
		wake:     make(chan struct{}, 1),
		closing:  make(chan struct{}),
		end:      make(chan struct{}),
		throttle: rate.Sometimes{Interval: 10 * time.Second},
	}
	results.WithLabelValues("failure") // starts at 0, so that its first increase shows
	go q.run()
	return q
}

// add queues a line, and returns its batch. It returns nil if the queue is full. If stamp is not nil, it can change the
// queued copy of the line. Calls to stamp happen one at a time, in the order of the lines.
func (q *queue) add(line []byte, stamp func(line []byte)) *batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting.isFull() {
		q.waiting.dropped++
		q.dropped.Inc()
		return nil
	}
	return q.push(line, stamp)
}

// addWhenRoom is like add, but waits while the queue is full.
func (q *queue) addWhenRoom(ctx context.Context, line []byte, stamp func(line []byte)) (*batch, error) {
	for {
		q.mu.Lock()
		b := q.waiting
		if !b.isFull() {
			defer q.mu.Unlock()
			return q.push(line, stamp), nil
		}
		q.mu.Unlock()
		select {
		case <-b.done:
		case <-ctx.Done():
			return nil, errQueueFull
		}
	}
}

// push adds a line to the waiting batch. The caller holds mu.
func (q *queue) push(line []byte, stamp func(line []byte)) *batch {
	b := q.waiting
	start := len(b.text)
	b.text = append(b.text, line...)
	b.lines++
	if stamp != nil {
		stamp(b.text[start:])
	}
	if len(b.text) >= batchBytes {
		q.hurry()
	}
	return b
}

// await has a batch written without delay, and returns the outcome.
func (q *queue) await(ctx context.Context, b *batch) error {
	q.hurry()
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return errSlow
	}
}

// drain waits until the lines that are now in the queue have been written.
func (q *queue) drain(ctx context.Context) error {
	var batches []*batch
	q.mu.Lock()
	if q.writing != nil {
		batches = append(batches, q.writing)
	}
	if q.waiting.lines > 0 {
		batches = append(batches, q.waiting)
	}
	q.mu.Unlock()
	for _, b := range batches {
		if err := q.await(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// hurry has the queued lines written without delay.
func (q *queue) hurry() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *queue) run() {
	defer close(q.end)
	for ticks := time.Tick(writeInterval); ; {
		select {
		case <-q.wake:
			q.flush()
		case <-ticks:
			q.to.maintain(q.flush)
			q.flush()
		case <-q.closing:
			q.flush()
			return
		}
	}
}

// flush writes the waiting lines.
func (q *queue) flush() {
	q.mu.Lock()
	b := q.waiting
	if b.lines == 0 {
		q.mu.Unlock()
		return
	}
	q.waiting = &batch{text: q.spare, done: make(chan struct{})}
	q.writing = b
	q.mu.Unlock()

	b.err = q.to.write(b.text)
	if b.err != nil {
		q.results.WithLabelValues("failure").Add(float64(b.lines))
		q.complain(b.lines+b.dropped, b.err)
	} else {
		q.results.WithLabelValues("written").Add(float64(b.lines))
		q.complain(b.dropped, errQueueFull)
	}
	q.mu.Lock()
	q.writing = nil
	q.mu.Unlock()
	close(b.done)
	q.spare = nil
	if cap(b.text) <= 8*batchBytes { // A burst does not keep its memory.
		q.spare = b.text[:0]
	}
}

// complain logs the loss of lines, unless a loss was logged recently.
func (q *queue) complain(lines int, cause error) {
	if lines == 0 {
		return
	}
	q.lost += lines
	q.throttle.Do(func() {
		q.logger.Error("the "+q.name+" cannot be written", "lines_lost", q.lost, "error", cause)
		q.lost = 0
	})
}

// close writes the queued lines, and ends the goroutine.
func (q *queue) close() {
	close(q.closing)
	<-q.end
}
