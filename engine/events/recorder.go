// Package events applies events to a plan's lists and counters. The daemon, rule tests, builds and evaluations all use a
// Recorder, so an event means the same in each.
package events

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/tier"
)

// timeout is how long one event may take.
const timeout = 5 * time.Second

// Event is something that a user did.
type Event struct {
	Name   string
	Params map[string]any
	// Items are the ids that the event is about. An empty slice that is not nil stands for a page with no items.
	Items []string
	// Time is when the event happened, and Now is when it is recorded. A zero Time means Now, and a zero Now means the present.
	Time, Now time.Time
	// ID, unless it is empty, makes a repeat of the event count once.
	ID string
	// PageID is the id of the page that led to the event. Only the journal records it.
	PageID string
	// Message is the name of the input's message that brought the event, or "". Consume sets it.
	Message string
	// RequestID is the id of the request that brought the event. Only the journal records it.
	RequestID string
}

// Failure is the error of a valid event that could not be applied. It names the source that failed.
// The event may have been applied in part, and it is safe to record it again.
type Failure = request.Failure

// Recorder applies events to the stores that a Runner reads, and that Runner's next request sees them.
// It is safe for concurrent use.
type Recorder struct {
	// Recent remembers the ids of recent events. A Recorder can share it with the Recorder that it replaces.
	Recent *RecentIDs
	// Accepted, unless it is nil, is called for each event that is not known to be a repeat, with its Time and its trimmed Items.
	// It is also given the event's user in each experiment.
	// An error from Accepted fails an event that has a Message, or that changed nothing, because nothing else has recorded it.
	Accepted func(context.Context, Event, []request.Assignment) error

	runner   *runner.Runner
	editors  map[*plan.Source]*tier.Editor
	flushers map[*plan.Source]*flusher // for the sources whose counters events change
	// isRead marks the actions that change a list which their own event reads.
	isRead     map[*plan.Action]bool
	unfinished unfinished

	reads          actionReads
	personalParams []*plan.Param
}

// Open returns a Recorder for the events of a Runner's plan. Counts reach storage at a call of Flush, or through KeepFlushing.
func Open(r *runner.Runner) (_ *Recorder, err error) {
	recorder := &Recorder{Recent: &RecentIDs{}, runner: r, editors: map[*plan.Source]*tier.Editor{}, flushers: map[*plan.Source]*flusher{}}
	recorder.isRead = readsOwnChanges(r.Plan)
	recorder.reads = actionReadsOf(r.Plan)
	recorder.personalParams = r.Plan.PersonalParams()
	for _, event := range r.Plan.Events {
		for _, action := range event.Actions {
			s := action.Source
			if recorder.editors[s] != nil {
				continue
			}
			recorder.editors[s], err = tier.NewEditor(r.Reader, s)
			if err != nil {
				return nil, err
			}
			if s.Schema.HasCounters() {
				recorder.flushers[s] = newFlusher(recorder.editors[s])
			}
		}
	}
	return recorder, nil
}

// Record applies an event. It returns once storage has the changes to lists, and the node has the additions to counters.
// The error wraps ErrUnknown or ErrInvalid if the event is at fault. Otherwise it is a *Failure, a refusal of package memory, or the
// error of ctx.
func (r *Recorder) Record(ctx context.Context, event Event) error { return r.record(ctx, event, true) }

// record is Record. If mayIdentify is false, Accepted is not told the event's user in the experiments.
func (r *Recorder) record(ctx context.Context, event Event, mayIdentify bool) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	identify := mayIdentify && r.Accepted != nil && len(r.runner.Plan.Experiments) > 0
	p, err := r.prepare(ctx, event, runner.Input{Seed: rand.Uint64()}, identify)
	if err != nil {
		return err
	}
	return r.apply(ctx, p)
}

// apply makes an event's changes. Everything that can fail comes before the additions, because only they would do harm if
// the event were sent again.
func (r *Recorder) apply(ctx context.Context, p *prepared) error {
	claim := r.claimOf(p)
	if claim.isRepeat(ctx) {
		return nil
	}
	if err := r.awaitRoom(ctx, p); err != nil {
		return err
	}
	if err := r.changeLists(ctx, p); err != nil {
		return err
	}
	// The journal comes before the claim. If the node died between the two, a retry would otherwise be ignored and never journalled.
	if r.Accepted != nil {
		if err := r.Accepted(ctx, p.Event, p.assignments); err != nil && len(p.changes) == 0 {
			return &Failure{Name: "the journal", Err: err}
		}
	}
	if claim.take(ctx) {
		r.add(p)
	}
	return nil
}

// add adds an event's amounts to the node's sums.
func (r *Recorder) add(p *prepared) {
	for _, change := range p.changes {
		if change.Adds() {
			r.editors[change.Source].Add(change.KeyPart, p.addition(change))
		}
	}
}

// awaitRoom waits until the node can take the event's changes to counters.
func (r *Recorder) awaitRoom(ctx context.Context, p *prepared) error {
	for _, action := range p.planned.Actions {
		if f := r.flushers[action.Source]; f != nil {
			if err := f.awaitRoom(ctx); err != nil {
				return &Failure{Name: action.Source.Name, Err: err}
			}
		}
	}
	return nil
}

// changeLists stores an event's changes to lists, in a way that lets a retry make the same changes.
func (r *Recorder) changeLists(ctx context.Context, p *prepared) error {
	isResumed := r.unfinished.resume(p, r.identify)
	for _, isRead := range [...]bool{false, true} {
		for _, change := range p.changes {
			if r.isRead[change.Action] != isRead {
				continue
			}
			err := r.changeList(ctx, p, change)
			if err == nil {
				continue
			}
			if isRead || isResumed {
				r.unfinished.put(r.identify(p), p.changes, p.Now)
			}
			return &Failure{Name: change.Source.Name, Err: err}
		}
	}
	return nil
}

// changeList stores a change that edits a list or resets counts. It ignores an addition.
func (r *Recorder) changeList(ctx context.Context, p *prepared, change request.Change) error {
	editor := r.editors[change.Source]
	switch {
	case change.Edit != nil:
		return editor.Apply(ctx, change.Effect, change.KeyPart, p.listChange(change))
	case change.Resets:
		// The reset goes through the node's sums, so that it also discards the additions that are not yet written.
		editor.Add(change.KeyPart, p.addition(change))
		return editor.FlushKey(ctx, change.KeyPart)
	}
	return nil
}

func (p *prepared) listChange(change request.Change) plan.ListChange {
	return plan.ListChange{IDs: change.Names, Seconds: float64(p.Time.UnixMilli()) / 1000, Late: p.isLate}
}

func (p *prepared) addition(change request.Change) counter.Addition {
	halfLife := change.Source.Schema.HalfLife
	if change.Field != nil {
		halfLife = change.Field.HalfLife
	}
	return counter.Addition{
		Names: change.Names, Amount: change.Number, Resets: change.Resets,
		HalfLife: halfLife, At: p.Time.UnixMilli(), Now: p.Now.UnixMilli(),
	}
}

// Flush adds the node's sums for every counter to storage.
func (r *Recorder) Flush(ctx context.Context) (all error) {
	for s, f := range r.flushers {
		if err := f.flush(ctx, 0); err != nil {
			all = errors.Join(all, fmt.Errorf("%s: %w", s.Name, err))
		}
	}
	return all
}
