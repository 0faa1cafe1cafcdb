package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
)

// ErrUnknownEvent means that the rules have no event of that name.
var ErrUnknownEvent = errors.New("unknown event")

const eventTimeout = 5 * time.Second

// Event is something that a user did with an item.
type Event struct {
	// Name is one of the rules' events, such as "watch".
	Name string
	// Params are as in a Request. They identify the list to change, usually by its user.
	Params map[string]any
	Item   string
}

// Record applies an event to its list, and returns once storage has the change. This engine's next
// request sees the change. Record takes at most five seconds.
//
// Its errors wrap [ErrUnknownEvent], [ErrInvalid] or [ErrUnavailable]. After ErrUnavailable the event may or may not be
// stored, and it is safe to record the event again.
func (e *Engine) Record(ctx context.Context, event Event) error {
	g := e.acquire()
	if g == nil {
		return errClosed
	}
	defer g.release()
	planned, err := g.Plan.Event(event.Name)
	if err != nil {
		e.metrics.Events.WithLabelValues("", "invalid").Inc()
		return classified{ErrUnknownEvent, err}
	}
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	switch err := g.record(ctx, planned, event); {
	case err == nil:
		e.metrics.Events.WithLabelValues(planned.Name, "ok").Inc()
		return nil
	case errors.Is(err, ErrInvalid):
		e.metrics.Events.WithLabelValues(planned.Name, "invalid").Inc()
		return err
	default:
		e.metrics.Events.WithLabelValues(planned.Name, "unavailable").Inc()
		g.failures.warn("event refused", slog.String("event", planned.Name), request.Failure{Name: planned.Source.Name, Err: err})
		return unavailable(err, planned.Source.Name+" could not be changed, and the server's log says why; it is safe to send the event again")
	}
}

func (g *generation) record(ctx context.Context, planned *plan.Event, event Event) error {
	item := strings.TrimSpace(event.Item) // as ids are trimmed when a watch log is read
	keyPart, err := g.checkEvent(ctx, planned.Source, event.Params, item)
	if err != nil {
		return err
	}
	return g.editors[planned.Source].Apply(ctx, planned.Action, keyPart, item, time.Now())
}

// checkEvent validates an event, and returns the key part of the list that the event changes. It releases its request
// before the event waits for storage, so that the wait takes no memory from pages.
func (g *generation) checkEvent(ctx context.Context, s *plan.Source, params map[string]any, item string) (keyPart string, _ error) {
	r, err := g.Begin(runner.Input{Params: params})
	if err != nil {
		return "", refusedOrInvalid(err)
	}
	defer r.Release()
	if err := checkItem(item); err != nil {
		return "", classified{ErrInvalid, err}
	}
	if err := g.editors[s].Check(item); err != nil {
		return "", classified{ErrInvalid, fmt.Errorf("%s cannot hold the item: %w", s.Name, err)}
	}
	keyParts, err := r.KeyParts(ctx, s, "")
	if err != nil {
		return "", err
	}
	if len(keyParts) == 0 {
		return "", classified{ErrInvalid, fmt.Errorf("cannot change %s: the params give no value to a placeholder in its key %q", s.Name, s.Key.Text)}
	}
	return keyParts[0], nil
}

func checkItem(id string) error {
	switch {
	case id == "":
		return errors.New("item is required")
	case len(id) > limit.IDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("item must be UTF-8 text of at most %d bytes, with no control characters", limit.IDBytes)
	}
	return nil
}
