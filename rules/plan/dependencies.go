package plan

import (
	"slices"

	"github.com/recod/recod/rules/expression"
)

// SourcesOf returns every source that a request for one of the scenes can need, in the plan's order.
func (p *Plan) SourcesOf(scenes ...*Scene) []*Source {
	var named []*Source
	for _, scene := range scenes {
		for _, row := range scene.SceneRows {
			named = append(named, row.TitleNeeds...)
			if row.Scene != nil { // It is nil while the rules are being compiled.
				named = append(named, p.SourcesOf(row.Scene)...)
			}
		}
		for _, gate := range scene.Gates {
			named = append(named, gate.Needs...)
			for _, when := range gate.When {
				named = append(named, when.Sources...)
			}
		}
	}
	return p.WithDependencies(named)
}

// SourcesReadBy returns the sources that some actions read, directly or not, in the plan's order.
func (p *Plan) SourcesReadBy(actions []*Action) []*Source {
	var needs []*Source
	for _, action := range actions {
		needs = append(needs, action.Needs...)
	}
	return p.WithDependencies(needs)
}

// WithDependencies returns the given sources and every source that they depend on, directly or not, in the plan's order.
func (p *Plan) WithDependencies(sources []*Source) []*Source { return p.withDependencies(sources, nil) }

// withDependencies is like WithDependencies. It leaves out the assumed sources, and the sources that only those depend on.
func (p *Plan) withDependencies(sources, assumed []*Source) (all []*Source) {
	wanted := slices.Clip(sources)
	// A source comes after its dependencies, so one backward pass finds them all.
	for _, s := range slices.Backward(p.Sources) {
		if !slices.Contains(wanted, s) || slices.Contains(assumed, s) {
			continue
		}
		all = append(all, s)
		wanted = append(wanted, s.Needs...)
		if gate := s.RequestWhen(); gate != nil {
			wanted = append(wanted, gate.Sources...)
		}
		if search := s.Search(); search != nil {
			wanted = append(wanted, search.Index.Records[0].Source)
			wanted = append(wanted, p.SourcesIn(s.Programs()...)...)
		}
	}
	slices.Reverse(all)
	return all
}

// ParamsOf returns the params that can affect what some actions do, if the assumed sources are given their values.
func (p *Plan) ParamsOf(actions []*Action, assumed ...*Source) []*Param {
	var programs []*expression.Program
	for _, action := range actions {
		for _, e := range []*Expr{action.When, action.IDs, action.Keys, action.Amount} {
			if e != nil {
				programs = append(programs, e.Program)
			}
		}
		if action.Keys == nil {
			programs = append(programs, action.Source.Key.Placeholders...)
		}
		for _, s := range p.withDependencies(action.Needs, assumed) {
			programs = append(programs, s.Programs()...)
		}
	}
	return p.paramsIn(programs)
}

// ParamsBehind returns the params that can affect the values of some programs, directly or through sources.
func (p *Plan) ParamsBehind(programs ...*expression.Program) []*Param {
	all := slices.Clone(programs)
	for _, s := range p.WithDependencies(p.SourcesIn(programs...)) {
		all = append(all, s.Programs()...)
	}
	return p.paramsIn(all)
}

// VariesWith reports whether a source depends on a param that a row replaces.
func (p *Plan) VariesWith(s *Source, row *SceneRow) bool {
	used := p.ParamsBehind(s.Programs()...)
	return slices.ContainsFunc(row.Params, func(replaced RowParam) bool { return slices.Contains(used, replaced.Param) })
}

func (p *Plan) paramsIn(programs []*expression.Program) []*Param {
	used := make([]bool, len(p.Params))
	for _, program := range programs {
		for _, v := range program.Variables {
			if v.Address.Space == ParamSpace {
				used[v.Address.Index] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(p.Params), func(param *Param) bool { return !used[param.Index] })
}
