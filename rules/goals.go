package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// servedPages is the word that a goal uses in place of an event, for the pages that were served.
const servedPages = "pages"

var eventNames = spec.ListOf(spec.Form{})

var goalOptions = []spec.Option{
	{Name: "any", Is: eventNames, Doc: "events; the goal is the share of users who sent one of them"},
	{Name: "count", Is: eventNames, Doc: "events, or pages for the pages served; the goal is their number for each user, and an event counts once for each of its items"},
	{Name: "sum", Is: spec.Expression, Doc: "a number, computed from an event's params; the goal is its total for each user"},
	{Name: "of", Is: eventNames, Doc: "the events that sum adds up, once each"},
	{Name: "when", Is: spec.Expression, Doc: "a condition on an event's params; any, count and sum leave out the events for which it is false"},
	{Name: "per", Is: eventNames, Doc: "events, or pages for the pages served; count or sum is divided by their count, and not by the users"},
	{Name: "less_is_better", Is: spec.Flag, Doc: "true for a goal that should fall, such as dislikes", Default: "false"},
}

// loadGoals compiles the goals of the experiments. The events must have been loaded.
func (l *loader) loadGoals() {
	for _, s := range l.plan.Experiments {
		goals := l.sources[s.Name].options["goals"].Pairs()
		for _, pair := range goals {
			s.Experiment.Goals = append(s.Experiment.Goals, l.goal(pair, s.Name+".goals."))
		}
		if len(goals) > 0 && l.plan.Journal == nil {
			goals[0].Key.WarnAt(0, "goals are measured from the journal, but the rules have no journal", "add journal: {keep: 90d}")
		}
	}
}

func (l *loader) goal(pair spec.Pair, place string) *plan.Goal {
	errorsBefore := pair.Key.ErrorCount()
	o := pair.Value.Options(goalOptions...)
	g := &plan.Goal{Name: pair.Key.Name(), LessIsBetter: o["less_is_better"].Flag()}
	place += g.Name
	kinds := slices.DeleteFunc([]string{"any", "count", "sum"}, func(kind string) bool { return o[kind] == nil })
	switch {
	case len(kinds) == 0:
		if pair.Key.ErrorCount() == errorsBefore {
			pair.Key.ReportError("the goal does not say what to measure", "add any, count or sum, as in {count: watch}")
		}
	case len(kinds) > 1:
		o[kinds[1]].ReportError(fmt.Sprintf("a goal measures one thing, and this has both %s and %s", kinds[0], kinds[1]), "make them two goals")
	case o["sum"] == nil:
		o["of"].ReportError("of goes only with sum", "remove it: "+kinds[0]+" names its own events")
		g.Measure = l.measure(o[kinds[0]])
		g.Any = o["any"] != nil
	case o["of"] == nil:
		o["sum"].ReportError("sum does not say which events to add up", "add of, as in {sum: params.seconds, of: watch}")
	default:
		g.Measure = l.measure(o["of"])
		g.Measure.Amount = l.overParams(o["sum"], place+".sum", value.NumberType)
	}
	g.Measure.When = l.overParams(o["when"], place+".when", value.FlagType)
	if g.Any {
		o["per"].ReportError("any is a share of the users, so it cannot have per", "use count in place of any")
	} else if o["per"] != nil {
		g.Per = new(l.measure(o["per"]))
	}
	if g.Any && g.Measure.Pages && g.Measure.When == nil {
		o["any"].ReportError("every user of an experiment has had a page", "use count: pages")
	}
	return g
}

// measure resolves a list of events. An event that is named pages wins over the pages that were served.
func (l *loader) measure(n *spec.Node) (m plan.Measure) {
	if len(n.List()) == 0 {
		n.ReportError("no event is named", "name an event, such as watch")
	}
	for _, item := range n.List() {
		name, ok := item.Text()
		event, err := l.plan.Event(name)
		switch {
		case !ok:
		case err == nil:
			m.Events = appendNew(m.Events, event)
		case name == servedPages:
			m.Pages = true
		default:
			known := []string{servedPages}
			for _, e := range l.plan.Events {
				known = append(known, e.Name)
			}
			hint := suggest.Hint(name, known)
			if _, isTypo := suggest.Closest(name, known); !isTypo {
				hint = fmt.Sprintf("declare it under events, as in %.100s: [], or use one of: %s", name, strings.Join(known, ", "))
			}
			item.ReportError(fmt.Sprintf("unknown event %.100q", name), hint)
		}
	}
	return m
}

// overParams compiles an expression that is evaluated on a line of the journal, which has only the params.
func (l *loader) overParams(n *spec.Node, place string, want value.Type) *plan.Expr {
	e := scope{loader: l, mode: forSource}.compile(n, place, want)
	if e == nil {
		return nil
	}
	other := slices.IndexFunc(e.Variables, func(v expression.Variable) bool { return v.Address.Space != plan.ParamSpace })
	if other >= 0 {
		n.ReportError("a goal can use only params, because the journal does not record "+e.Variables[other].Name,
			"send the value with the event, as a param")
	}
	return e
}
