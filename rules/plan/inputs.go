package plan

import (
	"slices"

	"github.com/recod/recod/rules/expression"
)

// Inputs are the params that the value of an expression depends on.
type Inputs struct {
	// Direct are the params that the expression names, itself or through computed sources.
	Direct []*Param
	// ThroughStorage are the params that choose the stored values which the expression reads.
	ThroughStorage []*Param
}

func (in *Inputs) add(other Inputs) {
	in.Direct = union(in.Direct, other.Direct)
	in.ThroughStorage = union(in.ThroughStorage, other.ThroughStorage)
}

func union(params, more []*Param) []*Param {
	for _, param := range more {
		if !slices.Contains(params, param) {
			params = append(slices.Clip(params), param)
		}
	}
	return params
}

// SourceInputs has the inputs of the value of each of a plan's sources.
type SourceInputs struct {
	plan     *Plan
	bySource []Inputs
}

// SourceInputs finds the inputs of every source.
func (p *Plan) SourceInputs() SourceInputs {
	known := SourceInputs{p, make([]Inputs, len(p.Sources))}
	for i, s := range p.Sources { // A source comes after those that it depends on.
		if !s.Stored() {
			known.bySource[i] = known.Of(s.Input().Program)
			continue
		}
		key := known.Of(s.Key.Placeholders...)
		known.bySource[i].ThroughStorage = union(key.Direct, key.ThroughStorage)
	}
	return known
}

// OfSource returns all the params that a source's value depends on.
func (known SourceInputs) OfSource(s *Source) []*Param {
	in := known.bySource[s.Index]
	return union(in.Direct, in.ThroughStorage)
}

// Of returns the inputs of some expressions.
func (known SourceInputs) Of(programs ...*expression.Program) (in Inputs) {
	for _, program := range programs {
		for _, variable := range program.Variables {
			if variable.Address.Space == ParamSpace {
				in.Direct = union(in.Direct, []*Param{known.plan.Params[variable.Address.Index]})
			}
		}
		for _, s := range known.plan.SourcesIn(program) {
			in.add(known.bySource[s.Index])
		}
	}
	return in
}

// SourcesIn returns the sources that some expressions name.
func (p *Plan) SourcesIn(programs ...*expression.Program) (named []*Source) {
	for _, program := range programs {
		for _, variable := range program.Variables {
			switch variable.Address.Space {
			case SourceSpace, FieldSpace, FoundSpace, FailedSpace:
				named = append(named, p.Sources[variable.Address.Index])
			}
		}
	}
	return named
}

// PersonalParams returns the params that identify one user: those that the rules mark, and those with a usual name. If there
// are none, it returns the param that the keys of all histories depend on, provided that there is only one.
func (p *Plan) PersonalParams() (personal []*Param) {
	for _, param := range p.Params {
		if param.identifiesUser() {
			personal = append(personal, param)
		}
	}
	if personal != nil {
		return personal
	}
	var ofHistories Inputs
	known := p.SourceInputs()
	for _, s := range p.Sources {
		if p.IsHistory(s) {
			ofHistories.add(known.Of(s.Key.Placeholders...))
		}
	}
	if len(ofHistories.Direct) == 1 && ofHistories.Direct[0].mayIdentifyUser() {
		return ofHistories.Direct
	}
	return nil
}

// IsHistory reports whether a source is built as a history, or is a plain list that events put ids into.
func (p *Plan) IsHistory(s *Source) bool {
	isBuilt := s.Recipe != nil && s.Recipe.HistoryLength > 0
	return isBuilt || slices.ContainsFunc(p.ActionsOn(s), (*Action).Inserts)
}
