package events

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Delivery says where in a queue an event came from. Until its message is committed, it may be delivered again, to any node.
type Delivery struct {
	counter.Position
	// Name is the message's name in the journal. It is also the event's id there, if the event has no id of its own.
	Name string
	// Sent is when the message was sent, or zero if that is not known.
	Sent time.Time
	// Counted says that an earlier delivery has dealt with the event's counters.
	Counted bool
}

// Message is an event with its Delivery.
type Message struct {
	Event
	Delivery Delivery
	// IsErased says that the event's user has been erased since, so the event is to be skipped.
	IsErased bool
}

// Outcome is what became of a message that needs no further delivery.
type Outcome struct {
	// Refusal, unless it is nil, says why the event cannot be stored by these rules.
	Refusal error
	// Counted says that a refused event has had its counters dealt with.
	Counted bool
	// IsSkipped says that the message is neither stored nor refused.
	IsSkipped bool
}

// Consume stores messages, and returns once storage has their counts as well as their lists. A message that is delivered again
// changes nothing more. After a failure that may pass, Consume calls retry, and tries again if that returns true.
//
// It returns the outcomes of the first messages. If those are not all of them, the error is the last failure.
func (r *Recorder) Consume(ctx context.Context, messages []Message, retry func(error) bool) (outcomes []Outcome, _ error) {
	for len(outcomes) < len(messages) {
		rest := messages[len(outcomes):]
		length := r.independentPrefix(rest)
		round := &round{Recorder: r, retry: retry, messages: rest[:length], events: make([]*prepared, length), outcomes: make([]Outcome, length)}
		if err := round.store(ctx); err != nil {
			return outcomes, err
		}
		outcomes = append(outcomes, round.outcomes...)
	}
	return outcomes, nil
}

// round is messages that are stored together, because none of them reads what another changes.
type round struct {
	*Recorder
	retry    func(error) bool
	messages []Message
	events   []*prepared // nil for a message that is refused or skipped, or is a repeat
	outcomes []Outcome
}

// store goes through its steps in an order that lets the node die after any of them. The actions are evaluated again at the next
// delivery, so what they read is changed last: `when: item.id not in history` must not turn false before its count is stored.
func (r *round) store(ctx context.Context) error {
	for _, step := range []func(context.Context) error{r.evaluate, r.count, r.editLists, r.journal} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// evaluate prepares the events, and leaves out the repeats of other messages.
func (r *round) evaluate(ctx context.Context) error {
	identify := r.Accepted != nil && len(r.runner.Plan.Experiments) > 0
	var tasks []task
	for at, m := range r.messages {
		if m.IsErased {
			r.outcomes[at].IsSkipped = true
			continue
		}
		tasks = append(tasks, task{at, r.laneOfUser(m.Event, at), func(ctx context.Context) error {
			p, err := r.prepare(ctx, m.Event, runner.Input{Seed: m.Delivery.Stream + m.Delivery.Offset}, identify)
			if err != nil {
				return err
			}
			isFirst := m.Delivery.Counted
			if !isFirst {
				isFirst, err = r.claimOf(p).takeAt(ctx, m.Delivery.Position)
			}
			if isFirst {
				r.events[at] = p
			}
			return err
		}})
	}
	return r.run(ctx, tasks)
}

// count writes the events' changes to counters. It leaves the node's sums out of it, since they would be lost with the node.
func (r *round) count(ctx context.Context) error {
	var sources []*plan.Source
	additions := map[*plan.Source]map[string][]counter.Delivered{}
	r.eachCount(func(at int, change request.Change) {
		if additions[change.Source] == nil {
			sources = append(sources, change.Source)
			additions[change.Source] = map[string][]counter.Delivered{}
		}
		byKey := additions[change.Source]
		byKey[change.KeyPart] = append(byKey[change.KeyPart], counter.Delivered{Position: r.positionIn(change.Source, at), Addition: r.events[at].addition(change)})
	})
	damaged := map[*plan.Source]map[string]error{}
	for _, s := range sources {
		var err error
		damaged[s], err = r.writeCounts(ctx, s, additions[s])
		if err != nil {
			return err
		}
	}
	r.eachCount(func(at int, change request.Change) {
		if err := damaged[change.Source][change.KeyPart]; err != nil {
			r.outcomes[at].Refusal = &Failure{Name: change.Source.Name, Err: err}
		}
	})
	for at := range r.outcomes {
		r.outcomes[at].Counted = r.events[at] != nil || r.messages[at].Delivery.Counted
	}
	return nil
}

// positionIn returns a message's position for a source's receipts. Two sources can have counters in one record, and are written
// apart. So each has streams of its own.
func (r *round) positionIn(s *plan.Source, at int) counter.Position {
	position := r.messages[at].Delivery.Position
	position.Stream += xxhash.Sum64String(s.Name)
	return position
}

// eachCount visits the changes to counters, in order. Within an event, a removal comes before the additions.
func (r *round) eachCount(visit func(at int, change request.Change)) {
	for at, p := range r.events {
		if p == nil || r.messages[at].Delivery.Counted {
			continue
		}
		for _, resets := range [...]bool{true, false} {
			for _, change := range p.changes {
				if change.Edit == nil && change.Resets == resets {
					visit(at, change)
				}
			}
		}
	}
}

// writeCounts writes one source's additions. It returns the errors of the keys that can never take theirs.
func (r *round) writeCounts(ctx context.Context, s *plan.Source, additions map[string][]counter.Delivered) (damaged map[string]error, _ error) {
	damaged = map[string]error{}
	for {
		var failure error
		left := map[string][]counter.Delivered{}
		for keyPart, err := range r.editors[s].AddOnce(ctx, additions) {
			if isPermanent(err) {
				damaged[keyPart] = err
				continue
			}
			left[keyPart] = additions[keyPart]
			failure = &Failure{Name: s.Name, Err: err}
		}
		if failure == nil || !r.retry(failure) {
			return damaged, failure
		}
		additions = left
	}
}

// editLists makes the changes to plain lists, each list's in order. The lists that actions read come last.
func (r *round) editLists(ctx context.Context) error {
	var unread, read []task
	for at, p := range r.events {
		if p == nil {
			continue
		}
		for _, change := range p.changes {
			if change.Edit == nil {
				continue
			}
			lane := value.Hash(change.Source.Storage[0].KeyOf(change.KeyPart).Name)
			t := task{at, lane, func(ctx context.Context) error {
				if err := r.changeList(ctx, p, change); err != nil {
					return &Failure{Name: change.Source.Name, Err: err}
				}
				return nil
			}}
			if slices.ContainsFunc(r.reads.all, change.Source.MayShareKeysWith) {
				read = append(read, t)
			} else {
				unread = append(unread, t)
			}
		}
	}
	if err := r.run(ctx, unread); err != nil {
		return err
	}
	return r.run(ctx, read)
}

// journal comes last, so that a store which is down for long does not put an event in the journal at each attempt.
func (r *round) journal(ctx context.Context) error {
	var tasks []task
	for at, p := range r.events {
		if r.Accepted == nil || p == nil || r.outcomes[at].Refusal != nil {
			continue
		}
		event := p.Event
		event.Message = r.messages[at].Delivery.Name
		event.ID = cmp.Or(event.ID, event.Message)
		tasks = append(tasks, task{at, r.laneOfUser(event, at), func(ctx context.Context) error {
			if err := r.Accepted(ctx, event, p.assignments); err != nil {
				return &Failure{Name: "the journal", Err: err}
			}
			return nil
		}})
	}
	return r.run(ctx, tasks)
}

// task is one piece of work for the message at a position. Tasks with the same lane run in order.
type task struct {
	at   int
	lane uint64
	do   func(context.Context) error
}

// run does each task until it succeeds, or fails in a way that refuses its message.
func (r *round) run(ctx context.Context, tasks []task) error {
	refusals := make([]error, len(tasks))
	isDone := make([]bool, len(tasks))
	for {
		lanes := make([][]int, laneCount)
		for i, t := range tasks {
			if !isDone[i] {
				lanes[t.lane%laneCount] = append(lanes[t.lane%laneCount], i)
			}
		}
		err := inLanes(slices.DeleteFunc(lanes, func(lane []int) bool { return lane == nil }), func(i int) error {
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			err := tasks[i].do(ctx)
			if err != nil && !isPermanent(err) {
				return err
			}
			refusals[i] = err
			isDone[i] = true
			return nil
		})
		if err == nil {
			break
		}
		if failure := errors.Unwrap(err); !r.retry(failure) {
			return failure
		}
	}
	for i, t := range tasks {
		if refusals[i] != nil {
			r.outcomes[t.at].Refusal = refusals[i]
		}
	}
	return nil
}

// isPermanent reports whether an event would fail again for as long as the rules and the stored values stay as they are.
func isPermanent(err error) bool {
	causes := []error{ErrUnknown, ErrInvalid, tier.ErrUndecodable, tier.ErrDamaged, store.ErrTooLarge, store.ErrOtherShape}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
