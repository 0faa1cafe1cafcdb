package rules

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

var testOptions = []spec.Option{
	{Name: "scene", Is: spec.Name, Doc: "the scene to ask for", Required: true},
	{Name: "params", Is: spec.MapOf(spec.Anything), Doc: "the request's params"},
	{Name: "arms", Is: spec.MapOf(spec.Form{}), Doc: "the arm to be in, by experiment"},
	{Name: "limit", Is: spec.Whole, Doc: "the request's limit"},
	{Name: "seed", Is: spec.Whole, Doc: "the request's seed", Default: "1"},
	{Name: "now", Doc: "the request's time"},
	{Name: "data", Is: spec.MapOf(spec.Anything), Doc: "what the sources hold"},
	{Name: "failing", Is: spec.ListOf(spec.Name), Doc: "the sources that cannot be read, and the plugins that fail"},
	{Name: "expect", Is: spec.Object("expectation", expectOptions), Doc: "ids, contains, excludes, fields, rows, degraded or unavailable", Required: true},
}

var expectOptions = []spec.Option{
	{Name: "ids", Is: spec.ListOf(spec.Form{}), Doc: "the whole page, in order"},
	{Name: "contains", Is: spec.ListOf(spec.Form{}), Doc: "ids that are on the page"},
	{Name: "excludes", Is: spec.ListOf(spec.Form{}), Doc: "ids that are not"},
	{Name: "fields", Is: spec.MapOf(spec.MapOf(spec.Anything)), Doc: "by id, what some of the scene's fields hold"},
	{Name: "rows", Is: spec.MapOf(spec.ListOf(spec.Form{})), Doc: "the ids of every row, by its title, in order"},
	{Name: "degraded", Is: spec.ListOf(spec.Form{}), Doc: "all that the page names as degraded"},
	{Name: "unavailable", Is: spec.Flag, Doc: "the request is refused, because a source failed"},
}

func (l *loader) loadTests(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.Options(testOptions...)
		t := &plan.Test{
			Name: pair.Key.String(), Place: pair.Key.Place(),
			Scene:  named(o["scene"], l.plan.Scene),
			Params: l.requestParams(o["params"]),
			Limit:  o["limit"].Int(1, limit.PageItems),
			Seed:   uint64(o["seed"].Int(0, math.MaxInt)),
			Arms:   map[string]string{},
			Data:   map[string][]byte{},
		}
		t.Expect = expectation(o["expect"], t.Scene)
		if o["now"] != nil {
			t.Now = time.UnixMilli(int64(o["now"].Value(value.TimeType).Num))
		}
		for _, arm := range o["arms"].Pairs() {
			if s := named(arm.Key, l.plan.Experiment); s != nil && arm.Value.Choice("arm", s.Experiment.Arms...) >= 0 {
				t.Arms[s.Experiment.Name] = arm.Value.String()
			}
		}
		for _, data := range o["data"].Pairs() {
			if s := l.storedSource(data.Key); s != nil {
				addTestData(t, s, data.Value)
			}
		}
		for _, n := range o["failing"].List() {
			name, _ := n.Scalar()
			if _, isPlugin := l.plugins[name]; isPlugin && l.sources[name] == nil {
				t.FailingPlugins = append(t.FailingPlugins, name)
			} else {
				t.Failing = append(t.Failing, l.storedSource(n))
			}
		}
		l.plan.Tests = append(l.plan.Tests, t)
	}
}

// named returns what n names, or reports that there is no such thing.
func named[T any](n *spec.Node, find func(name string) (*T, error)) *T {
	name, ok := n.Text()
	if !ok {
		return nil
	}
	found, err := find(name)
	n.Report(err)
	return found
}

// storedSource returns the source that n names, if it has a key and no mistakes.
func (l *loader) storedSource(n *spec.Node) *plan.Source {
	s := named(n, l.plan.Source)
	if s != nil && s.Computation != nil {
		n.Mistake(s.Name+" is computed, and reads no store", "name the sources that its value uses")
	}
	if s == nil || s.Key == nil || s.Schema == nil {
		return nil
	}
	return s
}

// addTestData reads a source's values by key or, where its key has no placeholder, its one value.
func addTestData(t *plan.Test, s *plan.Source, n *spec.Node) {
	if len(s.Key.Placeholders) == 0 {
		t.Data[s.Key.Key("")] = encodeWritten(n, s.Schema)
		return
	}
	if !n.IsMap() && !n.IsNull() {
		n.Mistake("the key "+s.Key.Text+" has a placeholder, so the data goes by what fills it", `write {"7": VALUE}`)
		return
	}
	for _, pair := range n.Pairs() {
		if key := s.Key.Key(pair.Key.String()); s.Key.CanSpell(key) {
			t.Data[key] = encodeWritten(pair.Value, s.Schema)
		} else {
			pair.Key.Mistake(fmt.Sprintf("no request can have the key %q", key), "write all of "+s.Key.Text+" from its first placeholder to its last")
		}
	}
}

func encodeWritten(n *spec.Node, schema *value.Schema) []byte {
	if schema.Type != value.RecordType {
		return native.Append(nil, schema, value.Heap.NewCell(n.Value(schema.Type)))
	}
	fields := slices.Repeat([]value.Value{{Nil: true}}, len(schema.Fields))
	for _, pair := range n.Pairs() {
		if i := pair.Key.Choice("field", schema.FieldNames()...); i >= 0 {
			fields[i] = pair.Value.Value(schema.Fields[i].Type)
		}
	}
	return native.Append(nil, schema, value.Heap.NewCell(fields...))
}

func expectedFields(n *spec.Node, scene *plan.Scene) (expected []plan.ExpectedField) {
	if scene == nil {
		return nil
	}
	var known []string
	for _, f := range scene.Fields {
		known = append(known, f.Name)
	}
	for _, item := range n.Pairs() {
		for _, field := range item.Value.Pairs() {
			field.Key.Choice("field", known...)
			expected = append(expected, plan.ExpectedField{ID: item.Key.String(), Name: field.Key.String(), Values: field.Value.Texts()})
		}
	}
	return expected
}

func expectation(n *spec.Node, scene *plan.Scene) plan.Expectation {
	o := n.Options(expectOptions...)
	e := plan.Expectation{
		IDs: o["ids"].Texts(), Contains: o["contains"].Texts(), Excludes: o["excludes"].Texts(),
		Degraded: o["degraded"].Texts(), Unavailable: o["unavailable"].Flag(), Fields: expectedFields(o["fields"], scene),
	}
	for _, row := range o["rows"].Pairs() {
		e.Rows = append(e.Rows, row.Key.String()+": "+strings.Join(row.Value.Texts(), " "))
	}
	if e.Unavailable && len(o) > 1 {
		o["unavailable"].Mistake("a request that is refused has no page to check", "remove the other expectations")
	} else if understood := n.IsNull() || n.IsMap() && len(o) == len(n.Pairs()); understood &&
		e.IDs == nil && e.Degraded == nil && o["unavailable"] == nil && len(e.Contains)+len(e.Excludes)+len(e.Fields)+len(e.Rows) == 0 {
		n.Mistake("the test expects nothing, so it cannot fail", "add ids, contains, excludes, fields, degraded or unavailable")
	}
	return e
}
