package rules

import (
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var experimentOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the text or number that decides the arm, such as the user's id", Required: true},
	{Name: "arms", Is: spec.MapOf(spec.Number), Doc: "each arm's share, by its name; the first is for requests with no by", Required: true},
}

// experimentPrefix starts the name of an experiment's source. An experiment is a computed source, so it is
// scheduled and fails like any other. No declared source can have a dot in its name.
const experimentPrefix = "experiments."

func (l *loader) declareExperiment(pair spec.Pair) *declaration {
	o := pair.Value.Options(experimentOptions...)
	e := &plan.Experiment{Name: pair.Key.Name()}
	total := 0.0
	mistakes := pair.Key.Mistakes()
	for _, arm := range o["arms"].Pairs() {
		total += arm.Value.Share()
		e.Arms = append(e.Arms, arm.Key.String())
		e.Ends = append(e.Ends, total)
	}
	if total == 0 && pair.Key.Mistakes() == mistakes {
		o["arms"].Mistake("no arm has a share", "write arms: {control: 90, new: 10}")
	}
	for i := range e.Ends {
		e.Ends[i] /= total
	}
	s := &plan.Source{Name: experimentPrefix + e.Name, Experiment: e, Schema: value.NewSchema(value.TextType, nil)}
	l.plan.Experiments = append(l.plan.Experiments, s)
	return &declaration{Source: s, kind: sourceKind{compile: compileExperiment}, name: pair.Key, options: o}
}

func compileExperiment(d *declaration, s scope, _ string) []*plan.Expr {
	n := d.options["by"]
	s.rows = request // A request is in one arm, whatever its items.
	by := s.compile(n, d.Name+".by", value.AnyType)
	if by == nil {
		return nil
	}
	if by.Type != value.TextType && by.Type != value.NumberType && by.Type != value.AnyType {
		n.Mistake("this is of type "+by.Type.String()+", and an experiment goes by text or a number", "use an id, such as params.uid")
	}
	if len(by.Variables) == 0 {
		n.WarnAt(0, "this names no param or source, so it cannot keep a user in one arm", "use an id, such as params.uid")
	}
	experiment := d.Experiment
	arm := func(a *value.Arena, id value.Value, t value.Type) value.Value {
		unit, _ := expression.AppendLabel(a.Bytes(64)[:0], id, t)
		return value.Value{Text: experiment.Arm(unit)}
	}
	d.Computation = &plan.Computation{Kind: "experiment", Input: by, Compute: arm}
	return []*plan.Expr{by}
}

func (s scope) experiment(name string) (variable, *mistake) {
	known := map[string]variable{}
	for _, source := range s.plan.Experiments {
		known[source.Experiment.Name] = variable{}
	}
	if _, m := memberOf(strings.TrimSuffix(experimentPrefix, "."), name, known); m != nil {
		return variable{}, m
	}
	v, m := s.source(experimentPrefix+name, "")
	v.Choices = s.sources[experimentPrefix+name].Experiment.Arms
	return v, m
}
