package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// sourceKind is one way for a source to get its value.
type sourceKind struct {
	// options are the keys that only this kind takes. The first key selects the kind.
	options []spec.Option
	// declare, if set, checks a source before any expression is compiled.
	declare func(d *declaration)
	// compile sets the source's Schema, and its Key or its Computation. It returns the expressions that it compiled.
	compile func(d *declaration, s scope, place string) []*plan.Expr
}

// sourceKinds lists every kind of source. A source that selects no kind is of the first kind.
var sourceKinds = []sourceKind{keySource, valueSource, nearestSource}

var onErrors = spec.OneOf("degrade", "fail")

// sourceOptions returns every key that a source can have.
func sourceOptions() []spec.Option {
	types := spec.OneOfTypes(appendNew(slices.Clone(storedTypes), computedTypes...)...)
	options := []spec.Option{{Name: "type", Is: types, Doc: "the type of the source's data; a number or a time must be computed with value, and a record must be read with key"}}
	for _, kind := range sourceKinds {
		options = append(options, kind.options...)
	}
	return append(options,
		spec.Option{Name: "when", Is: spec.Expression, Doc: "a condition; if it is false, the source is absent"},
		spec.Option{Name: "personal", Is: spec.Flag, Doc: "true says that each value identifies one user, so that recod erase may remove the keys that it fills", Default: "false"},
		spec.Option{Name: "on_error", Is: onErrors, Doc: "if the source fails, whether to go on without it or answer 503; " +
			"the default is degrade, but it is fail for a source that is read by `never` or by a plugin step with `on_error: fail`"})
}

// reservedNames cannot name a source, because they mean something else in an expression.
var reservedNames = strings.Fields(`params item each experiments
	true false nil not and or in let if else matches contains startsWith endsWith`)

// declaration is a source that is being compiled. Its Schema is nil while its type is unknown.
type declaration struct {
	*plan.Source
	kind     sourceKind
	name     *spec.Node
	options  spec.Options
	compiled bool
	depth    int // the length of the longest chain of dependencies that starts at this source
}

// loadSources declares all the sources and experiments before it compiles any, so that they can name each other in any order.
func (l *loader) loadSources(pairs, experiments []spec.Pair) {
	l.sources = map[string]*declaration{}
	options := sourceOptions()
	for _, pair := range pairs {
		d := &declaration{
			Source:  &plan.Source{Name: pair.Key.Name(reservedNames...)},
			name:    pair.Key,
			options: pair.Value.Options(options...),
		}
		d.chooseKind(pair.Value)
		if d.kind.declare != nil {
			d.kind.declare(d)
		}
		l.sources[d.Name] = d
	}
	for _, pair := range experiments {
		d := l.declareExperiment(pair)
		l.sources[d.Name] = d
	}
	for _, pair := range pairs {
		l.compileSource(l.sources[pair.Key.String()])
	}
	for _, s := range l.plan.Experiments {
		l.compileSource(l.sources[s.Name])
	}
	l.checkCounters()
	l.warnOfClashingKeys()
}

// chooseKind sets the kind of the source at n, and reports the options that belong to other kinds.
func (d *declaration) chooseKind(n *spec.Node) {
	chosen := -1
	var selectors []string
	for i, kind := range sourceKinds {
		selectors = append(selectors, kind.options[0].Name)
		if d.options[selectors[i]] != nil {
			chosen = i
		}
	}
	if chosen < 0 && (n.IsMap() || n.IsNull()) {
		d.name.ReportError("the source does not say where its value comes from",
			"add "+strings.Join(selectors, " or ")+`, as in key: "prefix_{params.uid}"`)
	}
	chosen = max(chosen, 0)
	d.kind = sourceKinds[chosen]
	for _, other := range slices.Delete(slices.Clone(sourceKinds), chosen, chosen+1) {
		for _, option := range other.options {
			message := fmt.Sprintf("a source that has %q does not take %q", d.kind.options[0].Name, option.Name)
			d.options[option.Name].ReportError(message, "remove one of the two")
		}
	}
}

// compileSource compiles a source's expressions, and adds the source to the plan. Compiling an expression first compiles the
// sources that the expression names. That recursion puts the plan's sources in dependency order, and finds cycles.
func (l *loader) compileSource(d *declaration) {
	if d.compiled {
		return
	}
	l.compiling = append(l.compiling, d.Name)
	defer func() {
		l.compiling = l.compiling[:len(l.compiling)-1]
		d.compiled = true
	}()

	l.compileOptions(d)
	d.depth = 1
	for _, input := range slices.Concat(d.Needs, sourcesOf(d.RequestWhen())) {
		d.depth = max(d.depth, l.sources[input.Name].depth+1)
	}
	d.Index = len(l.plan.Sources)
	l.plan.Sources = append(l.plan.Sources, d.Source)
}

// compileOptions compiles a source's expressions, and works out from them the source's Needs and whether it is per item.
func (l *loader) compileOptions(d *declaration) {
	o := d.options
	place := "sources." + d.Name
	inner := scope{loader: l, mode: forSource}
	if o["each"] != nil {
		inner.mode = forElements
		d.Each = scope{loader: l}.compile(o["each"], place+".each", value.ListType)
		d.Weight = inner.compile(o["weight"], place+".weight", value.NumberType)
	}
	d.When = inner.compile(o["when"], place+".when", value.FlagType)
	switch o["on_error"].Chosen("on_error", onErrors) {
	case "degrade":
		d.OnError = plan.Degrade
	case "fail":
		d.OnError = plan.Fail
	}
	d.Optional = o["optional"].Flag()
	d.Personal = o["personal"].Flag()
	reads := []*plan.Expr{d.Each, d.Weight}
	if d.RequestWhen() == nil {
		reads = append(reads, d.When)
	}
	reads = append(reads, d.kind.compile(d, inner, place)...)
	d.Needs = sourcesOf(reads...)
	d.PerItem = o["each"] == nil && slices.ContainsFunc(reads, func(e *plan.Expr) bool { return e != nil && e.PerRow })
}

// sourcesOf returns the sources that the expressions name, each once. An expression may be nil.
func sourcesOf(expressions ...*plan.Expr) (sources []*plan.Source) {
	for _, e := range expressions {
		if e != nil {
			sources = appendNew(sources, e.Sources...)
		}
	}
	return sources
}

// appendNew appends each element of more that the slice does not already have.
func appendNew[T comparable](to []T, more ...T) []T {
	for _, x := range more {
		if !slices.Contains(to, x) {
			to = append(to, x)
		}
	}
	return to
}
