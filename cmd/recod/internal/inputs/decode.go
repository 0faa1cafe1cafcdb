package inputs

import (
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

const (
	// loggedNotes is how many different lines an input logs about the members of its messages.
	loggedNotes = 100
	// longestLoggedName is the length of the longest name of an ignored member that is logged.
	longestLoggedName = 100
)

// decoder makes events of messages. It is safe for concurrent use.
type decoder struct {
	logger *slog.Logger
	mu     sync.Mutex
	logged []string // the subjects of the lines that have been logged
}

// decode reads a message as an event of POST /v1/events. It returns errUnwanted for a message that is to be skipped.
func (d *decoder) decode(p *plan.Plan, in *plan.EventInput, m input.Message) (engine.Event, error) {
	if len(m.Body) > limit.RequestBytes {
		return engine.Event{}, fmt.Errorf("the message has %d bytes; the limit is %d", len(m.Body), limit.RequestBytes)
	}
	all, err := payload.Members(m.Body)
	if err != nil {
		return engine.Event{}, err
	}
	event, err := d.eventIn(p, in, all)
	if lack, isLack := errors.AsType[lackError](err); isLack && d.isNew(lack.Error()) {
		d.logger.Warn("messages that lack a member are set aside", "reason", lack)
	}
	if event.Time.IsZero() && m.Time.Before(time.Now()) { // A sender whose clock is ahead does not make its messages bad.
		event.Time = m.Time
	}
	return event, err
}

// eventIn makes an event of a message's members. A topic has other readers, so members that the rules do not know are ignored.
func (d *decoder) eventIn(p *plan.Plan, in *plan.EventInput, all members) (engine.Event, error) {
	if err := checkWanted(in, all); err != nil {
		return engine.Event{}, err
	}
	isParam := func(name string) bool {
		return slices.ContainsFunc(p.Params, func(param *plan.Param) bool { return param.Name == name })
	}
	values := make(members, len(all))
	mayHideUser := false
	for name, member := range all {
		if (isParam(name) || slices.Contains(plan.EventValues, name)) && keepsItsName(in, name) {
			values[name] = member
			continue
		}
		isUsed := isRead(in, name)
		mayHideUser = mayHideUser || !isUsed || member[0] == '{'
		if !isUsed {
			d.noteIgnored(name)
		}
	}
	if err := addMapped(values, in, all); err != nil {
		return engine.Event{}, err
	}
	event, err := eventOf(values, in.Event, isParam)
	if err != nil {
		return event, withPaths(err, in)
	}
	planned, err := p.Event(event.Name)
	if err == nil && mayHideUser { // The engine refuses an unknown event.
		return event, checkUser(p, in, planned, values)
	}
	return event, nil
}

// eventOf decodes params and values. If they name no event, they are the usual one, which may be nil.
func eventOf(values members, usual *plan.Event, isParam func(name string) bool) (engine.Event, error) {
	params := make(map[string]any, len(values))
	if err := payload.AddDecoded(params, values); err != nil {
		return engine.Event{}, err
	}
	if params["event"] == nil && usual != nil {
		params["event"] = usual.Name
	}
	event, err := payload.NamedEvent(params, isParam)
	if err == nil && event.Item != "" && event.Items != nil {
		return event, errors.New("give item or items, and not both")
	}
	return event, err
}

// noteIgnored logs a member's name once, since it may be a param under another name.
func (d *decoder) noteIgnored(name string) {
	if len(name) <= longestLoggedName && !strings.HasPrefix(name, "_") && d.isNew(name) {
		d.logger.Info("messages have a member that the input ignores", "member", name)
	}
}

// isNew reports whether a line about a subject is to be logged. It says so only once.
func (d *decoder) isNew(subject string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.logged) == loggedNotes || slices.Contains(d.logged, subject) {
		return false
	}
	d.logged = append(d.logged, subject)
	return true
}
