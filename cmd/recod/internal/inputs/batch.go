package inputs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/input"
)

// holdTimeout is how long a node holds its partitions while it cannot store a batch. It then lets go of them, because
// the trouble may be its own, and because a group cannot take in a new node meanwhile.
const holdTimeout = 30 * time.Second

var errReplaced = errors.New("the rules no longer have this input")

// delivered is a message of the queue, or one that was set aside.
type delivered struct {
	input.Message
	counted bool
}

// storeBatch stores messages or sets them aside, and returns how many of the first ones can be committed. If those are not all,
// it returns an error too. It stops waiting for a store that is down when patience ends.
func (w *worker) storeBatch(ctx, patience context.Context, messages []input.Message) (done int, _ error) {
	patience, cancel := context.WithTimeout(patience, holdTimeout)
	defer cancel()
	batch := make([]delivered, len(messages))
	for i, m := range messages {
		batch[i].Message = m
	}
	for {
		p := activePlan(w.engine)
		retry := w.retrier(patience, p)
		outcomes, failure := w.store(ctx, p, batch[done:], retry)
		settled, err := w.settle(batch[done:], outcomes, retry)
		done += settled
		err = errors.Join(err, failure)
		isReloaded := activePlan(w.engine) != p
		if isReloaded { // The reload's own retry may have come before these messages were set aside.
			w.askForRetry()
		}
		if err == nil || !isReloaded || patience.Err() != nil {
			return done, err
		}
	}
}

// retrier returns a function that logs a failure, pauses, and says whether to try again. It says no once ctx has ended, or a
// reload has replaced p, since the new rules may have mended the cause.
func (w *worker) retrier(ctx context.Context, p *plan.Plan) func(error) bool {
	return func(err error) bool {
		w.waitLog.Do(func() { w.logger.Error("messages cannot be stored, so the input waits", "error", err) })
		return clock.Sleep(ctx, retryPause) && activePlan(w.engine) == p
	}
}

// store decodes messages by a plan, and stores their events. It returns the outcomes of the first messages, and an error
// if those are not all.
func (w *worker) store(ctx context.Context, p *plan.Plan, messages []delivered, retry func(error) bool) ([]events.Outcome, error) {
	in := w.declarationIn(p)
	if in == nil {
		return nil, errReplaced
	}
	outcomes := make([]events.Outcome, len(messages))
	var batch []engine.Event
	var deliveries []events.Delivery
	var positions []int // of each event's message
	for at, m := range messages {
		if m.Body == nil {
			outcomes[at].IsSkipped = true
			continue
		}
		event, err := w.decoder.decode(p, in, m.Message)
		if errors.Is(err, errUnwanted) {
			outcomes[at].IsSkipped = true
			continue
		}
		if err != nil {
			outcomes[at] = events.Outcome{Refusal: err, Counted: m.counted}
			continue
		}
		batch = append(batch, event)
		position := counter.Position{Stream: m.Stream, Offset: m.Offset}
		deliveries = append(deliveries, events.Delivery{Position: position, Name: m.Name, Sent: m.Time, Counted: m.counted})
		positions = append(positions, at)
	}
	consumed, err := w.engine.Consume(ctx, batch, deliveries, retry)
	for i, outcome := range consumed {
		outcome.Refusal = withPaths(outcome.Refusal, in)
		outcomes[positions[i]] = outcome
	}
	if len(consumed) < len(positions) {
		outcomes = outcomes[:positions[len(consumed)]]
	}
	return outcomes, err
}

// settle counts the messages that have outcomes, and sets aside those that were refused. It returns how many it has dealt with.
func (w *worker) settle(messages []delivered, outcomes []events.Outcome, retry func(error) bool) (int, error) {
	// Only a run with no good message in it holds the input. That is a mistake in the rules, and not a few bad messages.
	isStored := func(at int) bool { return outcomes[at].Refusal == nil && !outcomes[at].IsSkipped }
	lastStored := -1
	for at := range outcomes {
		if isStored(at) {
			lastStored = at
			w.badRun = 0
		}
	}
	for at, outcome := range outcomes {
		switch {
		case isStored(at):
			w.count(stored, 1)
		case outcome.IsSkipped:
			w.count(skipped, 1)
		default:
			if err := w.setAside(messages[at].Message, outcome, retry); err != nil {
				return at, err
			}
			if at > lastStored {
				w.badRun++
			}
		}
	}
	return len(outcomes), nil
}

func (w *worker) setAside(m input.Message, outcome events.Outcome, retry func(error) bool) error {
	kept := setaside.Message{Name: m.Name, Reason: outcome.Refusal.Error(), Time: m.Time, Counted: outcome.Counted, Body: m.Body}
	if len(m.Body) > limit.RequestBytes {
		kept.Body = nil
	}
	file := fmt.Sprintf("%016x-%012d.json", m.Stream, m.Offset)
	for {
		err := w.aside.Add(file, kept, w.badRun)
		if err == nil {
			break
		}
		if errors.Is(err, setaside.ErrFull) {
			err = fmt.Errorf("the last %d messages were all bad, and fill %s: mend the rules, or delete those files", w.badRun, w.aside.Path)
		}
		if !retry(err) {
			return err
		}
	}
	w.count(setAside, 1)
	// The reason can quote a user's data, so it stays in the file, where an erasure reaches it.
	w.asideLog.Do(func() {
		w.logger.Warn("a bad message was set aside, with its reason", "message", m.Name, "folder", w.aside.Path, "file", file)
	})
	return nil
}
