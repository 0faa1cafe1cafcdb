package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// pass is one set of candidates. Those of recall and of the fallback each take a trip through the
// scene's steps, and those of the pins do not.
type pass struct {
	frame.Frame
	number    int
	view      view
	entries   []*plan.Entry
	lists     []*value.List    // what each entry brought
	merged    *value.List      // the ids of them all, by row
	broughtBy []int32          // by row: the first entry that did
	inputs    [][]value.Column // by stage: what its step was given, or nothing if it did not run
	ran       []bool           // by stage
	// unknownNames has, by slot, the rows at which item.NAME is unknown, or nil if there are none.
	unknownNames [][]bool

	page      []int32   // the rows that are served
	positions []float64 // by row: where on the page, once that is known
	fields    []expression.Result
}

// The numbers of the passes.
const mainPass, fallbackPass, pinsPass = 1, 2, 3

// Run makes a scene's page. The error is a *Failure if something that the scene cannot do without
// failed, or a refusal of package memory, or else that of ctx.
func (r *Request) Run(ctx context.Context) (err error) {
	defer r.stopCharging(&err)
	defer r.arena.Recover(&err)
	scene := r.scene
	r.limit = cmp.Or(r.limit, scene.Limit)
	r.startClock(ctx, scene.Timeout, len(scene.Gates))
	r.main.begin(r, mainPass, scene.Recall)
	r.fallback.begin(r, fallbackPass, scene.Fallback)
	r.pins.begin(r, pinsPass, scene.Pinned)

	if !r.await(func() bool {
		return all(r.pollEntries(&r.main), r.pollEntries(&r.pins), r.pollGate(scene.NeverGate, nil))
	}) {
		return r.err
	}
	r.enter(Span{Part: NeverPart})
	r.evalNever()
	r.leave(Span{Part: NeverPart}, nil)
	r.cutoff = lastCutoff
	if len(scene.Fallback) > 0 {
		r.cutoff = middleCutoff
	}
	if len(scene.Pins) == 0 {
		r.gather(&r.main)
	} else {
		r.gather(&r.main, &r.pins)
		r.enter(Span{Part: PinsPart})
		r.choosePins()
		r.leave(Span{Part: PinsPart}, nil)
	}
	r.rank(&r.main)
	if len(scene.Fallback) > 0 && r.room() == 0 {
		r.feed.leftOver = true
	} else if len(scene.Fallback) > 0 && r.await(func() bool { return r.pollEntries(&r.fallback) }) {
		r.cutoff = lastCutoff
		r.gather(&r.fallback)
		r.rank(&r.fallback)
	}
	r.cutoff = lastCutoff
	r.layOutPage()
	r.enter(Span{Part: FieldsPart})
	r.describePage()
	r.leave(Span{Part: FieldsPart}, nil)
	// With no items, some reads were not needed after all. Whether one of them fails the request must
	// not depend on how soon it arrives.
	r.await(func() bool { r.pollScene(); return r.allSettled && len(r.reading) == 0 })
	r.enter(Span{Part: CursorPart})
	r.advance()
	r.leave(Span{Part: CursorPart}, nil)
	if r.err == nil {
		r.chargePage()
	}
	return r.err
}

// all is && for polls, where each must run.
func all(polls ...bool) bool { return !slices.Contains(polls, false) }

func (p *pass) begin(r *Request, number int, entries []*plan.Entry) {
	p.number, p.entries, p.view = number, entries, view{request: r, pass: p}
	p.page = nil
	p.positions = nil
	p.lists = p.lists[:0]
	p.ran = resize(p.ran, len(r.scene.Stages))
	p.unknownNames = resize(p.unknownNames, len(r.scene.Named))
	for len(p.inputs) < len(r.scene.Stages) {
		p.inputs = append(p.inputs, nil)
	}
	for i := range p.inputs {
		p.inputs[i] = p.inputs[i][:0]
	}
}

// room is how many positions of the page are still empty.
func (r *Request) room() int {
	return r.limit - r.feed.pinsDue - len(r.main.page) - len(r.fallback.page)
}

func (r *Request) pollEntries(p *pass) bool {
	ready := true
	for _, entry := range p.entries {
		ready = all(r.pollGate(entry.Gate, nil), ready)
	}
	return ready
}

// evalNever evaluates the `never` lists. A source that failed and may be done without counts as
// empty, so that the rest of its expression still holds; any other error fails the request.
func (r *Request) evalNever() {
	r.never = r.never[:0]
	for _, e := range r.scene.Never {
		ids, err := r.evalOnce(e, expression.NeedScalars)
		if errors.Is(err, errNeedsFailed) {
			err = errBlankInNever(e)
		}
		if err != nil {
			r.abort(&Failure{`an expression in "never"`, err})
			return
		}
		r.never = append(r.never, ids.List())
	}
}

// gather gives passes the candidates that the scene's guarantees allow. Their reads travel together.
func (r *Request) gather(passes ...*pass) {
	for _, p := range passes {
		span := Span{Part: MergePart, pass: p}
		r.enter(span)
		r.recall(p)
		r.leave(span, nil)
	}
	ready := func() bool {
		ready := true
		for _, p := range passes {
			ready = all(r.pollGate(r.scene.OnlyGate, p), ready)
		}
		return ready
	}
	if len(r.scene.Only) > 0 && r.await(ready) {
		for _, p := range passes {
			r.applyOnly(p)
		}
	}
}

// rank takes a pass through the steps, and gives it as much of the page as is left.
func (r *Request) rank(p *pass) {
	r.withoutPins(p)
	for i, stage := range r.scene.Stages {
		ready := func() bool {
			r.pollAll(stage.Ahead, p)
			return r.pollGate(stage.Gate, p)
		}
		if len(p.Rows()) == 0 || stage.RecallOnly && p != &r.main || !r.await(ready) {
			continue
		}
		if r.gates[stage.Index].closed {
			if r.observer != nil {
				r.observer.Note(Event{Kind: StageClosed, pass: p, stage: stage})
			}
			r.trackStage(p, stage, nil, nil)
			continue
		}
		before := len(p.Rows())
		span := Span{Part: StagePart, Index: i, pass: p}
		r.enter(span)
		unknown := r.unknownOutputs(p, stage)
		err := r.runStage(p, i, stage)
		r.trackStage(p, stage, unknown, err)
		r.leave(span, err)
		p.ran[i] = err == nil
		if err != nil {
			r.failStage(stage, err)
		}
		r.feed.leftOver = r.feed.leftOver || stage.Defers && len(p.Rows()) < before
	}
	r.feed.leftOver = r.feed.leftOver || len(p.Rows()) > r.room()
	span := Span{Part: PagePart, pass: p}
	r.enter(span)
	p.page = p.Cut(r.room())
	r.leave(span, nil)
}

// tooLateFor reports whether the time is up for more work on a pass. A small one always goes on:
// finishing it takes no longer than noticing, and gives the right page.
func (r *Request) tooLateFor(p *pass) bool {
	const small = 1000
	return len(p.Rows()) > small && time.Until(r.machine.Deadline) <= 0
}

// runStage evaluates a stage's inputs and applies its step. The error says why it could not.
func (r *Request) runStage(p *pass, index int, stage *plan.Stage) error {
	if r.tooLateFor(p) && !stage.MustRun {
		return expression.ErrOutOfTime
	}
	r.results = r.results[:0]
	for _, input := range stage.Inputs {
		if input.Undecided != plan.UseDefaults {
			r.results = append(r.results, expression.Result{Column: r.decide(p, stage.Name, input)})
			continue
		}
		result := r.machine.Eval(input.Program, &p.view, p.Size(), p.Rows(), expression.NeedNothing)
		if errors.Is(result.Err, expression.ErrOutOfTime) {
			return fmt.Errorf("%s: %w", input.Text, result.Err)
		} else if result.Err != nil {
			r.degrade(stage.Name, fmt.Errorf("%s: %w", input.Text, result.Err))
		}
		r.results = append(r.results, result)
	}
	for i, input := range stage.Inputs {
		p.inputs[index] = append(p.inputs[index], r.soundColumn(p, stage, input, &r.results[i]))
	}

	r.call = frame.Call{
		Frame: &p.Frame, Inputs: p.inputs[index], Wanted: p.Size(), Recalled: p.lists,
		Context: r.ctx, Now: r.machine.Now, Seed: r.machine.Seed,
		Deadline: r.machine.Deadline, Timeout: r.scene.Timeout, IgnoreTimeouts: r.ignoreTimeouts,
	}
	if r.feed.cursor != nil {
		r.call.Earlier = r.feed.cursor.Notes[stage.NotesKey]
	}
	if p == &r.fallback && len(r.main.inputs[index]) == len(stage.Inputs) {
		r.call.Placed = r.main.page
		r.call.PlacedInputs = r.main.inputs[index]
	}
	switch {
	case index < len(r.scene.Stages)-1:
	case r.rankAll && stage.Plugin == nil:
		return r.applyOffTheClock(stage.Step)
	default:
		r.call.Wanted = r.room() + min(r.scene.Depth, 1) // one more shows whether the feed goes on
	}
	return stage.Step.Apply(&r.call)
}

// applyOffTheClock has the last step rank every item, for an account. That is more work than the page
// takes, so it must not count against the timeout.
func (r *Request) applyOffTheClock(step frame.Step) error {
	began := time.Now()
	r.call.Deadline = began.Add(ignoredTimeout)
	err := step.Apply(&r.call)
	took := time.Since(began)
	r.started = r.started.Add(took)
	r.machine.Deadline = r.machine.Deadline.Add(took)
	return err
}

// failStage goes on without a stage, if the scene can and the caller is still there.
func (r *Request) failStage(stage *plan.Stage, err error) {
	switch {
	case errors.Is(err, context.Canceled):
		r.abort(err)
	case stage.Essential:
		r.abort(&Failure{stage.Name, err})
	default: // which matters more than any item that its inputs dropped
		r.degraded = slices.DeleteFunc(r.degraded, func(f Failure) bool { return f.Name == stage.Name })
		r.degrade(stage.Name, SkippedError{err})
	}
}

// soundColumn drops the rows at which an input has no usable value, and returns its column.
func (r *Request) soundColumn(p *pass, stage *plan.Stage, input plan.Input, result *expression.Result) value.Column {
	column := result.Column
	if result.ByRow != nil {
		p.Keep(func(row int32) bool { return result.ByRow[row] != expression.Erred })
	}
	if input.Finite && column.Type == value.NumberType {
		nums := column.Nums
		unsound := func(row int32) bool { return !value.Finite(nums[row]) && !column.IsNil(row) }
		if slices.ContainsFunc(p.Rows(), unsound) {
			p.Keep(func(row int32) bool { return !unsound(row) })
			r.degrade(stage.Name, fmt.Errorf("%s: %w", input.Text, errNotFinite))
		}
	}
	return column
}
