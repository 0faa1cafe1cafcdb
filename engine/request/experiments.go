package request

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// Forcing returns the assumptions that put a request in these arms, by the names of their experiments.
func Forcing(p *plan.Plan, arms map[string]string) (all []Assumption, _ error) {
	for name, arm := range arms {
		s, err := p.Experiment(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(s.Experiment.Arms, arm) {
			return nil, fmt.Errorf("%s has no arm %.100q: %s", name, arm, suggest.Hint(arm, s.Experiment.Arms))
		}
		all = append(all, Assumption{s, arm})
	}
	return all, nil
}

// armCell returns the cell of an experiment, given what it goes by.
func (r *Request) armCell(e *plan.Experiment, by value.Value, t value.Type) *value.Cell {
	unit, _ := expression.AppendLabel(r.arena.Bytes(64)[:0], by, t)
	return r.arena.NewCell(value.Value{Text: e.Arm(unit)})
}

// Arms returns the arm of each experiment that the request came to, or nil.
func (r *Request) Arms() (arms map[string]string) {
	for _, s := range r.plan.Experiments {
		if t := r.task(s, nil); t.phase == settled && t.err == nil {
			if arms == nil {
				arms = map[string]string{}
			}
			arms[s.Experiment.Name] = t.cells[0].Value().Text
		}
	}
	return arms
}
