package tier

import (
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/value"
)

// Arrival is the result of a read that a request had to wait for.
type Arrival struct {
	// Task and Row identify the read, as they were given to Reads.Start.
	Task int
	Row  int32
	Cell *value.Cell
	Err  error  // why Cell is a failure
	Tier string // the store that answered
}

// arrivalQueue is where flights leave a request's arrivals. It belongs to one request and is never reused, because a
// flight may deliver after the request has ended.
type arrivalQueue struct {
	wake   chan struct{}
	closed atomic.Bool // set under mu, once the request has ended

	mu        sync.Mutex
	arrivals  []Arrival
	allowance *memory.Allowance // the request's
}

// charge makes the request pay its part of a cell that is about to arrive. waiters is how many requests split the cost.
func (q *arrivalQueue) charge(cost *memory.Shared, waiters int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.allowance.TakePart(cost, waiters)
}

// push adds arrivals and wakes the request. It may keep the slice.
func (q *arrivalQueue) push(arrivals []Arrival) {
	q.mu.Lock()
	switch {
	case q.closed.Load():
	case q.arrivals == nil:
		q.arrivals = arrivals
	default:
		q.arrivals = append(q.arrivals, arrivals...)
	}
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *arrivalQueue) drain() []Arrival {
	q.mu.Lock()
	defer q.mu.Unlock()
	arrivals := q.arrivals
	q.arrivals = nil
	return arrivals
}

func (q *arrivalQueue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed.Store(true)
	q.arrivals = nil
	q.allowance = nil // Another request will reuse the allowance.
}

// waiter is a request that waits for a flight.
type waiter struct {
	arrivalQueue *arrivalQueue
	asked        Arrival // with only Task and Row set until the result comes
}

func (w waiter) hasLeft() bool { return w.arrivalQueue.closed.Load() }
