package tier

import (
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/value"
)

// Arrival is the outcome of a read that had to wait.
type Arrival struct {
	Task int
	Row  int32
	Cell *value.Cell
	Err  error  // for a cell that failed
	Tier string // the store that answered
}

// mailbox is where flights leave arrivals. It belongs to one request and is never reused, since a
// flight may deliver after the request has gone.
type mailbox struct {
	wake   chan struct{}
	closed atomic.Bool // set under mu, once the request has gone

	mu        sync.Mutex
	arrivals  []Arrival
	allowance *memory.Allowance // the request's
}

// charge has the request pay for what is about to arrive.
func (m *mailbox) charge(bytes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.allowance.Take(bytes)
}

func (m *mailbox) post(arrivals []Arrival) {
	m.mu.Lock()
	if !m.closed.Load() {
		m.arrivals = append(m.arrivals, arrivals...)
	}
	m.mu.Unlock()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *mailbox) collect() []Arrival {
	m.mu.Lock()
	defer m.mu.Unlock()
	arrivals := m.arrivals
	m.arrivals = nil
	return arrivals
}

func (m *mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed.Store(true)
	m.arrivals = nil
	m.allowance = nil // which another request will use
}

// waiter is a request that waits for a flight.
type waiter struct {
	mailbox *mailbox
	asked   Arrival
}

func (w waiter) hasLeft() bool { return w.mailbox.closed.Load() }
