package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
)

// ErrUnknownEvent means that the rules have no event of that name.
var ErrUnknownEvent = errors.New("unknown event")

// Event is something that a user did with an item, or with the items of a page.
type Event struct {
	// Name is one of the rules' events, such as "watch".
	Name string
	// Params are as in a Request. They identify the lists to change, usually by their user.
	Params map[string]any
	// Item is the item's id. Items takes its place for several items, such as those of a page.
	Item  string
	Items []string
	// Time is when the event happened. The zero time means the present.
	Time time.Time
	// ID makes it safe to record the event again: for ten minutes, a repeat is counted once.
	ID string
	// PageID is the ID of the page that led to the event.
	PageID string
	// RequestID is as in a Request.
	RequestID string
}

// BatchError is the error of one event of a batch, with these fields:
//
//	Index int   // the event's position in the batch, from 0
//	Err   error // as from Record
type BatchError = events.BatchError

// Record applies an event's actions, and this engine's next request sees them. It returns once storage has the changes to
// lists. Additions to counters reach storage within a second, and by the end of Close. Record takes at most five seconds.
//
// Its errors wrap [ErrUnknownEvent], [ErrInvalid] or [ErrUnavailable]. After ErrUnavailable the event may have changed some
// lists, but has added to no counter, and it is safe to record the event again.
func (e *Engine) Record(ctx context.Context, event Event) error {
	_, err := e.RecordAll(ctx, event)
	if batch, ok := errors.AsType[*BatchError](err); ok {
		return batch.Err
	}
	return err
}

// RecordAll is like Record, for a batch of events in their order. If any event is invalid, none is applied. After
// ErrUnavailable some may have been applied, so only events with an ID are safe to record again. An error that is about one
// event is a [*BatchError].
//
// unrecorded names the values that the events carried, and that neither an action nor the journal records.
func (e *Engine) RecordAll(ctx context.Context, batch ...Event) (unrecorded []string, _ error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	if len(batch) > limit.BatchEvents {
		return nil, fault.New(ErrInvalid, fmt.Errorf("the batch has %d events; the limit is %d", len(batch), limit.BatchEvents))
	}
	converted, err := convertEvents(batch)
	if err == nil {
		err = g.record(ctx, converted)
	}
	if failed, ok := errors.AsType[*BatchError](err); ok {
		return nil, &BatchError{Index: failed.Index, Err: e.refused(g, batch[failed.Index], failed.Err)}
	}
	for _, event := range converted {
		e.metrics.Events.WithLabelValues(event.Name, "ok").Inc()
		unrecorded = append(unrecorded, e.noteUnrecorded(g, event)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(unrecorded))), nil
}

// convertEvents returns the events as a Recorder takes them. Its error is a *BatchError.
func convertEvents(batch []Event) ([]events.Event, error) {
	converted := make([]events.Event, len(batch))
	for i, event := range batch {
		converted[i] = events.Event{
			Name: event.Name, Params: event.Params, Items: event.Items, Time: event.Time, ID: event.ID, PageID: event.PageID, RequestID: event.RequestID,
		}
		switch {
		case event.Item != "" && event.Items != nil:
			return nil, &BatchError{Index: i, Err: fault.New(events.ErrInvalid, errors.New("give item or items, and not both"))}
		case event.Item != "":
			converted[i].Items = []string{event.Item}
		}
	}
	return converted, nil
}

// record applies events. Its error is a *BatchError.
func (g *generation) record(ctx context.Context, batch []events.Event) error {
	if len(batch) != 1 {
		return g.recorder.RecordAll(ctx, batch)
	}
	if err := g.recorder.Record(ctx, batch[0]); err != nil {
		return &BatchError{Err: err}
	}
	return nil
}

// refused counts and logs an event that was not recorded, and returns the error for the caller.
func (e *Engine) refused(g *generation, event Event, err error) error {
	name := event.Name
	if _, unknown := g.Plan.Event(name); unknown != nil {
		e.metrics.Events.WithLabelValues("", "invalid").Inc() // no event label, so that callers cannot create series
		return fault.New(ErrUnknownEvent, unknown)
	}
	if errors.Is(err, events.ErrInvalid) {
		e.metrics.Events.WithLabelValues(name, "invalid").Inc()
		return fault.New(ErrInvalid, err)
	}
	failure, ok := errors.AsType[*events.Failure](err)
	if !ok {
		failure = &events.Failure{Name: "storage", Err: err}
	}
	e.metrics.Events.WithLabelValues(name, "unavailable").Inc()
	g.failures.warn("event refused", slog.String("event", name), event.RequestID, *failure)
	return unavailable(err, failure.Name+" could not be read or changed, and the server's log says why; it is safe to send the event again")
}

var errUnrecorded = errors.New("no action uses it, and the rules have no journal")

// noteUnrecorded counts and logs the values of an event that nothing records, and returns their names.
func (e *Engine) noteUnrecorded(g *generation, event events.Event) []string {
	planned, _ := g.Plan.Event(event.Name)
	names := events.Unrecorded(g.Plan, planned, event)
	for _, name := range names {
		e.metrics.Unrecorded.WithLabelValues(event.Name, name).Inc()
		g.failures.warnOnce("an event carries a value that is not recorded", slog.String("event", event.Name), event.RequestID,
			events.Failure{Name: name, Err: errUnrecorded})
	}
	return names
}

// HasParam reports whether the active rules declare a param. recod's own listener needs it, because a param wins over a member of
// an event that has the same name. Later releases may change or remove it.
func (e *Engine) HasParam(name string) bool {
	g := e.current.Load()
	return g != nil && slices.ContainsFunc(g.Plan.Params, func(p *plan.Param) bool { return p.Name == name })
}
