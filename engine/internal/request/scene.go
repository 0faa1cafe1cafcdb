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

// pass is one set of candidates: those of the recall, the fallback or the pins. The recall and the fallback each go
// through the scene's steps, and the pins do not.
type pass struct {
	frame.Frame
	number           int // mainPass, fallbackPass or pinsPass
	view             view
	entries          []*plan.Entry
	lists            []*value.List    // what each entry brought
	scored           []scoredList     // the lists in which all the pass's ids have been looked up
	rowsOf           [][]int32        // by entry: the row of each id that it brought, or -1 if that is past the limit on candidates
	positionsByEntry [][]int32        // the results of positionsIn so far
	broughtBy        []int32          // by row: the index of the first entry that brought the item
	inputs           [][]value.Column // by stage: the columns that its step was given; empty if the step did not run
	ran              []bool           // by stage: whether its step ran and succeeded
	// unknownNames has, by slot, the rows at which item.NAME is unknown, or nil if there are none.
	unknownNames [][]bool

	page      []int32             // the rows that are served
	positions []float64           // by row: the position on the page, from 1; nil until the page is laid out
	fields    []expression.Result // the value of each of the scene's fields
}

// The numbers of the passes.
const mainPass, fallbackPass, pinsPass = 1, 2, 3

// Run makes the scene's page. The error is a *Failure of something that the scene cannot do without, a refusal of package
// memory, or the error of ctx.
func (r *Request) Run(ctx context.Context) error { return r.runWithin(ctx, r.scene.Timeout) }

func (r *Request) runWithin(ctx context.Context, timeout time.Duration) (err error) {
	if spans := r.recordSpans(ctx); spans != nil {
		defer spans.finish(&err)
	}
	defer r.stopCharging(&err)
	defer r.arena.Recover(&err)
	r.limit = cmp.Or(r.limit, r.scene.Limit)
	r.startClock(ctx, timeout, len(r.scene.Gates))
	if r.scene.SceneRows != nil {
		r.compose()
	} else {
		r.makePage()
	}
	return r.err
}

func (r *Request) beginPasses() {
	r.main.begin(r, mainPass, r.scene.Recall)
	r.fallback.begin(r, fallbackPass, r.scene.Fallback)
	r.pins.begin(r, pinsPass, r.scene.PinEntries)
}

// itemCutoff returns the cutoff for the records of the recalled items.
func (r *Request) itemCutoff() int {
	if len(r.scene.Fallback) > 0 {
		return middleCutoff
	}
	return lastCutoff
}

// makePage makes the page of a scene that recalls its own items.
func (r *Request) makePage() {
	scene := r.scene
	r.beginPasses()
	if !r.await(func() bool {
		return all(r.pollEntries(&r.main), r.pollEntries(&r.pins), r.pollGate(scene.NeverGate, nil))
	}) {
		return
	}
	r.enter(Span{Part: NeverPart})
	r.evalNever()
	r.leave(Span{Part: NeverPart}, nil)
	r.cutoff = r.itemCutoff()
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
		r.feed.hasLeftovers = true
	} else if len(scene.Fallback) > 0 && r.await(func() bool { return r.pollEntries(&r.fallback) }) {
		r.cutoff = lastCutoff
		r.gather(&r.fallback)
		r.rank(&r.fallback)
	}
	r.cutoff = lastCutoff
	r.layOutPage()
	r.enter(Span{Part: FieldsPart})
	r.evalRowsAndFields()
	r.leave(Span{Part: FieldsPart}, nil)
	// A page with no items did not wait for all its reads. Wait for them now, so that whether a failed read
	// fails the request does not depend on how soon the read arrives.
	r.await(func() bool {
		r.pollScene()
		return r.allSettled && len(r.reading) == 0
	})
	if r.err != nil {
		return
	}
	if r.row != nil {
		r.evalTitle()
	} else {
		r.enter(Span{Part: CursorPart})
		r.makeCursor()
		r.leave(Span{Part: CursorPart}, nil)
	}
	r.chargePage()
}

// all is && without the short circuit, because every poll must run to start its reads.
func all(polls ...bool) bool { return !slices.Contains(polls, false) }

// begin resets a pooled pass for a new request.
func (p *pass) begin(r *Request, number int, entries []*plan.Entry) {
	p.number = number
	p.entries = entries
	p.view = view{request: r, pass: p}
	p.page = nil
	p.positions = nil
	p.lists = p.lists[:0]
	p.rowsOf = p.rowsOf[:0]
	p.positionsByEntry = resize(p.positionsByEntry, len(entries))
	p.ran = resize(p.ran, len(r.scene.Stages))
	p.unknownNames = resize(p.unknownNames, len(r.scene.SlotDefaults))
	for len(p.inputs) < len(r.scene.Stages) {
		p.inputs = append(p.inputs, nil)
	}
	for i := range p.inputs {
		p.inputs[i] = p.inputs[i][:0]
	}
}

// room returns how many positions of the page are still empty.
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

// evalNever evaluates the `never` lists. A failed source that the scene can do without counts as empty, so that the rest
// of its expression still applies. Any other error fails the request.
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

// gather gives each pass the candidates that `never` and `only` allow. The passes' reads are batched together.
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

// rank takes a pass through the steps, and fills the rest of the page from the pass.
func (r *Request) rank(p *pass) {
	r.withoutPins(p)
	for i, stage := range r.scene.Stages {
		ready := func() bool {
			r.pollAll(stage.Prefetch, p)
			return r.pollGate(stage.Gate, p)
		}
		if len(p.Rows()) == 0 || stage.RecallOnly && p != &r.main || !r.await(ready) {
			continue
		}
		if r.gates[stage.Index].closed {
			if r.observer != nil {
				r.observer.Note(Event{Kind: stageClosed, pass: p, stage: stage})
			}
			r.markUnknownOutputs(p, stage, nil, nil)
			continue
		}
		before := len(p.Rows())
		span := Span{Part: StagePart, Index: i, Stage: stage, pass: p}
		r.enter(span)
		unknown := r.unknownOutputs(p, stage)
		err := r.runStage(p, i, stage)
		r.markUnknownOutputs(p, stage, unknown, err)
		r.leave(span, err)
		p.ran[i] = err == nil
		if err != nil {
			r.failStage(stage, err)
		}
		r.feed.hasLeftovers = r.feed.hasLeftovers || stage.MayKeepLater && len(p.Rows()) < before
	}
	r.feed.hasLeftovers = r.feed.hasLeftovers || len(p.Rows()) > r.room()
	span := Span{Part: PagePart, pass: p}
	r.enter(span)
	p.page = p.Cut(r.room())
	r.leave(span, nil)
}

// outOfTimeFor reports whether the time is up for more work on a pass. A small pass always continues, because finishing it
// is quick and gives the right page.
func (r *Request) outOfTimeFor(p *pass) bool {
	const small = 1000
	return len(p.Rows()) > small && time.Until(r.machine.Deadline) <= 0
}

// runStage evaluates a stage's inputs and applies its step. The error says why the stage had to be skipped.
func (r *Request) runStage(p *pass, index int, stage *plan.Stage) error {
	if r.outOfTimeFor(p) && !stage.MustRun {
		return expression.ErrOutOfTime
	}
	r.results = r.results[:0]
	for _, input := range stage.Inputs {
		result, err := r.evalInput(p, stage.Name, input)
		if err != nil {
			return err
		}
		r.results = append(r.results, result)
	}
	for i, input := range stage.Inputs {
		p.inputs[index] = append(p.inputs[index], r.usableColumn(p, stage, input, &r.results[i]))
	}

	r.call = frame.Call{
		Frame: &p.Frame, Inputs: p.inputs[index], Wanted: p.Size(), Recalled: p.rowsOf, BuiltModels: r.builtModels,
		Context: r.ctx, Now: r.machine.Now, Seed: r.machine.Seed,
		Deadline: r.machine.Deadline, Timeout: r.plannedTimeout(), IgnoreTimeouts: r.ignoreTimeouts,
	}
	if r.feed.cursor != nil {
		r.call.Earlier = r.feed.cursor.Notes[stage.NotesKey]
	}
	if p == &r.fallback && len(r.main.inputs[index]) == len(stage.Inputs) {
		r.call.Placed = r.main.page
		r.call.PlacedInputs = r.main.inputs[index]
	}
	switch {
	case index < len(r.scene.Stages)-1: // a later step may want any item
	case r.rankAll && !stage.UserCode:
		return r.applyOffTheClock(stage.Step)
	default:
		r.call.Wanted = r.room() + min(r.scene.FeedDepth, 1) // an extra item shows whether the feed continues
	}
	return stage.Step.Apply(&r.call)
}

// plannedTimeout returns the timeout that the rules give the request. A row has that of its page.
func (r *Request) plannedTimeout() time.Duration {
	if r.row != nil {
		return r.composer.page.scene.Timeout
	}
	return r.scene.Timeout
}

// evalInput evaluates one of a stage's inputs. An error at some items degrades the page under name. The error that evalInput
// returns says why the stage must be skipped.
func (r *Request) evalInput(p *pass, name string, input plan.Input) (expression.Result, error) {
	need := expression.NeedNothing
	switch input.Undecided {
	case plan.DropItem, plan.CountAsTrue:
		return expression.Result{Column: r.decide(p, name, input)}, nil
	case plan.AsMissing:
		need = expression.NeedValues
	}
	result := r.machine.Eval(input.Program, &p.view, p.Size(), p.Rows(), need)
	if errors.Is(result.Err, expression.ErrOutOfTime) {
		return result, fmt.Errorf("%s: %w", input.Text, result.Err)
	}
	if result.Err != nil {
		r.degrade(name, fmt.Errorf("%s: %w", input.Text, result.Err))
	}
	if input.Undecided == plan.AsMissing {
		return expression.Result{Column: r.withMissing(p, &result)}, nil
	}
	return result, nil
}

// applyOffTheClock has the last step rank every item, for an explanation. That is more work than the page needs, so the
// time does not count against the timeout.
func (r *Request) applyOffTheClock(step frame.Step) error {
	began := time.Now()
	r.call.Deadline = began.Add(ignoredTimeout)
	defer r.stopClockSince(began)
	return step.Apply(&r.call)
}

// failStage skips a stage that failed. It ends the request instead if the stage is essential, or if the caller has
// canceled.
func (r *Request) failStage(stage *plan.Stage, err error) {
	switch {
	case errors.Is(r.ctx.Err(), context.Canceled):
		r.abort(r.ctx.Err())
	case stage.Essential:
		r.abort(&Failure{stage.Name, err})
	default: // the skip replaces any earlier failure of the stage, which only dropped items
		r.degraded = slices.DeleteFunc(r.degraded, func(f Failure) bool { return f.Name == stage.Name })
		r.degrade(stage.Name, SkippedError{err})
	}
}

// usableColumn drops the rows at which an input has no usable value, and returns the input's column.
func (r *Request) usableColumn(p *pass, stage *plan.Stage, input plan.Input, result *expression.Result) value.Column {
	column := result.Column
	if result.ByRow != nil {
		p.Keep(func(row int32) bool { return result.ByRow[row] != expression.Erred })
	}
	if input.Finite && column.Type == value.NumberType {
		nums := column.Nums
		unusable := func(row int32) bool { return !value.Finite(nums[row]) && !column.IsNil(row) }
		if slices.ContainsFunc(p.Rows(), unusable) {
			p.Keep(func(row int32) bool { return !unusable(row) })
			r.degrade(stage.Name, fmt.Errorf("%s: %w", input.Text, errNotFinite))
		}
	}
	return column
}
