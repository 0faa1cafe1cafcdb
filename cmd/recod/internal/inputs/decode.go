package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/input"
)

// loggedMembers is how many names of ignored members an input logs.
const loggedMembers = 50

// decoder makes events of messages. It is safe for concurrent use.
type decoder struct {
	logger  *slog.Logger
	mu      sync.Mutex
	ignored []string // the names that have been logged
}

// decode reads a message as an event of POST /v1/events. A topic has other readers, so members that the rules do not know are ignored.
func (d *decoder) decode(p *plan.Plan, in *plan.EventInput, m input.Message) (engine.Event, error) {
	if len(m.Body) > limit.RequestBytes {
		return engine.Event{}, fmt.Errorf("the message has %d bytes; the limit is %d", len(m.Body), limit.RequestBytes)
	}
	all, err := payload.Members(m.Body)
	if err != nil {
		return engine.Event{}, err
	}
	isParam := func(name string) bool {
		return slices.ContainsFunc(p.Params, func(param *plan.Param) bool { return param.Name == name })
	}
	known := make(map[string]json.RawMessage, len(all))
	for name, member := range all {
		if in.Members[name] == nil && (isParam(name) || slices.Contains(plan.EventValues, name)) {
			known[name] = member
		} else {
			d.noteIgnored(in, name)
		}
	}
	for name, path := range in.Members {
		if member := memberAt(all, path); member != nil {
			known[name] = member
		}
	}
	params := make(map[string]any, len(known))
	if err := payload.AddDecoded(params, known); err != nil {
		return engine.Event{}, err
	}
	if params["event"] == nil && in.Event != nil {
		params["event"] = in.Event.Name
	}
	event, err := payload.NamedEvent(params, isParam)
	if err != nil {
		return event, err
	}
	if event.Item != "" && event.Items != nil {
		return event, errors.New("give item or items, and not both")
	}
	if event.Time.IsZero() && m.Time.Before(time.Now()) { // A sender whose clock is ahead does not make its messages bad.
		event.Time = m.Time
	}
	return event, nil
}

// memberAt returns the value at the end of a path of members, or nil.
func memberAt(members map[string]json.RawMessage, path []string) json.RawMessage {
	for _, name := range path[:len(path)-1] {
		var inner map[string]json.RawMessage
		if json.Unmarshal(members[name], &inner) != nil {
			return nil
		}
		members = inner
	}
	return members[path[len(path)-1]]
}

// noteIgnored logs a member's name once, since it may be a param under another name.
func (d *decoder) noteIgnored(in *plan.EventInput, name string) {
	for _, path := range in.Members {
		if path[0] == name {
			return
		}
	}
	const longestName = 100
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.ignored) == loggedMembers || len(name) > longestName || strings.HasPrefix(name, "_") || slices.Contains(d.ignored, name) {
		return
	}
	d.ignored = append(d.ignored, name)
	d.logger.Info("messages have a member that the rules do not declare, so it is ignored", "member", name)
}
