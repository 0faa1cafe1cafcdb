package request

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// ruleState is a rule of a pass, with the values that it saw and that later steps may change.
type ruleState struct {
	pass *pass
	rule []*plan.Expr
	// changing has the rule's item.score, item.rank and item.NAME, as they were before the rule ran.
	changing map[expression.Address]seenColumn
}

type seenColumn struct {
	values  value.Column
	unknown []bool // by row; nil if every value is known
}

// stateOf records what a rule that is about to run sees of a pass.
func (t *tracer) stateOf(p *pass, rule []*plan.Expr) ruleState {
	state := ruleState{p, rule, map[expression.Address]seenColumn{}}
	for _, e := range rule {
		for _, x := range e.Variables {
			if space := x.Address.Space; space != plan.ItemScore && space != plan.ItemRank && space != plan.ItemNamed {
				continue
			}
			current := p.view.Column(&x, p.Rows())
			seen := seenColumn{t.arena.NewColumn(x.Type, p.Size()), slices.Clone(p.view.Unknown(&x, p.Rows(), expression.NeedValues))}
			for _, row := range p.Rows() {
				seen.values.Set(&t.arena, row, current.At(row))
			}
			state.changing[x.Address] = seen
		}
	}
	return state
}

// valueAt returns what the rule saw of a variable. row must be 0 unless the variable has a value for each row.
func (s ruleState) valueAt(x *expression.Variable, row int32) (_ value.Value, isUnknown bool) {
	if seen, changes := s.changing[x.Address]; changes {
		return seen.values.At(row), seen.unknown != nil && seen.unknown[row]
	}
	unknown := s.pass.view.Unknown(x, []int32{row}, expression.NeedValues)
	isUnknown = unknown != nil && unknown[row]
	if !x.PerRow {
		return s.pass.view.Scalar(x), isUnknown
	}
	column := s.pass.view.Column(x, []int32{row})
	return column.At(row), isUnknown
}

// describeValues returns the end of a sentence that says what a rule saw of the item at a row. If the rule could not decide the
// item, the sentence names only the unknown values, if there are any.
func (t *tracer) describeValues(state ruleState, itemRow int32, isUndecided bool) string {
	var values, unknowns []string
	for _, e := range state.rule {
		for _, x := range e.Variables {
			if x.Address.Space == plan.ItemID {
				continue
			}
			row := itemRow
			if !x.PerRow {
				row = 0
			}
			v, isUnknown := state.valueAt(&x, row)
			text := t.describeValue(&x, v)
			if isUnknown {
				cause := " (" + t.whyUnknown(&x, state.pass, row) + ")"
				text += cause
				unknowns = appendNew(unknowns, x.Name+" is unknown"+cause)
			}
			values = appendNew(values, text)
		}
	}
	ending := ""
	if isUndecided {
		ending = " as undecided"
	}
	if isUndecided && unknowns != nil {
		values = unknowns
	}
	if values != nil {
		ending += ", where " + english.WordSeries(values, "and")
	}
	return ending
}

// appendNew appends a text to a slice that lacks it.
func appendNew(all []string, text string) []string {
	if slices.Contains(all, text) {
		return all
	}
	return append(all, text)
}

func (t *tracer) describeValue(x *expression.Variable, v value.Value) string {
	if x.Address.Space == plan.SourceSpace && t.plan.Sources[x.Address.Index].Schema.HalfLife > 0 {
		if count, has := t.countIn(v.List(), t.item); has {
			return fmt.Sprintf("its count in %s is %.4g", x.Name, count)
		}
	}
	return x.Name + " is " + formatValue(v, x.Type)
}

func (t *tracer) whyUnknown(x *expression.Variable, p *pass, row int32) string {
	if x.Address.Space == plan.ItemNamed {
		return "the step that sets it failed, or lacked a value"
	}
	s := t.plan.Sources[x.Address.Index]
	switch task := t.task(s, p); {
	case task.cells[row].State == value.Failed:
		return s.Name + " could not be read"
	case task.isGuessed(row):
		return s.Name + " depends on a field that is missing"
	case task.cells[row].State == value.Absent:
		return s.Name + " is absent"
	}
	return "it is blank in the record"
}

// formatValue formats a value briefly, for people.
func formatValue(v value.Value, t value.Type) string {
	const maxShown = 5
	switch x := v.Go(t).(type) {
	case nil:
		return "nil"
	case string:
		return fmt.Sprintf("%.80q", x)
	case float64:
		if x == math.Trunc(x) && math.Abs(x) < 1<<53 { // a whole number may be an id, so show every digit
			return string(value.AppendNumber(nil, x))
		}
		return strconv.FormatFloat(x, 'g', 6, 64)
	case time.Time:
		return x.Format(time.RFC3339)
	case []string:
		if len(x) > maxShown {
			return strconv.Itoa(len(x)) + " ids"
		}
		return fmt.Sprintf("%.40q", x)
	case []float64:
		return "a vector of " + strconv.Itoa(len(x))
	default:
		return fmt.Sprintf("%.80v", x)
	}
}
