package events

import (
	"context"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
)

// Replayer follows the changes that the events of a log make.
type Replayer interface {
	// EditList is given each change to a list, other than an addition to a counter. It must make the change if the action has an Edit.
	EditList(ctx context.Context, action *plan.Action, keyPart string, change plan.ListChange) error
	// Subtracted is told of an action that has added a negative amount.
	Subtracted(action *plan.Action)
}

// Replay is like Record, for an event of a log. It leaves out the work that only makes an event durable, which would cost a
// long list's length for each event: the Replayer makes the changes to plain lists, and removals from counters wait for a flush.
// Replay never flushes, so the caller must bound the sums with FlushSource.
// The actions are evaluated with in, to which Replay adds the event's params and time.
func (r *Recorder) Replay(ctx context.Context, event Event, in runner.Input, replayer Replayer) error {
	p, err := r.prepare(ctx, event, in, false)
	if err != nil {
		return err
	}
	for _, change := range p.changes {
		if change.Number < 0 {
			replayer.Subtracted(change.Action)
		}
		if change.Adds() {
			continue
		}
		if change.Resets {
			r.editors[change.Source].Add(change.KeyPart, p.addition(change))
		}
		if err := replayer.EditList(ctx, change.Action, change.KeyPart, p.listChange(change)); err != nil {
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

// Pending returns the number of unwritten sums of a source whose counters the events change.
func (r *Recorder) Pending(s *plan.Source) int { return r.editors[s].Pending() }
