package events

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// roundItems bounds the memory of a round, by the items of its events.
const roundItems = 50_000

// actionReads has the stored sources that a plan's actions read.
type actionReads struct {
	all     []*plan.Source
	byEvent map[*plan.Event][]*plan.Source
}

func actionReadsOf(p *plan.Plan) actionReads {
	storedSourcesReadBy := func(actions []*plan.Action) []*plan.Source {
		return slices.DeleteFunc(p.SourcesReadBy(actions), func(s *plan.Source) bool { return !s.Stored() })
	}
	reads := actionReads{byEvent: map[*plan.Event][]*plan.Source{}}
	var actions []*plan.Action
	for _, event := range p.Events {
		reads.byEvent[event] = storedSourcesReadBy(event.Actions)
		actions = append(actions, event.Actions...)
	}
	reads.all = storedSourcesReadBy(actions)
	return reads
}

// userKey stands for one user's key of a source. An empty user stands for all the source's keys.
type userKey struct {
	source *plan.Source
	user   string
}

// independentPrefix returns how many of the first messages can be evaluated before any of them is stored. It is at least 1.
func (r *Recorder) independentPrefix(messages []Message) int {
	p := r.runner.Plan
	changed := map[userKey]bool{}
	items := 0
	for at, m := range messages {
		planned, err := p.Event(m.Name)
		if err != nil {
			continue
		}
		readsChanged := func(s *plan.Source) bool {
			return changed[userKey{s, ""}] || changed[userKey{s, paramText(p.KeyParam(s), m.Event)}]
		}
		if items > roundItems || slices.ContainsFunc(r.reads.byEvent[planned], readsChanged) {
			return at
		}
		items += len(m.Items)
		for _, action := range planned.Actions {
			r.noteChanges(action, m.Event, changed)
		}
	}
	return len(messages)
}

// noteChanges adds to changed the keys that an event's action may change, and that some action reads.
func (r *Recorder) noteChanges(action *plan.Action, event Event, changed map[userKey]bool) {
	p := r.runner.Plan
	for _, s := range r.reads.all {
		param := p.KeyParam(s)
		switch {
		case !action.Source.MayShareKeysWith(s):
		case param != nil && param == p.KeyParam(action.Source) && action.Keys == nil && action.Source.SharesKeysWith(s):
			if user := paramText(param, event); user != "" {
				changed[userKey{s, user}] = true
			}
		case action.Adds() && (s.PerItem || len(s.Key.Placeholders) == 0):
			// All users add to these counters. Other nodes' additions arrive late too, so no event waits for them.
		default:
			changed[userKey{s, ""}] = true
		}
	}
}

// laneOfUser returns a number that is the same for one user's events. An anonymous event gets its position.
func (r *Recorder) laneOfUser(event Event, at int) uint64 {
	for _, param := range r.personalParams {
		if user := paramText(param, event); user != "" {
			return value.Hash(user)
		}
	}
	return uint64(at)
}

// paramText returns text that stands for the value of a param in an event. It returns "" if param is nil, or has no value.
func paramText(param *plan.Param, event Event) string {
	if param == nil {
		return ""
	}
	v, isGiven, _ := param.Parse(value.Heap, event.Params[param.Name])
	if !isGiven {
		v = param.Default
	}
	if !isGiven && v.Text == "" && v.Num == 0 {
		return ""
	}
	return fmt.Sprint(v.Text, " ", v.Num)
}
