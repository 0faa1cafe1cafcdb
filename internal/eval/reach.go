package eval

import (
	"slices"

	"github.com/recod/recod/internal/plan"
)

// readBy returns the sources that the scenes can read, in the plan's order.
func readBy(p *plan.Plan, scenes ...*plan.Scene) []*plan.Source {
	var named []*plan.Source
	for _, scene := range scenes {
		for _, gate := range scene.Gates {
			named = append(named, gate.Needs...)
			for _, when := range gate.When {
				named = append(named, when.Sources...)
			}
		}
	}
	return withDependencies(p, named)
}

// recalledBy is readBy for a scene's recall entries alone.
func recalledBy(p *plan.Plan, scene *plan.Scene) []*plan.Source {
	var named []*plan.Source
	for _, entry := range scene.Recall {
		named = append(named, entry.Needs...)
	}
	return withDependencies(p, named)
}

func withDependencies(p *plan.Plan, sources []*plan.Source) (all []*plan.Source) {
	for _, s := range slices.Backward(p.Sources) { // each of which comes after those that it depends on
		if !slices.Contains(sources, s) {
			continue
		}
		all, sources = append(all, s), append(sources, s.Needs...)
		if gate := s.Gate(); gate != nil {
			sources = append(sources, gate.Sources...)
		}
	}
	slices.Reverse(all)
	return all
}
