package engine

import (
	"context"
	"time"

	"github.com/recod/recod/engine/events"
)

// syncTimeout is how long one attempt to make the journal durable may take.
const syncTimeout = 5 * time.Second

// Consume stores the events of a queue's messages, as [events.Recorder.Consume] does. Each event has its delivery at the same
// position. A message that gets an outcome is durable, in the journal too, and can be committed. A message that was sent before an
// erasure of its user is skipped.
// Consume is for recod's own daemon, and later releases may change or remove it.
func (e *Engine) Consume(ctx context.Context, batch []Event, deliveries []events.Delivery, retry func(error) bool) ([]events.Outcome, error) {
	e.consuming.RLock()
	defer e.consuming.RUnlock()
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	converted, err := convertEvents(batch)
	if err != nil {
		return nil, err
	}
	isErased, err := e.erasedUsers.Current(e.pool.DataDir, g.Plan.Params)
	if err != nil {
		return nil, err
	}
	messages := make([]events.Message, len(batch))
	for i, event := range converted {
		messages[i] = events.Message{Event: event, Delivery: deliveries[i], IsErased: isErased(event.Params, deliveries[i].Sent)}
	}
	outcomes, err := g.recorder.Consume(ctx, messages, retry)
	if err := g.syncJournal(ctx, retry); err != nil {
		return nil, err
	}
	for i, outcome := range outcomes {
		if outcome.Refusal == nil && !outcome.IsSkipped {
			e.metrics.Events.WithLabelValues(batch[i].Name, "ok").Inc()
		}
	}
	return outcomes, err
}

func (g *generation) syncJournal(ctx context.Context, retry func(error) bool) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, syncTimeout)
		err := g.journal.Sync(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if failure := (&events.Failure{Name: "the journal", Err: err}); !retry(failure) {
			return failure
		}
	}
}
