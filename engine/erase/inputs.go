package erase

import (
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
)

// inputs are the params that the value of an expression depends on.
type inputs struct {
	// direct are the params that the expression names, itself or through computed sources.
	direct []*plan.Param
	// throughStorage are the params that choose the stored values which the expression reads.
	throughStorage []*plan.Param
}

func (in *inputs) add(other inputs) {
	in.direct = union(in.direct, other.direct)
	in.throughStorage = union(in.throughStorage, other.throughStorage)
}

func union(params, more []*plan.Param) []*plan.Param {
	for _, param := range more {
		if !slices.Contains(params, param) {
			params = append(slices.Clip(params), param)
		}
	}
	return params
}

// sourceInputs has the inputs of the value of each of a plan's sources.
type sourceInputs struct {
	plan     *plan.Plan
	bySource []inputs
}

func inputsOfSources(p *plan.Plan) sourceInputs {
	known := sourceInputs{p, make([]inputs, len(p.Sources))}
	for i, s := range p.Sources { // A source comes after those that it depends on.
		if !s.Stored() {
			known.bySource[i] = known.of(s.Input().Program)
			continue
		}
		key := known.of(s.Key.Placeholders...)
		known.bySource[i].throughStorage = union(key.direct, key.throughStorage)
	}
	return known
}

// of returns the inputs of some expressions.
func (known sourceInputs) of(programs ...*expression.Program) (in inputs) {
	for _, program := range programs {
		for _, variable := range program.Variables {
			if variable.Address.Space == plan.ParamSpace {
				in.direct = union(in.direct, []*plan.Param{known.plan.Params[variable.Address.Index]})
			}
		}
		for _, s := range sourcesIn(known.plan, program) {
			in.add(known.bySource[s.Index])
		}
	}
	return in
}

// sourcesIn returns the sources that an expression names.
func sourcesIn(p *plan.Plan, program *expression.Program) (named []*plan.Source) {
	for _, variable := range program.Variables {
		switch variable.Address.Space {
		case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace, plan.FailedSpace:
			named = append(named, p.Sources[variable.Address.Index])
		}
	}
	return named
}
