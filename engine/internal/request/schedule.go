package request

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
)

// The scheduler is a loop, not a goroutine per source. Each round polls everything that the scene
// wants, which starts whatever has become ready; then the reads started are sent together; then,
// only if something needed is still out, it sleeps until an arrival or a deadline. A request that
// the cache can answer goes through once, with no goroutine and no timer.

// Reads end at one of these shares of the timeout, so that a slow store leaves time for what
// follows: recall at the first; records at the second, if fallback is still to come; all at the third.
var cutoffs = [...]float64{0.6, 0.78, 0.9}

const (
	recallCutoff, middleCutoff, lastCutoff = 0, 1, 2

	leastWait = 0.05 // a read that starts this close to a cutoff gets the next
	cpuCutoff = 0.96
)

var (
	errTimeout     = errors.New("the read timed out")
	errNeedsFailed = errors.New("it needs a source that failed")
)

type schedule struct {
	started        time.Time
	timeout        time.Duration
	ignoreTimeouts bool
	cutoff         int // the earliest that a read started now gets

	tasks   []task  // each source for the request, and then for each pass
	reading []*task // those that wait on a store
	gates   []gateState
	round   int
	// allSettled is set once the sources that are not per item, or late, have all settled.
	allSettled bool
}

type gateState struct {
	passed int // of the conditions
	closed bool
	err    error // of the condition that closed it
}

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

// await runs the scheduler until ready, which polls what the caller needs, returns true.
// It returns false if the request has ended.
func (r *Request) await(ready func() bool) bool {
	for r.err == nil {
		r.round++
		isReady := ready()
		r.pollScene()
		r.reads.Send(r.timeout)
		if isReady || r.err != nil {
			break
		}
		r.sleep()
	}
	return r.err == nil
}

// pollScene advances what later parts of the scene will need, so that it travels with what is needed now.
func (r *Request) pollScene() {
	if r.allSettled || r.scene == nil {
		return
	}
	r.allSettled = true
	for _, g := range r.scene.Gates {
		if !g.Late && !r.pollGate(g, nil) {
			r.allSettled = false
		}
	}
}

// pollGate reports whether a gate is closed, or open with all that it needs settled.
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

// closes reports whether a condition closes its gate, and why the condition cannot be decided, if it cannot.
func (r *Request) closes(g *plan.Gate, when *plan.Expr) (bool, error) {
	if g.MustRun {
		holds, err := r.evalOnce(when, expression.NeedValues)
		return err == nil && holds.Num == 0, err
	}
	holds, err := r.evalOnce(when, expression.NeedReads)
	return err != nil || holds.Num == 0, err
}

// skip names a part of the scene in degraded, unless the cause is a source that is named already.
func (r *Request) skip(g *plan.Gate, err error) {
	if err != nil && !errors.Is(err, errNeedsFailed) {
		r.degrade(g.Name, err)
	}
}

func (r *Request) pollAll(sources []*plan.Source, p *pass) bool {
	all := true
	for _, s := range sources {
		all = r.poll(s, p) && all
	}
	return all
}

// poll takes a source as far as it can go without waiting, and reports whether it has settled.
// With no pass, a per-item source goes as far as it can without the items.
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
	if gate := s.Gate(); gate != nil && !t.admitted {
		if !r.pollAll(gate.Sources, nil) {
			return false
		}
		r.enter(sourceSpan(s))
		holds, err := r.evalOnce(gate, expression.NeedReads)
		r.trackSource(t, gate.Program, nil)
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

// sleep waits until a read arrives or runs out of time, and settles the tasks that that finishes.
func (r *Request) sleep() {
	r.enter(Span{Part: WaitPart})
	soonest := slices.MinFunc(r.reading, func(a, b *task) int { return a.deadline.Compare(b.deadline) })
	timer := time.NewTimer(time.Until(soonest.deadline))
	defer timer.Stop()
	select {
	case <-r.reads.Wake():
	case <-timer.C:
	case <-r.ctx.Done():
		if errors.Is(r.ctx.Err(), context.Canceled) { // a deadline is covered by the cutoffs
			r.abort(r.ctx.Err())
		}
	}
	for _, a := range r.reads.Arrivals() {
		if t := &r.tasks[a.Task]; t.phase == reading {
			t.cells[a.Row] = a.Cell
			t.note(a.Err)
			t.pending--
			if r.observer != nil {
				r.noteKeyAnswered(t, a.Row, a.Tier)
			}
		}
	}
	r.leave(Span{Part: WaitPart}, nil)
	now := time.Now()
	r.reading = slices.DeleteFunc(r.reading, func(t *task) bool {
		if t.pending > 0 && now.Before(t.deadline) {
			return false
		}
		r.enter(sourceSpan(t.source))
		r.finishReading(t)
		r.leave(sourceSpan(t.source), nil)
		return true
	})
}
