package tier

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/value"
)

// Reads is one request's view of a Reader. It allocates nothing as long as the local cache has every key.
type Reads struct {
	reader       *Reader
	arena        *value.Arena
	allowance    *memory.Allowance
	unsent       []*flight     // started, and waiting for Send
	arrivalQueue *arrivalQueue // nil until the request has to wait
	// now is the time, by package clock, of the first Start since the last Send, or 0. A request sends before it waits or searches,
	// so the reads that share this time are close together.
	now int64
	// remeasure makes the next Start measure cached values too, so that an estimate that is too high gets corrected.
	remeasure bool

	trace  *tracing.Trace // nil unless the request is followed
	joined []*flight      // the flights of other requests that a followed request waits for
}

// A request is charged waiterBytes of the memory budget for each key that it waits for, and flightBytes for each flight
// that it starts. A flight's bytes stay charged until the flight completes, which may be after the request has ended.
const waiterBytes, flightBytes = 192, 512

// errBacklog refuses new flights to a frozen store. Flights outlive their requests, and would fill the memory budget.
var errBacklog = fmt.Errorf("%w: too many reads are waiting for the store", memory.ErrFull)

// Begin starts a request's reads.
func (r *Reads) Begin(reader *Reader, a *value.Arena) {
	*r = Reads{reader: reader, arena: a, allowance: a.Allowance}
}

// End finishes a request's reads. It sends the unsent ones, because other requests may be waiting for them, and drops
// later arrivals.
func (r *Reads) End(timeout time.Duration) {
	r.Send(timeout)
	if r.arrivalQueue != nil {
		r.arrivalQueue.close()
	}
	*r = Reads{}
}

// AwaitTurn makes a request that is about to read many long lists wait until the memory budget has room for them. It
// waits for at most half of the time that is left until the deadline.
func (r *Reads) AwaitTurn(ctx context.Context, planned *plan.Source, lists int, deadline time.Time, timeout time.Duration) error {
	bytes := r.reader.sources[planned.Index].sizes.measured(lists)
	if !r.allowance.NeedsTurn(bytes) {
		return nil
	}
	r.Send(timeout) // Other requests may be waiting for the unsent reads.
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	err := r.allowance.AwaitTurn(ctx, bytes)
	r.remeasure = err == nil
	return err
}

// Start begins to read a source's keys, one for each of the rows. An empty key part reads as absent. Values from the
// local cache go into cells at once. Start returns the number of the other rows, which come back after Send as Arrivals
// with the given task number.
//
// If tell is not nil, Start calls it for each row that is not fresh in the local cache, with the name of the tier that
// answered, or "" if none has yet. If the request's memory allowance cannot cover some reads, their cells are marked as
// failed and refusal is set.
func (r *Reads) Start(planned *plan.Source, task int, keyParts *value.Keys, rows []int32, cells []*value.Cell,
	tell func(row int32, by string),
) (pending int, refusal error) {
	s := r.reader.sources[planned.Index]
	if r.now == 0 {
		r.now = clock.Now()
	}
	now := r.now
	unanswered := rows
	stale := 0
	misses := 0
	if s.cache != nil {
		unanswered = s.cache.GetFresh(r.arena, s.cache.space, keyParts, rows, s.cache.freshness(now), cells)
	}
	hits := len(rows) - len(unanswered)
	for _, row := range unanswered {
		keyPart := keyParts.Text(row)
		if keyPart == "" {
			cells[row] = s.Schema.Absent
			continue
		}
		cell, fresh := r.cached(s, keyPart, now)
		cells[row] = cell
		if fresh { // The value was cached after GetFresh looked.
			hits++
			continue
		}
		var by string
		var err error
		switch {
		case cell != nil:
			stale++
			by = s.cache.staleName
			_, _, _ = r.join(s, keyPart, nil, now) // If the refresh is refused, a later request tries again.
		case s.filter.rulesOut(keyPart):
			misses++
			cells[row] = s.Schema.Absent
			// This absence is not cached, because the filter learns of a new key sooner than a cache would.
			by = s.filter.name
		default:
			misses++
			cells[row], by, err = r.join(s, keyPart, &Arrival{Task: task, Row: row}, now)
		}
		if err != nil {
			cells[row] = s.Schema.Failed
			refusal = err
		} else if cells[row] == nil {
			pending++
		}
		if tell != nil {
			tell(row, by)
		}
	}
	if s.cache != nil {
		add(s.cache.hits, hits)
		add(s.cache.stale, stale)
		add(s.cache.misses, misses)
	}
	if r.remeasure {
		s.sizes.observeAll(cells, rows)
		r.remeasure = false
	}
	return pending, refusal
}

func add(counter prometheus.Counter, n int) {
	if n > 0 {
		counter.Add(float64(n))
	}
}

// freshness returns the earliest times at which an absence and a value can have been cached, and still be fresh now.
func (c *localCache) freshness(now int64) local.Freshness {
	return local.Freshness{value.Absent: now - c.AbsentTTL.Milliseconds(), value.Found: now - c.TTL.Milliseconds()}
}

// cached returns the local cache's cell for a key, or nil if it has none that may be served. isFresh is false for a
// stale cell.
func (r *Reads) cached(s *source, keyPart string, now int64) (_ *value.Cell, isFresh bool) {
	if s.cache == nil {
		return nil, false
	}
	cell, since := s.cache.Get(r.arena, s.cache.space, keyPart)
	if cell == nil {
		return nil, false
	}
	fresh, servable := s.cache.ends(cell, since)
	if now >= servable {
		return nil, false
	}
	return cell, now < fresh
}

// rulesOut reports whether the filter is sure that a key is absent. A nil filter rules nothing out.
func (f *filter) rulesOut(keyPart string) bool {
	if f == nil {
		return false
	}
	answer := f.Ask(f.addresses, keyPart)
	f.answers[answer].Inc()
	return answer == bloom.No
}

// join makes sure that a key has a flight. Unless asked is nil, the flight's result will reach the request as that
// Arrival. If the cell is known already, from a flight or from the local cache, join returns it with the name of its
// store instead.
func (r *Reads) join(s *source, keyPart string, asked *Arrival, now int64) (_ *value.Cell, by string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.flights[keyPart]
	if f != nil && f.invalidated() {
		f = nil
	}
	if f != nil && now < f.answerUntil {
		return f.answer, f.answeredBy, nil
	}
	if f == nil { // A flight may have completed since the caller looked in the cache.
		if cell, fresh := r.cached(s, keyPart, now); fresh {
			return cell, s.cache.Store.Name, nil
		}
	}
	if err := r.allowance.Take(waiterBytes); err != nil {
		return nil, "", err
	}
	if f == nil || f.completed {
		if home := s.home(); home.flightBytes.Load() > home.share {
			return nil, "", errBacklog
		}
		paid := flightBytes + 2*len(keyPart)
		if err := r.allowance.Take(paid); err != nil {
			return nil, "", err
		}
		f = &flight{source: s, keyPart: strings.Clone(keyPart), started: now, paid: paid}
		f.key, f.stripe = s.stripeOf(keyPart)
		f.writes = f.stripe.writes.Load()
		if r.trace != nil {
			f.traced = &flightTrace{trace: r.trace}
		}
		s.flights[f.keyPart] = f
		r.unsent = append(r.unsent, f)
	}
	if asked != nil {
		if r.arrivalQueue == nil {
			r.arrivalQueue = &arrivalQueue{wake: make(chan struct{}, 1), allowance: r.allowance}
		}
		f.addWaiter(waiter{r.arrivalQueue, *asked})
		if r.trace != nil && f.trace() != r.trace {
			r.joined = append(r.joined, f)
		}
	}
	return nil, "", nil
}

// Send dispatches the reads that were started since the last Send, as one batch for each store. The reads go on a
// little past the request's timeout. Send must always follow Start, because other requests may be waiting for the same
// flights.
func (r *Reads) Send(timeout time.Duration) {
	const grace, leastForCache = time.Second, 5 * time.Millisecond
	r.now = 0
	if len(r.unsent) == 0 {
		return
	}
	paid := 0
	for _, f := range r.unsent {
		paid += f.paid
		f.source.home().flightBytes.Add(int64(f.paid))
	}
	r.allowance.Detach(paid)
	r.reader.dispatch(r.unsent, tierTimeouts{
		// Four waves of reads that each give up on a cache still leave half of the time.
		cache:   max(timeout/8, leastForCache),
		storage: max(timeout, r.reader.longestWait) + grace,
		room:    timeout / 2,
	})
	r.unsent = nil
}

// Wake returns a channel that receives when there may be arrivals. Use it only while reads are pending.
func (r *Reads) Wake() <-chan struct{} { return r.arrivalQueue.wake }

// Arrivals returns the results that have arrived since its last call.
func (r *Reads) Arrivals() []Arrival { return r.arrivalQueue.drain() }
