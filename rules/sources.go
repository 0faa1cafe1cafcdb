package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var (
	storedTypes   = []value.Type{value.TextType, value.FlagType, value.ListType, value.RecordType}
	computedTypes = []value.Type{value.TextType, value.NumberType, value.FlagType, value.TimeType, value.ListType}
	onErrors      = spec.OneOf("degrade", "fail")
)

var sourceOptions = []spec.Option{
	{Name: "type", Is: spec.OneOfTypes(appendNew(slices.Clone(storedTypes), computedTypes...)...), Doc: "what it holds; a number or a time only with a value, and a record only with a key"},
	{Name: "key", Doc: "the template of the key to read"},
	{Name: "value", Is: spec.Expression, Doc: "an expression over other sources, instead of a key"},
	{Name: "fields", Is: spec.MapOf(spec.ShortObject("field", fieldOptions)), Doc: "a record's fields"},
	{Name: "when", Is: spec.Expression, Doc: "a condition, without which the source is absent"},
	{Name: "each", Is: spec.Expression, Doc: "a list, with a key to read for each of its elements"},
	{Name: "weight", Is: spec.Expression, Doc: "the weight of each element's list"},
	{Name: "tiers", Doc: "the stores to read, nearest first"},
	{Name: "absent_ttl", Is: spec.Duration, Doc: "how long an absence is cached"},
	{Name: "stale", Is: spec.Duration, Doc: "how long past its ttl a value may be served"},
	{Name: "bloom", Is: spec.Name, Doc: "a Bloom filter to ask before storage"},
	{Name: "timeout", Is: spec.Duration, Doc: "how long a request waits"},
	{Name: "on_error", Is: onErrors, Doc: "whether to go on without it or answer 503; by default the latter only where never names it"},
	{Name: "optional", Is: spec.Flag, Doc: "true lets a block list whose key has no placeholder be absent, and count as empty"},
	{Name: "build", Doc: "how recod build makes it from a watch log"},
}

var fieldOptions = append(slices.Clip(spec.FieldOptions),
	spec.Option{Name: "required", Is: spec.Flag, Doc: "refuse to write a record in which the field is blank", Default: "false"})

// reservedNames are the words that mean something else in an expression.
var reservedNames = strings.Fields(`params item each experiments
	true false nil not and or in let if else matches contains startsWith endsWith`)

// declaration is a source on its way to being compiled. Its Schema is nil while its type is unknown.
type declaration struct {
	*plan.Source
	name     *spec.Node
	options  spec.Options
	compiled bool
	depth    int // of the longest chain of sources that starts with it
}

func (l *loader) loadSources(pairs, experiments []spec.Pair) {
	l.sources = map[string]*declaration{}
	for _, pair := range pairs {
		d := &declaration{
			Source:  &plan.Source{Name: pair.Key.Name(reservedNames...)},
			name:    pair.Key,
			options: pair.Value.Options(sourceOptions...),
		}
		d.checkShape(pair.Value)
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
	l.warnOfClashingKeys()
}

// checkShape checks which options go together, and reads the type of a source that has a key.
func (d *declaration) checkShape(n *spec.Node) {
	o := d.options
	if o["value"] != nil {
		for _, name := range []string{"key", "fields", "each", "weight", "tiers", "absent_ttl", "stale", "bloom", "timeout", "optional", "build"} {
			o[name].Mistake(fmt.Sprintf("a source with a value reads nothing, so it takes no %s", name), "remove one of the two")
		}
		return
	}
	if readable := n.IsMap() || n.IsNull(); readable && o["key"] == nil {
		d.name.Mistake("the source has neither a key nor a value", `add key: "prefix_{params.uid}", or value: EXPRESSION`)
	} else if readable && o["type"] == nil {
		d.name.Mistake(`"type" is missing`, "add type: text, flag, list or record")
	}
	if name, _ := o["type"].Scalar(); name == value.NumberType.String() || name == value.TimeType.String() {
		o["type"].Mistake(fmt.Sprintf("a source that reads a key cannot be a %s, but a field of a record can", name),
			fmt.Sprintf("write type: record and fields: {value: %s}, and read it as %s.value", name, d.Name))
		return
	}
	t := o["type"].Type(storedTypes...)
	if t == value.AnyType {
		return
	}
	d.Schema = value.NewSchema(t, recordFields(o["fields"]))
	if t != value.RecordType {
		o["fields"].Mistake("only a record has fields", "write type: record")
	} else if len(d.Schema.Fields) == 0 {
		o["type"].Mistake("a record needs fields", "add fields: {title: text}")
		d.Schema = nil
	}
	if t != value.ListType {
		o["each"].Mistake("each merges lists, so the source must be one", "write type: list")
	}
	if o["each"] == nil {
		o["weight"].Mistake("a source's weight is that of each element's list, and this one has no each",
			"to weigh the whole list, give its recall entry a weight")
	}
}

func recordFields(n *spec.Node) (fields []value.Field) {
	for _, pair := range n.Pairs() {
		o := pair.Value.ShortOptions(fieldOptions...)
		field := o.Field(pair.Key)
		field.Required = o["required"].Flag()
		fields = append(fields, field)
	}
	return fields
}

// compileSource compiles a source's expressions, which compiles the sources they name first.
// That puts the plan's sources in dependency order, and is how cycles are found.
func (l *loader) compileSource(d *declaration) {
	if d.compiled {
		return
	}
	l.compiling = append(l.compiling, d.Name)
	defer func() {
		l.compiling = l.compiling[:len(l.compiling)-1]
		d.compiled = true
	}()

	if d.Experiment != nil {
		d.compileExperiment(scope{loader: l})
	} else {
		l.compileOptions(d)
	}
	d.depth = 1
	for _, input := range slices.Concat(d.Needs, sourcesOf(d.Gate())) {
		d.depth = max(d.depth, l.sources[input.Name].depth+1)
	}
	d.Index = len(l.plan.Sources)
	l.plan.Sources = append(l.plan.Sources, d.Source)
}

func (l *loader) compileOptions(d *declaration) {
	o := d.options
	place := "sources." + d.Name
	inner := scope{loader: l, rows: candidates}
	if o["each"] != nil {
		inner.rows = elements
		d.Each = scope{loader: l}.compile(o["each"], place+".each", value.ListType)
		d.Weight = inner.compile(o["weight"], place+".weight", value.NumberType)
	}
	d.When = inner.compile(o["when"], place+".when", value.FlagType)
	d.OnError = map[string]plan.OnError{"degrade": plan.Degrade, "fail": plan.Fail}[o["on_error"].Chosen("on_error", onErrors)]
	d.Optional = o["optional"].Flag()
	reads := []*plan.Expr{d.Each, d.Weight}
	if d.Gate() == nil {
		reads = append(reads, d.When)
	}
	if o["value"] != nil {
		d.compileValue(inner, place)
		reads = append(reads, d.Value)
	} else {
		reads = append(reads, d.compileKey(inner, place)...)
		l.setTiers(d)
		l.setBloom(d)
	}
	d.Needs = sourcesOf(reads...)
	d.PerItem = o["each"] == nil && slices.ContainsFunc(reads, func(e *plan.Expr) bool { return e != nil && e.PerRow })
}

func (d *declaration) compileValue(s scope, place string) {
	want := d.options["type"].Type(computedTypes...)
	d.Value = s.compile(d.options["value"], place+".value", want)
	if d.Value != nil {
		d.Schema = value.NewSchema(d.Value.Type, nil)
		d.Whole = d.Value.Whole
	}
}

func (d *declaration) compileKey(s scope, place string) (placeholders []*plan.Expr) {
	n := d.options["key"]
	text, ok := n.Text()
	if !ok {
		return nil
	}
	if text == "" {
		n.Mistake("the key is empty", `write key: "prefix_{params.uid}"`)
	}
	var mistakes []expression.Mistake
	d.Key, mistakes = expression.CompileTemplate(text, expression.Options{Scope: s, Place: place + ".key"})
	if d.Key == nil {
		report(n, mistakes)
		return nil
	}
	if len(d.Key.Placeholders) == 0 && strings.Contains(text, "{{") {
		n.WarnAt(0, "{{ is a plain brace, so this key is the same for every request", "a placeholder has single braces: {params.uid}")
	}
	for _, p := range d.Key.Placeholders {
		placeholders = append(placeholders, s.withSources(p))
	}
	if s.rows == elements && !slices.ContainsFunc(placeholders, func(e *plan.Expr) bool { return e.PerRow }) {
		n.Mistake("the key is the same for every element of each", "put {each.id} in it")
	}
	return placeholders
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

func appendNew[T comparable](to []T, more ...T) []T {
	for _, x := range more {
		if !slices.Contains(to, x) {
			to = append(to, x)
		}
	}
	return to
}
