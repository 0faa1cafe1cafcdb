package request

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// Change is what one action of an event does to one key.
type Change struct {
	*plan.Action
	KeyPart string
	// Names are the ids to change in a list, or the name of the field to change in a record.
	Names []string
	// Number is what the action adds to each count, if it has an Amount.
	Number float64
}

// Changes is what an event does.
type Changes struct {
	All []Change
	// Unfilled are the actions that were skipped because the params do not fill their key, as for an anonymous visitor.
	Unfilled []*plan.Action
	size     int // the total number of Names
}

var errTooManyChanges = fmt.Errorf("the event changes more than the limit of %d ids and fields", limit.EventChanges)

// Changes evaluates an event's actions for each of its items, and changes nothing. The error is a *Failure if a source
// that an action needs could not be read.
func (r *Request) Changes(ctx context.Context, event *plan.Event, items []string) (changes Changes, err error) {
	if spans := r.recordSpans(ctx); spans != nil {
		spans.trace.NoteEvent(event.Name)
		defer spans.finish(&err)
	}
	defer r.arena.Recover(&err)
	r.startClock(ctx, ignoredTimeout, 0)
	p := r.passOf(items)
	allRead := func() bool {
		all := true
		for _, action := range event.Actions {
			all = r.pollAll(action.Needs, p) && all
		}
		return all
	}
	if !r.await(allRead) {
		return changes, r.err
	}
	for _, action := range event.Actions {
		e := actionEvaluator{Request: r, action: action, items: p, changes: &changes}
		if err := e.run(); err != nil {
			return changes, err
		}
	}
	return changes, nil
}

// actionEvaluator works out the changes of one action.
type actionEvaluator struct {
	*Request
	action  *plan.Action
	items   *pass
	changes *Changes

	rows []int32 // the items that the action applies to
	err  error   // the first expression's failure
}

func (e *actionEvaluator) run() error {
	a := e.action
	e.rows = e.arena.CopyOf(e.items.Rows())
	if holds := e.eval(a.When); holds.Nums != nil && e.err == nil {
		e.rows = slices.DeleteFunc(e.rows, func(row int32) bool { return holds.Nums[row] == 0 })
	}
	if len(e.rows) == 0 || e.err != nil {
		return e.err
	}
	keys := e.keys()
	if len(e.rows) == 0 || e.err != nil {
		return e.err
	}
	ids := e.eval(a.IDs)
	amounts := e.eval(a.Amount)
	var field []string
	if a.Field != nil {
		field = []string{a.Field.Name}
	}
	for i := 0; i < len(e.rows) && e.err == nil; i++ {
		row := e.rows[i]
		change := Change{Action: a, Names: field}
		switch {
		case a.IDs != nil:
			change.Names = detachIDs(ids.Refs[row].(*value.List))
		case a.Field == nil:
			change.Names = e.items.IDs.Texts()[row : row+1 : row+1]
		}
		if a.Adds() {
			change.Number = amounts.Nums[row]
			if math.IsNaN(change.Number) || math.Abs(change.Number) > limit.EventAmount {
				return fmt.Errorf("the amount %s is %v, and must be a number between %v and %v", a.Amount.Text, change.Number, -limit.EventAmount, limit.EventAmount)
			}
		}
		if keys.Texts != nil {
			e.add(change, keys.Texts[row])
			continue
		}
		for _, key := range keys.Refs[row].(*value.List).Entries() {
			e.add(change, key.ID)
		}
	}
	return e.err
}

// keys returns, by row, a key part or a list of key parts. It drops the rows that have none.
func (e *actionEvaluator) keys() value.Column {
	template := e.action.Source.Key
	if e.action.Keys != nil {
		lists := e.eval(e.action.Keys)
		e.rows = slices.DeleteFunc(e.rows, func(row int32) bool { return e.err != nil || lists.Refs[row].(*value.List).Len() == 0 })
		return lists
	}
	keyParts := e.machine.KeyParts(template, &e.items.view, e.items.Size(), e.rows)
	e.check(&keyParts, template.Text)
	e.rows = slices.DeleteFunc(e.rows, func(row int32) bool { return e.err != nil || keyParts.Texts[row] == "" })
	if len(e.rows) == 0 && !slices.ContainsFunc(template.Placeholders, func(p *expression.Program) bool { return p.PerRow }) {
		e.changes.Unfilled = append(e.changes.Unfilled, e.action)
	}
	return keyParts.Column
}

// add appends a change to one key. It joins the change to the one before if only their ids differ, as for a page of items.
func (e *actionEvaluator) add(change Change, keyPart string) {
	all := e.changes.All
	template := e.action.Source.Key
	e.changes.size += len(change.Names)
	switch {
	case e.changes.size > limit.EventChanges:
		e.err = errTooManyChanges
	case len(change.Names) == 0 || change.Adds() && change.Number == 0:
	case e.action.Keys != nil && !template.CanProduce(template.Key(keyPart)):
		e.err = fmt.Errorf("%s gives %.100q, which does not fill the key %q", e.action.Keys.Text, keyPart, template.Text)
	case len(all) > 0 && all[len(all)-1].Action == e.action && all[len(all)-1].KeyPart == keyPart && all[len(all)-1].Number == change.Number:
		all[len(all)-1].Names = append(all[len(all)-1].Names, change.Names...)
	default:
		change.KeyPart = strings.Clone(keyPart)
		change.Names = slices.Clip(change.Names) // Several keys can share the names, so an append must copy them.
		e.changes.All = append(e.changes.All, change)
	}
}

// eval evaluates one of the action's expressions, which may be nil, for the rows that are left.
func (e *actionEvaluator) eval(x *plan.Expr) value.Column {
	if x == nil || e.err != nil {
		return value.Column{}
	}
	result := e.machine.Eval(x.Program, &e.items.view, e.items.Size(), e.rows, expression.NeedReads)
	e.check(&result, x.Text)
	return result.Column
}

// check records why an expression has no result for some row.
func (e *actionEvaluator) check(result *expression.Result, text string) {
	for i := 0; i < len(e.rows) && e.err == nil; i++ {
		e.err = faultError(&result.Faults, e.rows[i], text)
	}
	switch {
	case errors.Is(e.err, errNeedsFailed):
		e.err = new(e.degraded[0]) // the first source that failed
	case errors.Is(e.err, expression.ErrOutOfTime):
		e.err = &Failure{e.action.Source.Name, e.err}
	}
}

// detachIDs returns the ids of a list, copied out of the request's memory.
func detachIDs(list *value.List) []string {
	ids := list.IDs()
	for i, id := range ids {
		ids[i] = strings.Clone(id)
	}
	return ids
}
