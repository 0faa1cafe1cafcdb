package rules

import (
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var experimentOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the text or number that decides the arm, such as the user's id", Required: true},
	{Name: "arms", Is: spec.MapOf(spec.Number), Doc: "each arm's name and its share of the users; a request for which by is nil or empty behaves as the first arm, and is in none", Required: true},
	{Name: "goals", Is: spec.MapOf(spec.Object("goal", goalOptions)), Doc: "what recod experiment compares the arms by; the first goal decides, and the others guard"},
}

// experimentPrefix starts the name of an experiment's source. An experiment is a computed source, so it is scheduled and
// fails like any other source. The name cannot clash, because no declared source can have a dot in its name.
const experimentPrefix = "experiments."

// declareExperiment reads an experiment's arms, and returns the computed source whose value is a request's arm.
func (l *loader) declareExperiment(pair spec.Pair) *declaration {
	o := pair.Value.Options(experimentOptions...)
	e := &plan.Experiment{Name: pair.Key.Name(), Index: len(l.plan.Experiments)}
	var shares []float64
	total := 0.0
	errorsBefore := pair.Key.ErrorCount()
	for _, arm := range o["arms"].Pairs() {
		share := arm.Value.Share()
		total += share
		shares = append(shares, share)
		e.Arms = append(e.Arms, arm.Key.String())
		e.Ends = append(e.Ends, total)
	}
	if total == 0 && pair.Key.ErrorCount() == errorsBefore {
		o["arms"].ReportError("no arm has a share", "write arms: {control: 90, new: 10}")
	}
	for i, share := range shares {
		e.Ends[i] /= total
		if share > 0 {
			e.Split.Arms = append(e.Split.Arms, e.Arms[i])
			e.Split.Shares = append(e.Split.Shares, roundShare(share/total))
		}
	}
	s := &plan.Source{Name: experimentPrefix + e.Name, Experiment: e, Schema: value.NewSchema(value.TextType, nil)}
	l.plan.Experiments = append(l.plan.Experiments, s)
	return &declaration{Source: s, kind: sourceKind{compile: compileExperiment}, name: pair.Key, options: o}
}

// roundShare keeps nine digits, so that shares which are only rescaled, as from 0.7 and 0.1 to 7 and 1, come out the same.
func roundShare(share float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(share, 'g', 9, 64), 64)
	return rounded
}

// compileExperiment is the sourceKind.compile of an experiment's source.
func compileExperiment(d *declaration, s scope, _ string) []*plan.Expr {
	n := d.options["by"]
	s.mode = forRequest // A request is in one arm, whatever its items.
	by := s.compile(n, d.Name+".by", value.AnyType)
	if by == nil {
		return nil
	}
	if by.Type != value.TextType && by.Type != value.NumberType && by.Type != value.AnyType {
		n.ReportError("this is of type "+by.Type.String()+", but an experiment assigns arms by text or a number", "use an id, such as params.uid")
	}
	if len(by.Variables) == 0 {
		n.WarnAt(0, "this expression uses no param or source, so it cannot keep a user in one arm", "use an id, such as params.uid")
	}
	d.Experiment.Split.By = strings.TrimSpace(by.Text)
	d.Experiment.ReadsStores = slices.ContainsFunc(s.plan.WithDependencies(by.Sources), (*plan.Source).Stored)
	d.Computation = &plan.Computation{Kind: "experiment", Input: by}
	return []*plan.Expr{by}
}

// experiment resolves experiments.NAME in an expression.
func (s scope) experiment(name string) (variable, *expression.Problem) {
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
