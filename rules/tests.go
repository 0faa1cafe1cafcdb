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
	{Name: "scene", Is: spec.Name, Doc: "the scene to request", Required: true},
	{Name: "params", Is: spec.MapOf(spec.Anything), Doc: "the request's params"},
	{Name: "arms", Is: spec.MapOf(spec.Form{}), Doc: "the arm to put the request in, by the name of the experiment"},
	{Name: "limit", Is: spec.Whole, Doc: "the number of items on the page; by default the scene's limit"},
	{Name: "seed", Is: spec.Whole, Doc: "the request's seed, which fixes every random choice", Default: "1"},
	{Name: "now", Doc: "the time of the request; by default the present"},
	{Name: "data", Is: spec.MapOf(spec.Anything), Doc: "the data that each source holds, by the source's name"},
	{Name: "events", Is: spec.ListOf(spec.MapOf(spec.Anything)), Doc: "events to record before the request, each written as in a batch: {event: watch, uid: 7, item: v42}"},
	{Name: "failing", Is: spec.ListOf(spec.Name), Doc: "the sources whose reads fail, and the plugins and models whose steps fail"},
	{Name: "expect", Is: spec.Object("expectation", expectOptions), Doc: "what the response must be like", Required: true},
}

var expectOptions = []spec.Option{
	{Name: "ids", Is: spec.ListOf(spec.Form{}), Doc: "all the ids on the page, in order"},
	{Name: "contains", Is: spec.ListOf(spec.Form{}), Doc: "ids that must be on the page"},
	{Name: "excludes", Is: spec.ListOf(spec.Form{}), Doc: "ids that must not be on the page"},
	{Name: "fields", Is: spec.MapOf(spec.MapOf(spec.Anything)), Doc: "the values of some of the scene's fields, by item id and then by field name"},
	{Name: "rows", Is: spec.MapOf(spec.ListOf(spec.Form{})), Doc: "every row's title and its ids, in order"},
	{Name: "degraded", Is: spec.ListOf(spec.Form{}), Doc: "all the names that the response lists as degraded"},
	{Name: "unavailable", Is: spec.Flag, Doc: "true expects the request to be refused with 503, as when a block list cannot be read"},
}

func (l *loader) loadTests(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.Options(testOptions...)
		t := &plan.Test{
			Name:   pair.Key.String(),
			Place:  pair.Key.Location(),
			Scene:  lookUp(o["scene"], l.plan.Scene),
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
			if s := lookUp(arm.Key, l.plan.Experiment); s != nil && arm.Value.Choice("arm", s.Experiment.Arms...) >= 0 {
				t.Arms[s.Experiment.Name] = arm.Value.String()
			}
		}
		lengths := testVectorLengths{}
		for _, data := range o["data"].Pairs() {
			if s := l.storedSource(data.Key); s != nil {
				addTestData(t, s, data.Value)
				l.checkTestVectors(s, data.Value, lengths)
			}
		}
		for _, n := range o["events"].List() {
			t.Events = append(t.Events, l.testEvent(n))
		}
		for _, n := range o["failing"].List() {
			name, _ := n.Scalar()
			if _, isPlugin := l.plugins[name]; isPlugin && l.sources[name] == nil || l.models[name] != nil {
				t.FailingSteps = append(t.FailingSteps, name)
			} else {
				t.Failing = append(t.Failing, l.storedSource(n))
			}
		}
		l.plan.Tests = append(l.plan.Tests, t)
	}
}

// testEvent reads one event of a test. As in a request, a param wins over a member of the same name.
func (l *loader) testEvent(n *spec.Node) (event plan.TestEvent) {
	if n.IsMap() && n.Get("event") == nil {
		n.ReportError(`"event" is missing`, "add the event's name, as in {event: watch, item: v42}")
	}
	var params []spec.Pair
	for _, pair := range n.Pairs() {
		name := pair.Key.String()
		_, notParam := l.plan.Param(name)
		switch {
		case name == "event":
			lookUp(pair.Value, l.plan.Event)
			event.Name = pair.Value.String()
		case notParam == nil:
			params = append(params, pair)
		case name == "item" || name == "items":
			event.Items = append(event.Items, pair.Value.Texts()...)
		case name == "time":
			event.Time = time.UnixMilli(int64(pair.Value.Value(value.TimeType).Num))
		case name == "event_id":
			event.ID = pair.Value.String()
		default:
			pair.Key.Report(notParam)
		}
	}
	event.Params = l.requestParams(spec.Joined(params))
	return event
}

// lookUp calls find with the name at n, and reports any error on n. It returns nil if n is nil, or if the name is not found.
func lookUp[T any](n *spec.Node, find func(name string) (*T, error)) *T {
	name, ok := n.Text()
	if !ok {
		return nil
	}
	found, err := find(name)
	n.Report(err)
	return found
}

// storedSource returns the stored source that n names. It returns nil if there is no such source, or if the source has errors.
func (l *loader) storedSource(n *spec.Node) *plan.Source {
	s := lookUp(n, l.plan.Source)
	switch {
	case s == nil:
	case s.Search() != nil:
		searched := s.Search().Index.Records[0].Source.Name
		n.ReportError(s.Name+" searches "+searched+", and has no data of its own", "name "+searched)
	case s.Computation != nil:
		n.ReportError(s.Name+" is computed, and reads no store", "name the sources that its value uses")
	}
	if s == nil || s.Key == nil || s.Schema == nil {
		return nil
	}
	return s
}

// addTestData adds a source's values to the test's data. n is a map from key parts to values. If the source's key has no
// placeholder, n is the value itself.
func addTestData(t *plan.Test, s *plan.Source, n *spec.Node) {
	if len(s.Key.Placeholders) == 0 {
		t.Data[s.Key.Key("")] = encodeTestValue(n, s.Schema)
		return
	}
	if !n.IsMap() && !n.IsNull() {
		n.ReportError("the key "+s.Key.Text+" has a placeholder, so its data must be a map keyed by the placeholder's value", `write {"7": VALUE}`)
		return
	}
	for _, pair := range n.Pairs() {
		if key := s.Key.Key(pair.Key.String()); s.Key.CanProduce(key) {
			t.Data[key] = encodeTestValue(pair.Value, s.Schema)
		} else {
			pair.Key.ReportError(fmt.Sprintf("no request can have the key %q", key), "write the part of "+s.Key.Text+" from its first placeholder to its last")
		}
	}
}

// testVectorLengths has the length of the first vector that a test's data gives each index.
type testVectorLengths map[*plan.VectorIndex]int

// checkTestVectors reports each vector in a source's test data that a load would refuse for its length.
func (l *loader) checkTestVectors(s *plan.Source, data *spec.Node, lengths testVectorLengths) {
	if s.Schema.Type != value.RecordType || !data.IsMap() {
		return
	}
	records := []*spec.Node{data}
	if len(s.Key.Placeholders) > 0 {
		records = nil
		for _, pair := range data.Pairs() {
			records = append(records, pair.Value)
		}
	}
	for _, field := range s.Schema.Fields {
		for _, record := range records {
			if field.Type == value.VectorType && record.IsMap() {
				lengths.check(record.Get(field.Name), field, l.plan.IndexOn(s, field.Name))
			}
		}
	}
}

// check reports the vector at n if it has the wrong length. index is nil if the field is not searched.
func (lengths testVectorLengths) check(n *spec.Node, field value.Field, index *plan.VectorIndex) {
	if n == nil {
		return
	}
	vector, _ := n.Value(value.VectorType).Ref.([]float64)
	declared := field.Length
	if declared == 0 && index != nil {
		declared = index.Vector.Length
	}
	switch {
	case len(vector) == 0:
	case declared > 0 && len(vector) != declared:
		n.ReportError(fmt.Sprintf("this vector has %d numbers, and the rules declare %d", len(vector), declared), "give it the field's length")
	case index == nil:
	case lengths[index] == 0:
		lengths[index] = len(vector)
	case len(vector) != lengths[index]:
		n.ReportError(fmt.Sprintf("this vector has %d numbers, and the test's first has %d", len(vector), lengths[index]),
			"give all the vectors of a searched field one length")
	}
}

// encodeTestValue returns the value at n in the native format.
func encodeTestValue(n *spec.Node, schema *value.Schema) []byte {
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
	for _, s := range scene.WithRowScenes() {
		for _, f := range s.Fields {
			known = appendNew(known, f.Name)
		}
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
		IDs:         o["ids"].Texts(),
		Contains:    o["contains"].Texts(),
		Excludes:    o["excludes"].Texts(),
		Degraded:    o["degraded"].Texts(),
		Unavailable: o["unavailable"].Flag(),
		Fields:      expectedFields(o["fields"], scene),
	}
	for _, row := range o["rows"].Pairs() {
		e.Rows = append(e.Rows, row.Key.String()+": "+strings.Join(row.Value.Texts(), " "))
	}
	if e.Unavailable && len(o) > 1 {
		o["unavailable"].ReportError("a request that is refused has no page to check", "remove the other expectations")
	}
	// An empty `ids` or `degraded` still expects something, but the other lists do not.
	expectsNothing := e.IDs == nil && e.Degraded == nil && o["unavailable"] == nil &&
		len(e.Contains)+len(e.Excludes)+len(e.Fields)+len(e.Rows) == 0
	if expectsNothing && hasOnlyKnownKeys(n, o) {
		n.ReportError("the test expects nothing, so it cannot fail", "add ids, contains, excludes, fields, degraded or unavailable")
	}
	return e
}
