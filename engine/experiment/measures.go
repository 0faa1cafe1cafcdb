package experiment

import (
	"slices"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// measure is one total that is kept for each user. Goals that count the same lines share a measure.
type measure struct {
	*plan.Measure
	// lines counts the lines that have a user and meet the measure's condition. unusable counts those whose amount failed.
	lines, unusable int
}

// hasExpressions reports whether a line's params decide what it adds. The activity then has to keep that amount.
func (m *measure) hasExpressions() bool { return m.When != nil || m.Amount != nil }

// amount returns what the evaluator's line adds, given the line's count.
func (m *measure) amount(e *evaluator, count uint16) float64 {
	if !e.holds(m.When) {
		return 0
	}
	m.lines++
	if m.Amount == nil {
		return float64(count)
	}
	v, _, ok := e.eval(m.Amount)
	if !ok || !value.Finite(v.Num) {
		m.unusable++
		return 0
	}
	return v.Num
}

// goal is a goal with the indexes of its measures. per is -1 if the goal is not a ratio.
type goal struct {
	*plan.Goal
	measure, per int
}

// measuresOf returns an experiment's goals, and the measures that they need.
func measuresOf(e *plan.Experiment) (goals []goal, measures []*measure) {
	indexOf := func(wanted *plan.Measure) int {
		if wanted == nil {
			return -1
		}
		at := slices.IndexFunc(measures, func(m *measure) bool {
			return slices.Equal(m.Events, wanted.Events) && m.Pages == wanted.Pages && m.When == wanted.When && m.Amount == wanted.Amount
		})
		if at < 0 {
			at = len(measures)
			measures = append(measures, &measure{Measure: wanted})
		}
		return at
	}
	for _, g := range e.Goals {
		goals = append(goals, goal{g, indexOf(&g.Measure), indexOf(g.Per)})
	}
	return goals, measures
}

// lineKind is the pages, or one event.
type lineKind struct {
	// event is nil for the pages.
	event *plan.Event
	// measures are the indexes of those that such a line adds to.
	measures []int
}

// pageKind is the index of the pages among the kinds.
const pageKind = 0

// kindsOf returns the kind of the pages, and of each event that some measure has.
func kindsOf(p *plan.Plan, measures []*measure) (kinds []lineKind) {
	for _, event := range slices.Concat([]*plan.Event{nil}, p.Events) {
		kind := lineKind{event: event}
		for i, m := range measures {
			if event == nil && m.Pages || slices.Contains(m.Events, event) {
				kind.measures = append(kind.measures, i)
			}
		}
		if event == nil || kind.measures != nil {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// countOf returns what a line adds to a count. An event counts once for each item, as its actions do. An event with no items
// counts once, unless its actions need items: it is then about an empty page.
func (k *lineKind) countOf(line *journal.Line) uint16 {
	if k.event == nil || len(line.Items) == 0 && !k.event.NeedsItem() {
		return 1
	}
	return uint16(min(len(line.Items), limit.EventItems))
}
