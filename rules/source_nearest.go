package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// The defaults of a search. They are not in its options, which would then count as given for every kind of source.
const (
	defaultTake    = 100
	defaultRefresh = 10 * time.Second
	defaultMaxAge  = time.Hour
)

// nearestSource is the kind of source that searches the vectors of a catalogue.
var nearestSource = sourceKind{
	options: []spec.Option{
		{Name: "nearest", Is: spec.Form{Scalar: "field of a record"}, Doc: "a vector field, such as video.vector; the source lists the items whose vectors are nearest to `to`"},
		{Name: "to", Is: spec.Expression, Doc: "for nearest: a vector, an id, or a list of ids whose vectors are averaged"},
		{Name: "by", Is: spec.OneOf(vectors.MetricNames...), Doc: "for nearest: how nearness is scored; by default cosine"},
		{Name: "take", Is: spec.Whole, Doc: fmt.Sprintf("for nearest: how many items to find; by default %d", defaultTake)},
		{Name: "where", Is: spec.Expression, Doc: "for nearest: a condition that the items must meet; it applies before take"},
		{Name: "refresh", Is: spec.Duration, Doc: "for nearest: how soon a node sees what recod has written elsewhere; by default 10s"},
		{Name: "max_age", Is: spec.Duration, Doc: "for nearest: how often a node reads every record again, to see what other programs have written, or forever; by default 1h, or 5m if a query reads the records"},
	},
	compile: compileNearest,
}

func compileNearest(d *declaration, s scope, place string) []*plan.Expr {
	o := d.options
	if o["type"] != nil {
		o["type"].Type(value.ListType)
	}
	if o["to"] == nil {
		d.name.ReportError(`"to" is missing`, "say what to search near, as in to: take(history, 5)")
	}
	once := scope{loader: s.loader}
	if d.When != nil && d.When.PerRow {
		o["when"].ReportError("a search runs once for the request, so its when cannot be per item", "move the condition to where")
	}
	to := once.compileTarget(o["to"], place+".to")
	where := scope{loader: s.loader, mode: forSource, perItem: true}.compileWith(o["where"],
		expression.Options{Place: place + ".where", Want: value.FlagType, PrefilterMayRead: mayRecur})
	d.Schema = value.NewSchema(value.ListType, nil)
	d.Computation = &plan.Computation{Kind: "nearest", Input: to}
	search := &plan.Search{Index: s.vectorIndex(o), Take: cmp.Or(o["take"].Int(1, limit.NearestTake), defaultTake), Where: where}
	if search.Index == nil {
		return []*plan.Expr{to}
	}
	d.Computation.Search = search
	if where != nil {
		s.indexFieldsOf(where, search.Index, o["where"])
	}
	if o["max_age"] == nil && search.Index.ReadsQuery() {
		search.Index.MaxAge = min(search.Index.MaxAge, queriedMaxAge)
	}
	if where == nil {
		return []*plan.Expr{to}
	}
	// The index has the per-item values, so a request reads only the others.
	perRequest := slices.DeleteFunc(slices.Clone(where.Sources), func(s *plan.Source) bool { return s.PerItem })
	return []*plan.Expr{to, {Program: &expression.Program{}, Sources: perRequest}}
}

// mayRecur reports whether many requests may have the same short value for a variable. A stored list is long, or is one user's own.
func mayRecur(v expression.Variable) bool {
	switch v.Type {
	case value.TextType, value.NumberType, value.FlagType, value.TimeType:
		return true
	}
	return v.Type == value.ListType && v.Address.Space != plan.SourceSpace
}

// compileTarget compiles a search's `to`, as a vector or else as a list.
func (s scope) compileTarget(n *spec.Node, place string) *plan.Expr {
	to := s.compile(n, place, value.AnyType)
	switch {
	case to == nil || to.Type == value.VectorType || to.Type == value.ListType:
		return to
	case to.Type == value.TextType || to.Type == value.AnyType && !to.GivesNumbers:
		return s.compile(n, place, value.ListType)
	case to.Type == value.AnyType:
		return s.compile(n, place, value.VectorType)
	}
	n.ReportError(fmt.Sprintf("this is of type %s, where a vector, an id or a list of ids is needed", to.Type), "an id is text: write string(X) for a number")
	return nil
}

// vectorIndex returns the index that a search's options ask for, and adds it to the plan if it is new. It returns nil after an error.
func (l *loader) vectorIndex(o spec.Options) *plan.VectorIndex {
	metric := vectors.Metric(max(o["by"].Choice("metric", vectors.MetricNames...), 0))
	refresh := cmp.Or(o["refresh"].Duration(10*time.Millisecond), defaultRefresh)
	maxAge := cmp.Or(o["max_age"].DurationOrForever(time.Second), defaultMaxAge)
	s, at := l.itemField(o["nearest"], value.VectorType)
	if s == nil || !canBeIndexed(s, o["nearest"]) {
		return nil
	}
	for _, tier := range s.Storage {
		refuseUnlisted(o["nearest"], s, tier, "a search")
		if !tier.Store.Scans {
			o["nearest"].ReportError(fmt.Sprintf("the keys of the store %s cannot be listed, so %s cannot be searched", tier.Store.Name, s.Name),
				"keep the vectors in the embedded store, Redis, HBase or PostgreSQL")
		}
	}
	field := s.Schema.Fields[at]
	name := fmt.Sprintf("%s.%s by %s", s.Name, field.Name, metric)
	if i := slices.IndexFunc(l.plan.Indexes, func(x *plan.VectorIndex) bool { return x.Name == name }); i >= 0 {
		x := l.plan.Indexes[i]
		x.Refresh = min(x.Refresh, refresh)
		x.MaxAge = min(x.MaxAge, maxAge)
		return x
	}
	x := &plan.VectorIndex{Name: name, Vector: field, Metric: metric, Records: []plan.IndexedRecord{{Source: s}}, Refresh: refresh, MaxAge: maxAge}
	l.plan.Indexes = append(l.plan.Indexes, x)
	return x
}

// canBeIndexed reports whether an index can hold a source's records. If it cannot, it reports the reason on n.
func canBeIndexed(s *plan.Source, n *spec.Node) bool {
	switch {
	case !s.Stored() || s.Schema.Type != value.RecordType || !isKeyedByItem(s):
		n.ReportError(fmt.Sprintf("a search cannot use %s, which is not a record with {item.id} as the only placeholder of its key", s.Name), "test it in a filter step")
	case s.When != nil:
		n.ReportError(fmt.Sprintf("a search cannot use %s, which has a when", s.Name), "declare a second source with the same key and no when")
	default:
		return true
	}
	return false
}

// indexFieldsOf adds to an index the per-item fields that the condition at n reads.
func (l *loader) indexFieldsOf(where *plan.Expr, x *plan.VectorIndex, n *spec.Node) {
	for _, v := range where.Variables {
		switch v.Address.Space {
		case plan.ItemSource, plan.ItemSources, plan.ItemBecause:
			n.ReportError(v.Name+" has no value before the search", "use item.id and the fields of records")
		case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace, plan.FailedSpace:
			if s := l.plan.Sources[v.Address.Index]; s.PerItem && canBeIndexed(s, n) {
				indexVariable(x, s, v, n)
			}
		}
	}
	// The order must not depend on how the rules are written, so that an edit to a condition keeps the index.
	slices.SortFunc(x.Records[1:], func(a, b plan.IndexedRecord) int { return strings.Compare(a.Source.Name, b.Source.Name) })
	for _, r := range x.Records {
		slices.SortFunc(r.Fields, func(a, b value.Field) int { return strings.Compare(a.Name, b.Name) })
	}
}

func indexVariable(x *plan.VectorIndex, s *plan.Source, v variable, n *spec.Node) {
	if !slices.Contains(x.Sources(), s) {
		x.Records = append(x.Records, plan.IndexedRecord{Source: s})
	}
	if v.Address.Space != plan.FieldSpace {
		return
	}
	field := s.Schema.Fields[v.Address.Field]
	switch record, position := x.Locate(s, field.Name); {
	case field.IsCounter():
		n.ReportError(v.Name+" is a counter, which changes too often for a search to follow", "test it in a filter step")
	case field.Type == value.VectorType:
		n.ReportError(v.Name+" is a vector, which where cannot read", "test it in a filter step; an item with no vector is left out anyway")
	case position < 0:
		x.Records[record].Fields = append(x.Records[record].Fields, field)
	}
}
