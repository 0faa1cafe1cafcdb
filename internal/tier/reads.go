package tier

import (
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
)

// Reads is one request's view of a Reader. While the cache has everything, it allocates nothing.
type Reads struct {
	reader  *Reader
	arena   *value.Arena
	unsent  []*flight
	mailbox *mailbox
}

// Arrival is the outcome of a read that had to wait.
type Arrival struct {
	Task int
	Row  int32
	Cell *value.Cell
	Err  error // for a cell that failed
}

// mailbox is where flights leave arrivals. It belongs to one request and is never reused, since a
// flight may deliver after the request has gone.
type mailbox struct {
	wake     chan struct{}
	mu       sync.Mutex
	arrivals []Arrival
}

// Begin starts a request's reads.
func (r *Reads) Begin(reader *Reader, a *value.Arena) { *r = Reads{reader: reader, arena: a} }

// Start reads the keys at the given rows; an empty key is absent. What the cache has goes into cells
// at once. The rest, whose number it returns, will arrive under the given task number after Send.
func (r *Reads) Start(planned *plan.Source, task int, keys []string, rows []int32, cells []*value.Cell) (pending int) {
	s, now := r.reader.sources[planned.Index], time.Now().UnixMilli()
	var hits, stale, misses int
	for _, row := range rows {
		if keys[row] == "" {
			cells[row] = s.Schema.Absent
			continue
		}
		cell, fresh := s.cached(r.arena, keys[row], now)
		switch {
		case fresh:
			hits++
		case cell != nil:
			stale++
			r.join(s, keys[row], nil, now)
		default:
			misses++
			if cell = r.join(s, keys[row], &Arrival{Task: task, Row: row}, now); cell == nil {
				pending++
			}
		}
		cells[row] = cell
	}
	if s.cache != nil {
		add(s.cache.hits, hits)
		add(s.cache.stale, stale)
		add(s.cache.misses, misses)
	}
	return pending
}

func add(counter prometheus.Counter, n int) {
	if n > 0 {
		counter.Add(float64(n))
	}
}

// cached returns the cached cell if it may be served, and whether it is within its ttl.
func (s *source) cached(a *value.Arena, key string, now int64) (cell *value.Cell, fresh bool) {
	if s.cache == nil {
		return nil, false
	}
	cell, readAt := s.cache.Get(a, &s.cache.space, key)
	if cell == nil {
		return nil, false
	}
	age, ttl := time.Duration(now-readAt)*time.Millisecond, s.ttl(cell)
	if age >= ttl && age-ttl >= s.Cache.Stale {
		return nil, false
	}
	return cell, age < ttl
}

func (s *source) ttl(cell *value.Cell) time.Duration {
	if cell.State == value.Absent {
		return s.Cache.AbsentTTL
	}
	return s.Cache.TTL
}

// join makes sure that a key is in flight, and that its outcome arrives as asked if it is asked for.
// It returns the cell instead if a flight has landed since the caller looked in the cache.
func (r *Reads) join(s *source, key string, asked *Arrival, now int64) *value.Cell {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.flights[key]
	if f == nil {
		if cell, fresh := s.cached(r.arena, key, now); fresh {
			return cell
		}
		f = &flight{source: s, key: strings.Clone(key), started: now}
		s.flights[f.key], r.unsent = f, append(r.unsent, f)
	}
	if asked != nil {
		if r.mailbox == nil {
			r.mailbox = &mailbox{wake: make(chan struct{}, 1)}
		}
		f.waiters = append(f.waiters, waiter{r.mailbox, *asked})
	}
	return nil
}

// Send launches the reads started since it was last called, as one batch for each store. They go
// on a little past the request's timeout. Others may be waiting on them, so it must always follow Start.
func (r *Reads) Send(timeout time.Duration) {
	const grace = time.Second
	if len(r.unsent) > 0 {
		r.reader.launch(r.unsent, time.Now().Add(max(timeout, r.reader.longestWait)+grace))
		r.unsent = nil
	}
}

// Wake receives when there may be arrivals. It is for use only while reads are pending.
func (r *Reads) Wake() <-chan struct{} { return r.mailbox.wake }

// Arrivals returns what has arrived since it was last called.
func (r *Reads) Arrivals() (arrivals []Arrival) {
	r.mailbox.mu.Lock()
	defer r.mailbox.mu.Unlock()
	arrivals, r.mailbox.arrivals = r.mailbox.arrivals, nil
	return arrivals
}
