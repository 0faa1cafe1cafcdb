package request

import (
	"fmt"
	"maps"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
)

// withArms adds to assumed the values that force a request into arms, which are keyed by experiment.
// It does not change the caller's map.
func withArms(p *plan.Plan, assumed map[*plan.Source]string, arms map[string]string) (map[*plan.Source]string, error) {
	if len(arms) == 0 {
		return assumed, nil
	}
	all := map[*plan.Source]string{}
	maps.Copy(all, assumed)
	for name, arm := range arms {
		s, err := p.Experiment(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(s.Experiment.Arms, arm) {
			return nil, fmt.Errorf("%s has no arm %.100q: %s", name, arm, suggest.Hint(arm, s.Experiment.Arms))
		}
		all[s] = arm
	}
	return all, nil
}

// arms returns the request's arm in each experiment that it evaluated, or nil.
func (r *Request) arms() (arms map[string]string) {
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
