package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var experimentOptions = []spec.Option{
	{Name: "by", Is: spec.Expression, Doc: "the text or number that decides the arm, such as the user's id", Required: true},
	{Name: "arms", Is: spec.MapOf(spec.Number), Doc: "each arm's name and its share of the requests; a request for which by is nil or empty is in the first arm", Required: true},
}

// experimentPrefix starts the name of an experiment's source. An experiment is a computed source, so it is scheduled and
// fails like any other source. The name cannot clash, because no declared source can have a dot in its name.
const experimentPrefix = "experiments."

// split assigns requests to the arms of one experiment.
type split struct {
	*plan.Experiment
	// ends has, for each arm, the share of requests that go to that arm or to an earlier arm.
	ends []float64
}

// armOf returns the arm for a unit, such as a user's id. docs/experiments.md specifies the algorithm, so it must not change.
func (e *split) armOf(unit []byte) string {
	if len(unit) == 0 {
		return e.Arms[0]
	}
	text := make([]byte, 0, 64)
	text = append(text, e.Name...)
	text = append(text, ':')
	text = append(text, unit...)
	sum := sha256.Sum256(text)
	position := float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
	for i, end := range e.ends {
		if position < end {
			return e.Arms[i]
		}
	}
	return e.Arms[len(e.Arms)-1]
}

// declareExperiment reads an experiment's arms, and returns the computed source whose value is a request's arm.
func (l *loader) declareExperiment(pair spec.Pair) *declaration {
	o := pair.Value.Options(experimentOptions...)
	e := &split{Experiment: &plan.Experiment{Name: pair.Key.Name()}}
	total := 0.0
	errorsBefore := pair.Key.ErrorCount()
	for _, arm := range o["arms"].Pairs() {
		total += arm.Value.Share()
		e.Arms = append(e.Arms, arm.Key.String())
		e.ends = append(e.ends, total)
	}
	if total == 0 && pair.Key.ErrorCount() == errorsBefore {
		o["arms"].ReportError("no arm has a share", "write arms: {control: 90, new: 10}")
	}
	for i := range e.ends {
		e.ends[i] /= total
	}
	s := &plan.Source{Name: experimentPrefix + e.Name, Experiment: e.Experiment, Schema: value.NewSchema(value.TextType, nil)}
	l.plan.Experiments = append(l.plan.Experiments, s)
	return &declaration{Source: s, kind: sourceKind{compile: e.compile}, name: pair.Key, options: o}
}

// compile is the sourceKind.compile of the experiment's source.
func (e *split) compile(d *declaration, s scope, _ string) []*plan.Expr {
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
	arm := func(a *value.Arena, id value.Value, t value.Type) value.Value {
		unit, _ := expression.AppendLabel(a.Bytes(64)[:0], id, t)
		return value.Value{Text: e.armOf(unit)}
	}
	d.Computation = &plan.Computation{Kind: "experiment", Input: by, Compute: arm}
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
