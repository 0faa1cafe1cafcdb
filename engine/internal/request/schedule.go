package request

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// The scheduler is a loop, not a goroutine per source. Each round has three parts:
//
//  1. Poll everything that the scene wants, which starts the sources that have become ready.
//  2. Send the new reads together.
//  3. If something that is needed is still being read, sleep until an arrival or a deadline.
//
// A request that the local cache can answer never sleeps, so it starts no goroutine and no timer.

// cutoffs are the shares of the timeout at which reads are given up, so that a slow store leaves time for later work.
var cutoffs = [...]float64{0.6, 0.78, 0.9}

// The indexes into cutoffs.
const (
	recallCutoff = iota // for the recall lists
	middleCutoff        // for the recalled items' records, if the fallback may still be needed
	lastCutoff          // for all other reads
)

// FirstCutoff returns how long after its start a request with some timeout may first give up a read.
func FirstCutoff(timeout time.Duration) time.Duration {
	return time.Duration(cutoffs[recallCutoff] * float64(timeout))
}

// These are shares of the timeout.
const (
	leastWait = 0.05 // a read that starts this close to a cutoff gets the next cutoff
	cpuCutoff = 0.96 // expressions and steps stop here
)

var (
	errTimeout     error = tracing.Timeout("the read timed out")
	errNeedsFailed       = errors.New("it needs a source that failed")
)

// schedule is the scheduler's part of a Request.
type schedule struct {
	started        time.Time
	timeout        time.Duration
	ignoreTimeouts bool
	cutoff         int // the earliest of the cutoffs that a read can get if it starts now

	tasks   []task      // a task for each source, for the request and then for each pass; see taskIndex
	reading []*task     // the tasks that are waiting for a store
	gates   []gateState // by the gate's index
	round   int         // counts the scheduler's rounds
	// allSettled is set once every source has settled, apart from the per-item sources and those behind a late gate.
	allSettled bool
}

type gateState struct {
	passed int // how many of the gate's conditions have been evaluated
	closed bool
	err    error // why the condition that closed the gate could not be decided; nil if it was false
}

// startClock resets the scheduler, and sets the timeout, which the deadline of ctx can shorten.
func (r *Request) startClock(ctx context.Context, timeout time.Duration, gates int) {
	if r.ignoreTimeouts {
		timeout = ignoredTimeout
	}
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, deadline.Sub(r.started))
	}
	r.ctx = ctx
	r.timeout = timeout
	r.cutoff = recallCutoff
	r.round = 0
	r.allSettled = false
	r.machine.Deadline = r.share(cpuCutoff)
	passes := fallbackPass
	if r.scene != nil && len(r.scene.Pins) > 0 {
		passes = pinsPass
	}
	r.tasks = resize(r.tasks, (1+passes)*len(r.plan.Sources))
	r.gates = resize(r.gates, gates)
	r.reading = r.reading[:0]
}

// stopClockSince keeps the time since a moment from counting against the timeout.
func (r *Request) stopClockSince(began time.Time) {
	took := time.Since(began)
	if r.composer == nil {
		r.postpone(took)
		return
	}
	for sharing := range r.composer.requests {
		sharing.postpone(took)
	}
	for _, read := range r.composer.reads.pending {
		read.deadline = read.deadline.Add(took)
	}
}

// postpone moves all of a request's deadlines.
func (r *Request) postpone(by time.Duration) {
	r.started = r.started.Add(by)
	r.machine.Deadline = r.machine.Deadline.Add(by)
	for _, t := range r.reading {
		t.deadline = t.deadline.Add(by)
	}
}

// share returns the time at which a share of the timeout has passed.
func (r *Request) share(of float64) time.Time {
	return r.started.Add(time.Duration(of * float64(r.timeout)))
}

// readDeadline returns when the request will stop waiting for a read that starts now.
func (r *Request) readDeadline(s *plan.Source) time.Time {
	now := time.Now()
	cutoff := r.cutoff
	for cutoff < lastCutoff && now.After(r.share(cutoffs[cutoff]-leastWait)) {
		cutoff++
	}
	deadline := r.share(cutoffs[cutoff])
	if own := now.Add(s.Timeout); s.Timeout > 0 && !r.ignoreTimeouts && own.Before(deadline) {
		return own
	}
	return deadline
}

// await runs the scheduler until ready returns true. ready must poll what the caller needs. await returns false if the
// request has ended with an error.
func (r *Request) await(ready func() bool) bool {
	for r.err == nil {
		r.round++
		isReady := ready()
		r.pollScene()
		if !isReady && r.composer != nil && r.err == nil {
			r.composer.readAhead(r)
		}
		r.reads.Send(r.timeout)
		if isReady || r.err != nil {
			break
		}
		r.sleep()
	}
	return r.err == nil
}

// pollScene starts the reads that later parts of the scene will need, so that they are batched with the reads that are
// needed now.
func (r *Request) pollScene() {
	if r.allSettled || r.scene == nil {
		return
	}
	r.allSettled = true
	for _, g := range r.scene.Gates {
		if !g.FallbackOnly && !r.pollGate(g, nil) {
			r.allSettled = false
		}
	}
	if r.row != nil && !r.pollAll(r.row.TitleNeeds, nil) {
		r.allSettled = false
	}
}

// pollGate reports whether a gate is closed, or is open and has all its sources settled.
func (r *Request) pollGate(g *plan.Gate, p *pass) bool {
	state := &r.gates[g.Index]
	for ; state.passed < len(g.When) && !state.closed; state.passed++ {
		when := g.When[state.passed]
		if !r.pollAll(when.Sources, nil) {
			return false
		}
		r.enter(Span{Part: WhenPart})
		state.closed, state.err = r.closes(g, when)
		r.leave(Span{Part: WhenPart}, nil)
		r.skip(g, state.err)
	}
	return state.closed || r.pollAll(g.Needs, p)
}

// closes reports whether a condition closes its gate. The error says why the condition cannot be decided. Such a condition
// closes the gate, unless the gate's step must run.
func (r *Request) closes(g *plan.Gate, when *plan.Expr) (bool, error) {
	if g.MustRun {
		holds, err := r.evalOnce(when, expression.NeedValues)
		return err == nil && holds.Num == 0, err
	}
	holds, err := r.evalOnce(when, expression.NeedReads)
	return err != nil || holds.Num == 0, err
}

// skip degrades the page because err closed a gate. It does nothing if err is nil, or comes from a failed source, which
// has degraded the page already.
func (r *Request) skip(g *plan.Gate, err error) {
	if err != nil && !errors.Is(err, errNeedsFailed) {
		r.degrade(g.Name, err)
	}
}

// pollAll polls every source, and reports whether they have all settled.
func (r *Request) pollAll(sources []*plan.Source, p *pass) bool {
	all := true
	for _, s := range sources {
		all = r.poll(s, p) && all
	}
	return all
}

// poll takes a source as far as it can go without waiting, and reports whether the source has settled. With a nil pass, a
// per-item source only settles what it needs apart from the items.
func (r *Request) poll(s *plan.Source, p *pass) bool {
	if !s.PerItem {
		p = nil
	}
	t := r.task(s, p)
	if t.phase != waiting || t.polled == r.round {
		return t.phase == settled
	}
	t.polled = r.round
	t.source = s
	t.view = view{request: r, pass: p}
	if r.assume(t) {
		return true
	}
	if gate := s.RequestWhen(); gate != nil && !t.admitted {
		if !r.pollAll(gate.Sources, nil) {
			return false
		}
		r.enter(sourceSpan(s))
		holds, err := r.evalOnce(gate, expression.NeedReads)
		r.markGuessedRows(t, gate.Program, nil)
		r.leave(sourceSpan(s), nil)
		t.admitted = err == nil && holds.Num != 0
		if !t.admitted {
			r.checkNeverInput(s, gate)
			r.settleUnread(t, err)
			return true
		}
	}
	if !r.pollAll(s.Needs, p) {
		return false
	}
	if s.PerItem && p == nil {
		t.phase = settled
	} else {
		r.enter(sourceSpan(s))
		r.start(t)
		r.leave(sourceSpan(s), nil)
	}
	return t.phase == settled
}

func (r *Request) taskIndex(s *plan.Source, p *pass) int {
	if p == nil || !s.PerItem {
		return s.Index
	}
	return s.Index + p.number*len(r.plan.Sources)
}

func (r *Request) task(s *plan.Source, p *pass) *task { return &r.tasks[r.taskIndex(s, p)] }

// sleep waits until a read arrives or runs out of time, and settles the tasks that are then finished.
func (r *Request) sleep() {
	r.enter(Span{Part: WaitPart})
	if c := r.composer; c != nil {
		c.reads.receive(r.awaitArrivals(c.reads.soonest()))
	} else {
		soonest := slices.MinFunc(r.reading, func(a, b *task) int { return a.deadline.Compare(b.deadline) })
		r.receive(r.awaitArrivals(soonest.deadline))
	}
	r.leave(Span{Part: WaitPart}, nil)
	r.finishArrived()
}

// awaitArrivals waits until some reads arrive, or until a deadline.
func (r *Request) awaitArrivals(deadline time.Time) []tier.Arrival {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-r.reads.Wake():
	case <-timer.C:
	case <-r.ctx.Done():
		if errors.Is(r.ctx.Err(), context.Canceled) { // a deadline is covered by the cutoffs
			r.abort(r.ctx.Err())
		}
	}
	return r.reads.Arrivals()
}

func (r *Request) receive(arrivals []tier.Arrival) {
	for _, a := range arrivals {
		if t := &r.tasks[a.Task]; t.phase == reading {
			t.cells[a.Row] = a.Cell
			t.note(a.Err)
			t.pending--
			if r.observer != nil {
				r.noteKeyAnswered(t, a.Row, a.Tier)
			}
		}
	}
}

// finishArrived settles the tasks whose keys have all arrived, or whose deadline has passed. Shared reads have deadlines of their own.
func (r *Request) finishArrived() {
	now := time.Now()
	r.reading = slices.DeleteFunc(r.reading, func(t *task) bool {
		if t.shared != nil {
			t.collect(&r.arena)
		}
		if t.pending > 0 && (t.shared != nil || now.Before(t.deadline)) {
			return false
		}
		r.enter(sourceSpan(t.source))
		r.finishReading(t)
		r.leave(sourceSpan(t.source), nil)
		return true
	})
}
