package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/expression"
	"github.com/recod/recod/internal/frame"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
)

// pass is one trip through a scene's steps: of the recalled candidates, or of the fallback.
type pass struct {
	frame.Frame
	number    int // 1 for main, 2 for fallback
	view      view
	entries   []*plan.Entry
	lists     []*value.List    // what each entry brought
	broughtBy []int32          // by row: the first entry that did
	inputs    [][]value.Column // by stage: what its step was given, or nothing if it did not run

	page   []int32 // the rows that are served
	above  int     // positions on the page before them, once it is known
	fields []expression.Result
}

// Run makes a scene's page. The error is a *Failure if something that the scene cannot do without
// failed, or else that of ctx.
func (r *Request) Run(ctx context.Context, scene *plan.Scene) error {
	r.scene, r.limit = scene, cmp.Or(r.limit, scene.Limit)
	r.startClock(ctx, scene.Timeout, len(scene.Gates))
	r.main.begin(r, 1, scene.Recall)
	r.fallback.begin(r, 2, scene.Fallback)

	if !r.await(func() bool { return all(r.pollEntries(&r.main), r.pollGate(scene.NeverGate, nil)) }) {
		return r.err
	}
	r.evalNever()
	r.cutoff = lastCutoff
	if len(scene.Fallback) > 0 {
		r.cutoff = middleCutoff
	}
	r.runPass(&r.main)
	if r.room() > 0 && len(scene.Fallback) > 0 && r.await(func() bool { return r.pollEntries(&r.fallback) }) {
		r.cutoff = lastCutoff
		r.runPass(&r.fallback)
	}
	r.cutoff = lastCutoff
	r.evalFields()
	// With no items, some reads were not needed after all. Whether one of them fails the request must
	// not depend on how soon it arrives.
	r.await(func() bool { r.pollScene(); return r.allSettled && len(r.reading) == 0 })
	return r.err
}

// all is && for polls, where each must run.
func all(a, b bool) bool { return a && b }

func (p *pass) begin(r *Request, number int, entries []*plan.Entry) {
	p.number, p.entries, p.view = number, entries, view{request: r, pass: p}
	p.page, p.above, p.lists = nil, 0, p.lists[:0]
	for len(p.inputs) < len(r.scene.Stages) {
		p.inputs = append(p.inputs, nil)
	}
	for i := range p.inputs {
		p.inputs[i] = p.inputs[i][:0]
	}
}

// room is how many positions of the page are still empty.
func (r *Request) room() int { return r.limit - len(r.main.page) - len(r.fallback.page) }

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
		ids, err := r.evalOnce(e, expression.UseDefaults)
		if err != nil {
			r.abort(&Failure{`an expression in "never"`, err})
			return
		}
		r.never = append(r.never, ids.List())
	}
}

func (r *Request) runPass(p *pass) {
	r.recall(p)
	if len(r.scene.Only) > 0 && r.await(func() bool { return r.pollGate(r.scene.OnlyGate, p) }) {
		r.applyOnly(p)
	}
	for i, stage := range r.scene.Stages {
		ready := func() bool {
			r.pollAll(stage.Ahead, p)
			return r.pollGate(stage.Gate, p)
		}
		if len(p.Rows()) > 0 && r.await(ready) && !r.gates[stage.Index].closed {
			r.runStage(p, i, stage)
		}
	}
	p.page = p.Cut(r.room())
}

// applyOnly keeps the items that are known to meet every condition.
func (r *Request) applyOnly(p *pass) {
	for _, condition := range r.scene.Only {
		if r.tooLateFor(p) {
			r.degrade(r.scene.OnlyGate.Name, expression.ErrOutOfTime)
			p.SetOrder(nil)
		}
		holds := r.machine.Eval(condition.Program, &p.view, p.Size(), p.Rows(), expression.Undecided)
		if holds.Err != nil {
			r.degrade(r.scene.OnlyGate.Name, fmt.Errorf("%s: %w", condition.Text, holds.Err))
		}
		p.Keep(func(row int32) bool { return holds.Nums[row] != 0 && holds.Fault(row) == expression.OK })
	}
}

// tooLateFor reports whether the time is up for more work on a pass. A small one always goes on:
// finishing it takes no longer than noticing, and gives the right page.
func (r *Request) tooLateFor(p *pass) bool {
	const small = 1000
	return len(p.Rows()) > small && time.Until(r.machine.Deadline) <= 0
}

// runStage evaluates a stage's inputs and applies its step. One that runs out of time is skipped.
func (r *Request) runStage(p *pass, index int, stage *plan.Stage) {
	if r.tooLateFor(p) {
		r.failStage(stage, expression.ErrOutOfTime)
		return
	}
	r.results = r.results[:0]
	for _, input := range stage.Inputs {
		result := r.machine.Eval(input.Program, &p.view, p.Size(), p.Rows(), input.OnFailedRead)
		if errors.Is(result.Err, expression.ErrOutOfTime) {
			r.failStage(stage, fmt.Errorf("%s: %w", input.Text, result.Err))
			return
		} else if result.Err != nil {
			r.degrade(stage.Name, fmt.Errorf("%s: %w", input.Text, result.Err))
		}
		r.results = append(r.results, result)
	}
	for i, input := range stage.Inputs {
		p.inputs[index] = append(p.inputs[index], r.soundColumn(p, stage, input, &r.results[i]))
	}

	r.call = frame.Call{
		Frame: &p.Frame, Inputs: p.inputs[index], Wanted: p.Size(),
		Context: r.ctx, Now: r.machine.Now, Seed: r.machine.Seed,
		Deadline: r.machine.Deadline, Timeout: r.scene.Timeout, Patient: r.patient,
	}
	if index == len(r.scene.Stages)-1 {
		r.call.Wanted = r.room()
	}
	if p == &r.fallback && len(r.main.inputs[index]) == len(stage.Inputs) {
		r.call.Placed, r.call.PlacedInputs = r.main.page, r.main.inputs[index]
	}
	if err := stage.Step.Apply(&r.call); err != nil {
		r.failStage(stage, err)
	}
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
	if result.Faults != nil {
		p.Keep(func(row int32) bool { return result.Faults[row] != expression.Erred })
	}
	if result.Faults != nil && input.OnFailedRead == expression.Undecided {
		column = r.arena.NewColumn(value.FlagType, p.Size())
		for _, row := range p.Rows() {
			column.Nums[row] = value.Bit(result.Faults[row] == expression.FailedRead || result.Nums[row] != 0)
		}
	}
	if input.Finite && column.Type == value.NumberType {
		before := len(p.Rows())
		p.Keep(func(row int32) bool { return value.Finite(column.Nums[row]) || column.IsNil(row) })
		if len(p.Rows()) < before {
			r.degrade(stage.Name, fmt.Errorf("%s: %w", input.Text, errNotFinite))
		}
	}
	return column
}
