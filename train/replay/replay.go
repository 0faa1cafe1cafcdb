// Package replay runs the events of a log through the rules' real actions, into scratch storage and in the log's own time.
// Builds get their counters from it, and evaluations the state of a site at each moment.
package replay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/eventlog"
)

// Options say what a Replay is for.
type Options struct {
	Environment store.Environment
	// Wanted are the sources that the caller will read. An action that none of them depends on is skipped.
	Wanted []*plan.Source
	// Identity says what takes the id of each event's user.
	Identity eventlog.Identity
	// Params are given to each event that does not have them.
	Params map[string]any
	// HideBuilt makes the built sources start empty too, for a caller that builds them through [Replay.Write].
	HideBuilt bool
	// Progress, if set, is told how many rows play has sent.
	Progress func(done, total int)
}

// Replay is a site whose events go to scratch storage. The sources that events write start empty. Other sources, such as the
// catalogue, are read from the real stores, which are never written. A Replay is not safe for concurrent use, but its Runner is.
type Replay struct {
	// Runner makes pages of the original plan. They show the events up to the last call of Advance.
	Runner *runner.Runner
	// Refused has the events that a daemon would have refused, by name. They changed nothing.
	Refused map[string]*Refusals

	options  Options
	original *plan.Plan
	scratch  *plan.Plan // has the scratch tiers
	acting   *plan.Plan // has only the actions that are run
	storage  *storage
	lease    *tier.Lease
	recorder *events.Recorder
	lists    *lists
	cadences []*cadence
	// subtractedFrom has the counters that an event has added a negative amount to.
	subtractedFrom []*plan.Source
	// onRemoval, if set, is told of each change that takes ids out of a list.
	onRemoval func(action *plan.Action, keyPart string, change plan.ListChange)

	clock  atomic.Int64 // Unix milliseconds
	sent   uint64
	params map[string]any // of the current event
	input  runner.Input
}

// Refusals counts the refused events of one name.
type Refusals struct {
	Events, Rows int
	// First is the reason for the first refusal.
	First error
}

// Open returns a Replay of a plan. The caller must close it.
func Open(p *plan.Plan, o Options) (*Replay, error) {
	return open(p, o, neededActions(p, o.Wanted, nil))
}

func open(p *plan.Plan, o Options, actions []*plan.Action) (*Replay, error) {
	r := &Replay{Refused: map[string]*Refusals{}, options: o, original: p, acting: withOnly(p, actions), params: map[string]any{}}
	r.scratch, r.storage = onScratch(p, o.HideBuilt, r.now)
	r.lists = newLists(r.scratch, actions, r.now)
	r.cadences = cadencesOf(p, actions)
	r.input = runner.Input{Lists: r.lists.find}
	if o.Identity.Sources != nil {
		r.input.Assumed = map[*plan.Source]string{}
	}
	if err := r.connect(); err != nil {
		return nil, errors.Join(err, r.lease.Close())
	}
	return r, nil
}

// connect opens the stores, with empty caches.
func (r *Replay) connect() (err error) {
	r.lease = (&tier.Pool{Environment: r.options.Environment}).Lease()
	r.Runner, err = runner.Connect(r.original, r.lease, func(s *plan.Source) { *s = *r.scratch.Sources[s.Index] })
	if err != nil {
		return err
	}
	r.recorder, err = events.Open(&runner.Runner{Plan: r.acting, Reader: r.Runner.Reader})
	return err
}

func (r *Replay) disconnect() error {
	if r.Runner == nil {
		return r.lease.Close()
	}
	r.Runner.Wait()
	for _, s := range r.scratch.Sources {
		if s.Stored() && s.Schema.HasCounters() { // Sums that were never flushed are no loss here.
			r.Runner.Reader.DropPending(s, func(string) bool { return true })
		}
	}
	return r.lease.Close()
}

// Close closes the real stores. No page may be running.
func (r *Replay) Close() error { return errors.Join(r.disconnect(), r.storage.close()) }

func (r *Replay) now() time.Time { return time.UnixMilli(r.clock.Load()) }

// play sends every event of a log.
func (r *Replay) play(ctx context.Context, log *eventlog.Log) error {
	const eventsPerReport = 4096
	rows := 0
	for e := range log.Events() {
		if r.sent%eventsPerReport == 0 && r.options.Progress != nil {
			r.options.Progress(rows, log.Len())
		}
		rows += max(len(e.Items), 1)
		if err := r.Send(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// Send moves the clock to an event's time, and runs the event's actions. Events must come in time order.
// Send ignores an event that the rules lack, and counts an invalid event in Refused.
func (r *Replay) Send(ctx context.Context, e eventlog.Event) error {
	r.sent++
	if !slices.ContainsFunc(r.acting.Events, func(planned *plan.Event) bool { return planned.Name == e.Name }) {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, c := range r.cadences {
		if !c.isDue(e.Time, r.recorder.Pending(c.source)) {
			continue
		}
		if err := r.recorder.FlushSource(ctx, c.source); err != nil {
			return fmt.Errorf("%s: %w", c.source.Name, err)
		}
	}
	r.clock.Store(max(e.Time, 1)) // A counter takes the time 0 to mean that its counts never fade.
	r.input.Seed = r.sent
	r.identify(e)
	event := events.Event{Name: e.Name, Params: r.params, Now: r.now()}
	if len(e.Items) > 0 {
		event.Items = e.Items
	} else if planned, err := r.original.Event(e.Name); err == nil && planned.NeedsItem() {
		event.Items = []string{} // A daemon accepts such an event only with an empty list, as for a page that showed nothing.
	}
	err := r.recorder.Replay(ctx, event, r.input, replayer{r})
	switch {
	case err == nil, errors.Is(err, events.ErrNoKey): // The daemon may have had a key for an action that the replay leaves out.
		return nil
	case errors.Is(err, events.ErrInvalid):
		r.refuse(e, err)
		return nil
	}
	return fmt.Errorf("replaying %s: %w", e, err)
}

// replayer implements [events.Replayer].
type replayer struct{ *Replay }

func (r replayer) EditList(ctx context.Context, action *plan.Action, keyPart string, change plan.ListChange) error {
	if action.Removes() && r.onRemoval != nil {
		r.onRemoval(action, keyPart, change)
	}
	if action.Edit == nil {
		return nil
	}
	return r.lists.edit(ctx, r.lease, action, keyPart, change)
}

func (r replayer) Subtracted(action *plan.Action) {
	if !slices.Contains(r.subtractedFrom, action.Source) {
		r.subtractedFrom = append(r.subtractedFrom, action.Source)
	}
}

// identify sets the params and the assumed sources for an event.
func (r *Replay) identify(e eventlog.Event) {
	clear(r.params)
	maps.Copy(r.params, r.options.Params)
	for _, p := range r.original.Params { // The log may have been read for other rules too.
		if v, ok := e.Params[p.Name]; ok {
			r.params[p.Name] = v
		}
	}
	clear(r.input.Assumed)
	if e.User == "" {
		return
	}
	for _, p := range r.options.Identity.Params {
		if e.Params[p.Name] == nil {
			r.params[p.Name] = e.User
		}
	}
	for _, s := range r.options.Identity.Sources {
		r.input.Assumed[s] = e.User
	}
}

func (r *Replay) refuse(e eventlog.Event, err error) {
	refused := r.Refused[e.Name]
	if refused == nil {
		refused = &Refusals{First: fmt.Errorf("%s: %w", e, err)}
		r.Refused[e.Name] = refused
	}
	refused.Events++
	refused.Rows += max(len(e.Items), 1)
}

// Advance lets the Runner's pages see every event so far. It then moves the clock to a time in Unix milliseconds, so that the keys
// which have expired by then are gone. Give those pages the same time as their Now.
func (r *Replay) Advance(ctx context.Context, at int64) error {
	for _, c := range r.cadences {
		if !c.isDueBeforePage(r.recorder.Pending(c.source)) {
			continue
		}
		if err := r.recorder.FlushSource(ctx, c.source); err != nil {
			return fmt.Errorf("%s: %w", c.source.Name, err)
		}
	}
	if err := r.lists.store(ctx, r.Runner.Reader, &r.clock); err != nil {
		return err
	}
	r.clock.Store(at)
	return nil
}

// Write flushes, and calls write to change the scratch storage, as a build does. It replaces the Runner by one that sees the change.
func (r *Replay) Write(ctx context.Context, write func(scratch *plan.Plan, lease *tier.Lease) error) error {
	if err := errors.Join(r.recorder.Flush(ctx), r.Advance(ctx, r.clock.Load())); err != nil {
		return err
	}
	if err := write(r.scratch, r.lease); err != nil {
		return err
	}
	return errors.Join(r.disconnect(), r.connect())
}
