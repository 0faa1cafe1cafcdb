package rules

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// evalMode says what an expression is evaluated for, and so whether it can name `item` or `each`.
type evalMode uint8

const (
	forRequest  evalMode = iota // once for the request
	forElements                 // for each element of a source's `each`
	forSource                   // in a source with no `each`: for each item if the expression names `item`, and otherwise once
	forItems                    // for each item of a scene
)

// scope resolves the names that an expression can use at one place in the rules. It implements [expression.Scope].
type scope struct {
	*loader
	mode evalMode
	// scene is set in the mode forItems.
	scene *sceneBuilder
	// perItem is set in the mode forSource, once the expression is known to be evaluated for each item.
	perItem bool
}

type variable = expression.Variable

// rowVariable returns a variable that has a value for each item or element. whole marks a number that is an integer.
func rowVariable(space uint8, t value.Type, whole bool) variable {
	return variable{Address: expression.Address{Space: space}, Type: t, Whole: whole, PerRow: true}
}

var (
	eachMembers = map[string]variable{
		"id":    rowVariable(plan.EachID, value.TextType, false),
		"score": rowVariable(plan.EachScore, value.NumberType, false),
		"rank":  rowVariable(plan.EachRank, value.NumberType, true),
	}
	// fixedItemMembers are the members of `item` that no step changes, so a source can depend on them.
	fixedItemMembers = map[string]variable{
		"id":      rowVariable(plan.ItemID, value.TextType, false),
		"source":  rowVariable(plan.ItemSource, value.TextType, false),
		"sources": rowVariable(plan.ItemSources, value.ListType, false),
		"because": rowVariable(plan.ItemBecause, value.TextType, false),
	}
)

// alreadyReported fails a look-up without a message. It is for a name whose declaration has an error of its own.
func alreadyReported() (variable, *expression.Problem) { return variable{}, &expression.Problem{} }

// compile compiles the expression at n. It returns nil if n is nil, or if the expression has errors.
//
// place is the expression's path in the rules, such as sources.hot.when. random() draws different numbers at each place,
// so a change to how a place is written changes the page that a seed gives.
func (s scope) compile(n *spec.Node, place string, want value.Type) *plan.Expr {
	return s.compileWith(n, expression.Options{Place: place, Want: want, InferList: true})
}

// compileWith is compile with full control of the options. It sets o.Scope itself.
func (s scope) compileWith(n *spec.Node, o expression.Options) *plan.Expr {
	text, ok := n.Text()
	if !ok {
		return nil
	}
	o.Scope = s
	p, problems := expression.Compile(text, o)
	if p == nil {
		reportExpressionErrors(n, problems)
		return nil
	}
	if s.mode == forSource && p.PerRow && !s.perItem {
		// The expression has turned out to be per item. Compile it again, so that random() draws a number for each item.
		s.perItem = true
		return s.compileWith(n, o)
	}
	for _, w := range p.Warnings {
		n.WarnAt(w.Offset, w.Message, w.Hint)
	}
	e := s.withSources(p)
	e.Place = n.Location()
	return e
}

// reportExpressionErrors reports the errors of the expression at n. If YAML took the end of the expression for a comment, it reports that
// instead of the resulting syntax error.
func reportExpressionErrors(n *spec.Node, problems []expression.Problem) {
	for _, m := range problems {
		if m.Message == "" || m.Syntax && n.RefuseIfCut() {
			continue
		}
		n.ReportErrorAt(m.Offset, m.Message, m.Hint)
	}
}

// withSources returns a compiled expression together with the sources that it names. It also sets their Enumerated.
func (s scope) withSources(p *expression.Program) *plan.Expr {
	e := &plan.Expr{Program: p}
	for _, v := range p.Variables {
		switch v.Address.Space {
		case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace, plan.FailedSpace:
			e.Sources = appendNew(e.Sources, s.plan.Sources[v.Address.Index])
		}
		if v.Address.Space == plan.SourceSpace && !v.OnlyScored {
			s.plan.Sources[v.Address.Index].Enumerated = true
		}
	}
	return e
}

// Group implements [expression.Scope].
func (s scope) Group(name string) bool {
	if d := s.sources[name]; d != nil && d.Schema != nil && d.Schema.Type == value.RecordType {
		return true
	}
	return name == "params" || name == "experiments" || name == "each" || name == "item" || name == "item.scores"
}

// RowID implements [expression.Scope].
func (s scope) RowID() (variable, bool) {
	name := "item.id"
	if s.mode == forElements {
		name = "each.id"
	}
	v, m := s.Lookup(name)
	return v, m == nil && (s.mode != forSource || s.perItem)
}

// Lookup implements [expression.Scope].
func (s scope) Lookup(name string) (v variable, m *expression.Problem) {
	group, member, _ := strings.Cut(name, ".")
	function, argument, isCall := strings.Cut(strings.TrimSuffix(name, ")"), "(")
	switch {
	case isCall && (function == "found" || function == "failed"):
		v, m = s.foundOrFailed(function, argument)
	case group == "params":
		v, m = s.param(member)
	case group == "experiments":
		v, m = s.experiment(member)
	case group == "each" && s.mode != forElements:
		m = &expression.Problem{
			Message: `"each" is not available here`,
			Hint:    `use it only in the key, weight or when of a source that has the option "each"`,
		}
	case group == "each":
		v, m = memberOf(group, member, eachMembers)
	case group == "item":
		v, m = s.item(member)
	default:
		v, m = s.source(group, member)
	}
	v.Name = name
	v.NeverEmpty = group == "params" // A param that is sent empty counts as omitted.
	v.NeverNil = v.Address.Space == plan.FieldSpace || v.Choices != nil || v.Type == value.ListType ||
		v.Type == value.FlagType && v.Address.Space != plan.ItemNamed
	return v, m
}

// param resolves params.NAME.
func (s scope) param(name string) (variable, *expression.Problem) {
	members := map[string]variable{}
	for _, p := range s.plan.Params {
		if p.Name == name && p.Type == value.AnyType {
			return alreadyReported()
		}
		members[p.Name] = variable{Address: expression.Address{Space: plan.ParamSpace, Index: p.Index}, Type: p.Type}
	}
	return memberOf("params", name, members)
}

// item resolves item.MEMBER.
func (s scope) item(member string) (variable, *expression.Problem) {
	switch s.mode {
	case forItems:
		return s.scene.item(member)
	case forSource:
		v, m := memberOf("item", member, fixedItemMembers)
		if m != nil && member != "" {
			m.Message = fmt.Sprintf("a source cannot use item.%s; it can use only the fields that steps cannot change", member)
		}
		return v, m
	}
	return variable{}, s.notPerItem("item")
}

// notPerItem returns the error for a per-item name in an expression that cannot be evaluated for each item.
func (s scope) notPerItem(name string) *expression.Problem {
	if s.mode == forElements {
		return &expression.Problem{Message: name + ` is per item, so a source with "each" cannot use it`, Hint: "use each.id"}
	}
	return &expression.Problem{
		Message: name + " is per item, but this expression is evaluated once per request",
		Hint:    `use per-item values in "only", "steps" or "fields"; to drop items by a condition, use a filter step`,
	}
}

// compiledSource returns the named source, and compiles that source first if necessary. It fails if the expression cannot
// depend on the source, for example because that would make a cycle.
func (s scope) compiledSource(name string) (*declaration, *expression.Problem) {
	d := s.sources[name]
	if d == nil {
		return nil, &expression.Problem{Message: fmt.Sprintf("unknown name %q", name), Hint: s.hintFor(name)}
	}
	if i := slices.Index(s.compiling, name); i >= 0 {
		return nil, &expression.Problem{
			Message: "these sources depend on each other: " + strings.Join(s.compiling[i:], " -> ") + " -> " + name,
			Hint:    "break the cycle",
		}
	}
	if len(s.compiling) < limit.SourceDepth {
		s.compileSource(d)
	}
	switch {
	case !d.compiled || len(s.compiling)+d.depth > limit.SourceDepth:
		return nil, &expression.Problem{
			Message: fmt.Sprintf("this chain of dependent sources is longer than the limit of %d", limit.SourceDepth),
			Hint:    "merge some of the sources",
		}
	case d.Schema == nil: // The source's own error has been reported.
		return nil, &expression.Problem{}
	case d.PerItem && (s.mode == forRequest || s.mode == forElements):
		return nil, s.notPerItem(name)
	}
	return d, nil
}

// hintFor guesses what was meant by a name that is not a source.
func (s scope) hintFor(name string) string {
	known := append(sortedKeys(s.sources), "params", "item", "true", "false", "nil")
	_, paramErr := s.plan.Param(name)
	_, isTypo := suggest.Closest(name, known)
	switch {
	case paramErr == nil:
		return fmt.Sprintf("did you mean %q?", "params."+name)
	case s.mode == forItems && s.scene.itemMembers()[name].PerRow:
		return fmt.Sprintf("did you mean %q?", "item."+name)
	case slices.Contains([]string{"null", "none"}, strings.ToLower(name)):
		return `did you mean "nil"?`
	case isTypo:
		return suggest.Hint(name, known)
	}
	return fmt.Sprintf(`for text, write '"%s"' with both kinds of quote; for a source, %s`, name, suggest.Hint("", sortedKeys(s.sources)))
}

// source resolves SOURCE, or SOURCE.FIELD if the source is a record.
func (s scope) source(name, field string) (variable, *expression.Problem) {
	d, m := s.compiledSource(name)
	if m != nil {
		return variable{}, m
	}
	v := variable{Address: expression.Address{Space: plan.SourceSpace, Index: d.Index}, PerRow: d.PerItem}
	if d.Schema.Type != value.RecordType {
		v.Type = d.Schema.Type
		v.Whole = d.Whole
		return v, nil
	}
	members := map[string]variable{}
	for i, f := range d.Schema.Fields {
		if f.Name == field && f.Type == value.AnyType {
			return alreadyReported()
		}
		v.Address.Space = plan.FieldSpace
		v.Address.Field = i
		v.Type = f.Type
		members[f.Name] = v
	}
	return memberOf(name, field, members)
}

// foundOrFailed resolves found(SOURCE) or failed(SOURCE).
func (s scope) foundOrFailed(function, name string) (variable, *expression.Problem) {
	if strings.Contains(name, ".") {
		return variable{}, &expression.Problem{Message: function + " takes the name of a source", Hint: "for a param, write params.NAME != nil"}
	}
	d, m := s.compiledSource(name)
	if m != nil {
		return variable{}, m
	}
	address := expression.Address{Space: plan.FoundSpace, Index: d.Index}
	if function == "failed" {
		address.Space = plan.FailedSpace
	}
	return variable{Address: address, Type: value.FlagType, PerRow: d.PerItem}, nil
}

// memberOf resolves GROUP.MEMBER among the group's members, or returns an error that suggests a member.
func memberOf(group, member string, members map[string]variable) (variable, *expression.Problem) {
	if v, ok := members[member]; ok {
		return v, nil
	}
	if member == "" {
		return variable{}, &expression.Problem{Message: fmt.Sprintf("%s cannot be used alone: write %[1]s.NAME", group), Hint: suggest.Hint("", sortedKeys(members))}
	}
	return variable{}, &expression.Problem{
		Offset:  utf8.RuneCountInString(group) + 1,
		Message: fmt.Sprintf("%s has no %q", group, member),
		Hint:    suggest.Hint(member, sortedKeys(members)),
	}
}
