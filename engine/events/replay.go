package events

import (
	"context"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
)

// EditList is given each change that an action makes to a list, other than an addition to a counter. It must make the change
// if the action has an Edit.
type EditList func(action *plan.Action, keyPart string, change plan.ListChange) error

// Replay is like Record, for an event of a log. It leaves out the work that only makes an event durable, which would cost a
// long list's length for each event: edit makes the changes to plain lists, and removals from counters wait for a flush.
// The actions are evaluated with in, to which Replay adds the event's params and time.
func (r *Recorder) Replay(ctx context.Context, event Event, in runner.Input, edit EditList) error {
	p, err := r.prepare(ctx, event, in)
	if err != nil {
		return err
	}
	if err := r.awaitRoom(ctx, p); err != nil {
		return err
	}
	for _, change := range p.changes {
		if change.Adds() {
			continue
		}
		if change.Resets {
			r.editors[change.Source].Add(change.KeyPart, p.addition(change))
		}
		if err := edit(change.Action, change.KeyPart, p.listChange(change)); err != nil {
			return &Failure{Name: change.Source.Name, Err: err}
		}
	}
	r.add(p)
	return nil
}

// FlushSource is like Flush, for one source whose counters the events change.
func (r *Recorder) FlushSource(ctx context.Context, s *plan.Source) error {
	return r.flushers[s].flush(ctx, 0)
}
