package tier

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/local"
	"github.com/recod/recod/value"
)

// Reads is one request's view of a Reader. While the cache has everything, it allocates nothing.
type Reads struct {
	reader    *Reader
	arena     *value.Arena
	allowance *memory.Allowance
	unsent    []*flight
	mailbox   *mailbox
	// remeasure has the next Start measure the cached values too, so that an estimate which is too high does not last.
	remeasure bool
}

// What a request pays for each key that it waits for, and for each flight that it starts. The flight's bytes
// stay taken until it lands, which may be after the request has gone.
const waiterBytes, flightBytes = 192, 512

// errBacklog keeps the flights to a frozen store, which outlive their requests, from filling the budget.
var errBacklog = fmt.Errorf("%w: too many reads are waiting for the store", memory.ErrFull)

// Begin starts a request's reads.
func (r *Reads) Begin(reader *Reader, a *value.Arena) {
	*r = Reads{reader: reader, arena: a, allowance: a.Allowance}
}

// End sends any reads that are left, since other requests may be waiting on them, and takes no more arrivals.
func (r *Reads) End(timeout time.Duration) {
	r.Send(timeout)
	if r.mailbox != nil {
		r.mailbox.close()
	}
	*r = Reads{}
}

// AwaitTurn has a request that is about to read many long lists wait for its turn, for at most half of the
// time until a deadline.
func (r *Reads) AwaitTurn(ctx context.Context, planned *plan.Source, lists int, deadline time.Time, timeout time.Duration) error {
	bytes := r.reader.sources[planned.Index].sizes.measured(lists)
	if !r.allowance.NeedsTurn(bytes) {
		return nil
	}
	r.Send(timeout) // other requests may be waiting on these
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	err := r.allowance.AwaitTurn(ctx, bytes)
	r.remeasure = err == nil
	return err
}

// Start reads the keys with the given key parts, by row; an empty one is absent. What the cache has
// goes into cells at once. The rest, whose number it returns, arrive under the task number after Send.
// tell, unless it is nil, is told what answered each row that the cache does not have fresh: "" if nothing has yet.
// If the request cannot pay for some reads, their cells are failed, and the error says so.
func (r *Reads) Start(planned *plan.Source, task int, keyParts value.Keys, rows []int32, cells []*value.Cell,
	tell func(row int32, by string),
) (pending int, refusal error) {
	s := r.reader.sources[planned.Index]
	now := clock.Now()
	unanswered := rows
	stale := 0
	misses := 0
	if s.cache != nil {
		unanswered = s.cache.GetFresh(r.arena, s.cache.space, keyParts, rows, s.cache.freshness(now), cells)
	}
	hits := len(rows) - len(unanswered)
	for _, row := range unanswered {
		keyPart := keyParts.Texts[row]
		if keyPart == "" {
			cells[row] = s.Schema.Absent
			continue
		}
		cell, fresh := r.cached(s, keyPart, now)
		cells[row] = cell
		if fresh { // it has only just come
			hits++
			continue
		}
		var by string
		var err error
		switch {
		case cell != nil:
			stale++
			by = s.cache.staleName
			_, _, _ = r.join(s, keyPart, nil, now) // a refresh that is refused is left to a later request
		case s.filter.rulesOut(keyPart):
			misses++
			cells[row] = s.Schema.Absent
			by = s.filter.name // which is not cached: the filter learns of a new key sooner than a cache would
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

func (c *localCache) freshness(now int64) local.Freshness {
	return local.Freshness{value.Absent: now - c.AbsentTTL.Milliseconds(), value.Found: now - c.TTL.Milliseconds()}
}

// cached returns a cell from the cache if it may be served, and whether it is within its ttl.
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

func (f *filter) rulesOut(keyPart string) bool {
	if f == nil {
		return false
	}
	answer := f.Ask(f.addresses, keyPart)
	f.answers[answer].Inc()
	return answer == bloom.No
}

// join makes sure that a key is in flight, and that its outcome arrives as asked if it is asked for.
// It returns the cell instead, with the store that gave it, if a flight has one, or has landed since the caller looked in the cache.
func (r *Reads) join(s *source, keyPart string, asked *Arrival, now int64) (_ *value.Cell, by string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.flights[keyPart]
	if f != nil && f.superseded() {
		f = nil
	}
	if f != nil && now < f.answerUntil {
		return f.answer, f.answeredBy, nil
	}
	if f == nil {
		if cell, fresh := r.cached(s, keyPart, now); fresh {
			return cell, s.cache.Store.Name, nil
		}
	}
	if err := r.allowance.Take(waiterBytes); err != nil {
		return nil, "", err
	}
	if f == nil || f.landed {
		if home := s.home(); home.flightBytes.Load() > home.share {
			return nil, "", errBacklog
		}
		paid := flightBytes + 2*len(keyPart)
		if err := r.allowance.Take(paid); err != nil {
			return nil, "", err
		}
		f = &flight{source: s, keyPart: strings.Clone(keyPart), started: now, paid: paid}
		f.key, f.line = s.ledgerKey(keyPart)
		f.writes = f.line.writes.Load()
		s.flights[f.keyPart] = f
		r.unsent = append(r.unsent, f)
	}
	if asked != nil {
		if r.mailbox == nil {
			r.mailbox = &mailbox{wake: make(chan struct{}, 1), allowance: r.allowance}
		}
		f.addWaiter(waiter{r.mailbox, *asked})
	}
	return nil, "", nil
}

// Send launches the reads started since it was last called, as one batch for each store. They go
// on a little past the request's timeout. Others may be waiting on them, so it must always follow Start.
func (r *Reads) Send(timeout time.Duration) {
	const grace, leastForCache = time.Second, 5 * time.Millisecond
	if len(r.unsent) == 0 {
		return
	}
	paid := 0
	for _, f := range r.unsent {
		paid += f.paid
		f.source.home().flightBytes.Add(int64(f.paid))
	}
	r.allowance.Detach(paid)
	r.reader.launch(r.unsent, patience{
		cache:   max(timeout/8, leastForCache), // four waves that each pass by a cache still leave half the time
		storage: max(timeout, r.reader.longestWait) + grace,
		room:    timeout / 2,
	})
	r.unsent = nil
}

// Wake receives when there may be arrivals. It is for use only while reads are pending.
func (r *Reads) Wake() <-chan struct{} { return r.mailbox.wake }

// Arrivals returns what has arrived since it was last called.
func (r *Reads) Arrivals() []Arrival { return r.mailbox.collect() }
