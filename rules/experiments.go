package rules

import (
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var experimentOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the text or number that decides the arm, such as the user's id", Required: true},
	{Name: "arms", Is: spec.MapOf(spec.Number), Doc: "each arm's share, by its name; the first is for requests with no by", Required: true},
}

// An experiment is a computed source with a name that no other can have, so it is scheduled, and fails, as any is.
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
	return &declaration{Source: s, name: pair.Key, options: o}
}

func (d *declaration) compileExperiment(s scope) {
	n := d.options["by"]
	d.Value = s.compile(n, d.Name+".by", value.AnyType)
	if d.Value != nil && d.Value.Type != value.TextType && d.Value.Type != value.NumberType && d.Value.Type != value.AnyType {
		n.Mistake("this is of type "+d.Value.Type.String()+", and an experiment goes by text or a number", "use an id, such as params.uid")
	}
	if d.Value != nil && len(d.Value.Variables) == 0 {
		n.WarnAt(0, "this names no param or source, so it cannot keep a user in one arm", "use an id, such as params.uid")
	}
	d.Needs = sourcesOf(d.Value)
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
