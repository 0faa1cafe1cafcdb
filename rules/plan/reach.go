package plan

import "slices"

// ReadBy returns the sources that the scenes can read, in the plan's order.
func (p *Plan) ReadBy(scenes ...*Scene) []*Source {
	var named []*Source
	for _, scene := range scenes {
		for _, gate := range scene.Gates {
			named = append(named, gate.Needs...)
			for _, when := range gate.When {
				named = append(named, when.Sources...)
			}
		}
	}
	return p.WithDependencies(named)
}

// WithDependencies returns some sources and all that they depend on, in the plan's order.
func (p *Plan) WithDependencies(sources []*Source) (all []*Source) {
	sources = slices.Clip(sources)
	for _, s := range slices.Backward(p.Sources) { // each of which comes after those that it depends on
		if !slices.Contains(sources, s) {
			continue
		}
		all = append(all, s)
		sources = append(sources, s.Needs...)
		if gate := s.Gate(); gate != nil {
			sources = append(sources, gate.Sources...)
		}
	}
	slices.Reverse(all)
	return all
}

// Retiered returns the plan with copies of its sources, whose tiers change may replace. A reader of
// that one serves requests of this.
func (p *Plan) Retiered(change func(s *Source)) *Plan {
	other := *p
	other.Sources = make([]*Source, len(p.Sources))
	other.Events = nil
	for i, s := range p.Sources {
		other.Sources[i] = new(*s)
		change(other.Sources[i])
	}
	return &other
}
