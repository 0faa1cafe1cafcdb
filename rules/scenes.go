package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var merges = spec.OneOf("rank", "sum")

var sceneOptions = []spec.Option{
	{Name: "recall", Is: entriesForm, Doc: "the lists to draw candidates from", Required: true},
	{Name: "fallback", Is: entriesForm, Doc: "the lists that fill a short page"},
	{Name: "merge", Is: merges, Doc: "how the lists' scores are summed", Default: "rank"},
	{Name: "never", Is: spec.ListOf(spec.Expression), Doc: "lists of ids that must not be served"},
	{Name: "only", Is: spec.ListOf(spec.Expression), Doc: "conditions that every served item meets"},
	{Name: "steps", Doc: "what to do with the candidates, in order"},
	{Name: "pins", Is: spec.ListOf(spec.Object("pin", pinOptions)), Doc: "lists whose items have fixed positions"},
	{Name: "limit", Is: spec.Whole, Doc: "the length of a page", Default: "20"},
	{Name: "paging", Is: spec.Either(spec.Flag, spec.Object("paging", pagingOptions)), Doc: "give each page the cursor of the next"},
	{Name: "rows", Is: spec.ShortObject("rows", rowOptions), Doc: "also return the page as titled rows"},
	{Name: "fields", Is: spec.MapOf(spec.Expression), Doc: "values to return with each item"},
	{Name: "timeout", Is: spec.Duration, Doc: "how long a request may take", Default: "200ms"},
}

var (
	fromOption      = spec.Option{Name: "from", Is: spec.Expression, Doc: "a source, or any expression that gives a list", Required: true}
	entryNameOption = spec.Option{Name: "name", Is: spec.Name, Doc: "the name that item.source gives"}
	takeOption      = spec.Option{Name: "take", Is: spec.Whole, Doc: "how many of its leading ids to use"}
	entryWhenOption = spec.Option{Name: "when", Is: spec.Expression, Doc: "a condition, without which it is skipped"}

	entryOptions = []spec.Option{
		fromOption, entryNameOption, {Name: "weight", Is: spec.Expression, Doc: "what the list counts for in the merge"}, takeOption, entryWhenOption,
	}
	entriesForm = spec.ListOf(spec.ShortObject("entry", entryOptions))
)

// sceneBuilder compiles one scene.
type sceneBuilder struct {
	*loader
	*plan.Scene
	named map[string]variable // by set, and by plugins
	// unsure is set where item may have members that are not known: after a mistake in a set or a
	// recall entry, after a plugin that is not running, and in a step list that no scene uses.
	unsure   bool
	using    []string // the step lists being expanded
	expanded int
	alike    map[string]int // the steps so far, by their description
}

func (l *loader) loadScenes(scenes, stepLists []spec.Pair) {
	l.stepLists = map[string]*stepList{}
	for _, pair := range stepLists {
		l.stepLists[pair.Key.Name()] = &stepList{steps: pair.Value}
	}
	for _, pair := range scenes {
		b := l.newScene(pair.Key.Name())
		b.load(pair.Value.Options(sceneOptions...))
		l.plan.Scenes = append(l.plan.Scenes, b.Scene)
	}
	for _, pair := range stepLists {
		if list := l.stepLists[pair.Key.String()]; !list.used {
			b := l.newScene("")
			b.unsure = true
			b.use(pair.Key, stepContext{})
		}
	}
}

func (l *loader) newScene(name string) *sceneBuilder {
	scene := &plan.Scene{Name: name, Index: len(l.plan.Scenes)}
	return &sceneBuilder{loader: l, Scene: scene, named: map[string]variable{}, alike: map[string]int{}}
}

func (b *sceneBuilder) load(o spec.Options) {
	b.Timeout = o["timeout"].Duration(time.Millisecond)
	b.Limit = o["limit"].Int(1, limit.PageItems)
	b.MergeBySum = o["merge"].Chosen("merge", merges) == "sum"
	b.Recall, b.Fallback = b.entries("recall", o["recall"]), b.entries("fallback", o["fallback"])
	refuseNoValue(o, "recall", "never", "only")
	for _, entry := range b.Fallback {
		entry.Late = true
	}
	b.loadPaging(o["paging"])
	b.loadPins(o["pins"])

	b.loadGuarantees("defaults", b.defaults)
	b.loadGuarantees("scenes."+b.Name, o)
	b.NeverGate = b.gate("never", nil, b.Never...)
	b.OnlyGate = b.gate("only", nil, b.Only...)

	b.steps(o["steps"], stepContext{place: "scenes." + b.Name})
	b.planReadsAhead()

	fields := b.loadRows(o["rows"])
	for _, pair := range o["fields"].Pairs() {
		name := pair.Key.Name()
		e := b.perItem().compileWith(pair.Value, expression.Options{Place: b.place("fields", name)})
		b.Fields = append(b.Fields, plan.Field{Name: name, DegradedName: "fields." + name, Expr: e})
		fields = append(fields, e)
	}
	b.FieldsGate = b.gate("fields", nil, fields...)
	b.planUses()
}

// refuseNoValue reports lists that are written with nothing after the colon, as in a file that was cut short.
func refuseNoValue(o spec.Options, names ...string) {
	for _, name := range names {
		if o[name].IsNull() {
			o[name].Mistake(name+" has no value", "give it a list, or write [] for none")
		}
	}
}

// loadGuarantees adds the never and only of a scene, or of the defaults.
func (b *sceneBuilder) loadGuarantees(place string, o spec.Options) {
	for i, n := range o["never"].List() {
		b.Never = append(b.Never, b.perRequest().compile(n, fmt.Sprintf("%s.never.%d", place, i), value.ListType))
	}
	for i, n := range o["only"].List() {
		b.Only = append(b.Only, b.perItem().compile(n, fmt.Sprintf("%s.only.%d", place, i), value.FlagType))
	}
}

func (b *sceneBuilder) perRequest() scope { return scope{loader: b.loader} }

func (b *sceneBuilder) perItem() scope { return scope{loader: b.loader, rows: items, scene: b} }

func (b *sceneBuilder) place(part string, key any) string {
	return fmt.Sprintf("scenes.%s.%s.%v", b.Name, part, key)
}

func (b *sceneBuilder) gate(name string, when []*plan.Expr, reads ...*plan.Expr) *plan.Gate {
	g := &plan.Gate{Index: len(b.Gates), Name: name, When: when, Needs: sourcesOf(reads...)}
	b.Gates = append(b.Gates, g)
	return g
}

// condition returns the conditions that hold so far, with the one at n if there is one.
func (b *sceneBuilder) condition(earlier []*plan.Expr, n *spec.Node, place string) []*plan.Expr {
	if e := b.perRequest().compile(n, place+".when", value.FlagType); e != nil {
		return append(slices.Clip(earlier), e)
	}
	return earlier
}

func (b *sceneBuilder) entries(part string, list *spec.Node) (entries []*plan.Entry) {
	for i, n := range list.List() {
		entries = append(entries, b.entry(part, i, n, n.ShortOptions(entryOptions...), entries))
	}
	return entries
}

// entry compiles the ith of a part of the scene, after the others.
func (b *sceneBuilder) entry(part string, i int, n *spec.Node, o spec.Options, others []*plan.Entry) *plan.Entry {
	place := b.place(part, i)
	entry := &plan.Entry{
		From:   b.perRequest().compile(o["from"], place, value.ListType),
		Weight: b.perRequest().compile(o["weight"], place+".weight", value.NumberType),
		Take:   limit.Candidates,
	}
	if o["take"] != nil {
		entry.Take = o["take"].Int(0, limit.Candidates)
	}
	name := o["name"].Name()
	if name == "" && entry.From == nil {
		b.unsure = true
	} else if name == "" {
		name = entryName(entry.From, part)
	}
	if name != "" && slices.ContainsFunc(others, func(e *plan.Entry) bool { return e.Name == name }) {
		n.Mistake(fmt.Sprintf("%s has two entries named %q", part, name), "write one as {from: ..., name: OTHER}")
	}
	b.EntryNames = appendNew(b.EntryNames, name)
	entry.NameIndex = slices.Index(b.EntryNames, name)
	entry.Gate = b.gate(name, b.condition(nil, o["when"], place), entry.From, entry.Weight)
	entry.Place = n.Place()
	return entry
}

// entryName names an entry after the first list that it reads: hot for take(hot, 5), ids for params.ids.
func entryName(from *plan.Expr, otherwise string) string {
	i := slices.IndexFunc(from.Variables, func(v variable) bool { return v.Type == value.ListType })
	if i < 0 {
		return otherwise
	}
	name := from.Variables[i].Name
	return name[strings.LastIndex(name, ".")+1:]
}

// item resolves a member of item, in only, steps and fields.
func (b *sceneBuilder) item(member string) (variable, *mistake) {
	group := "item"
	members := b.itemMembers()
	if name, ok := strings.CutPrefix(member, "scores"); ok && (name == "" || name[0] == '.') {
		group = "item.scores"
		member = strings.TrimPrefix(name, ".")
		members = map[string]variable{}
		for i, name := range b.EntryNames {
			v := rowVariable(plan.ItemScores, value.NumberType, false)
			v.Address.Index = i
			members[name] = v
		}
	}
	v, m := memberOf(group, member, members)
	if m != nil && b.unsure {
		return elsewhere()
	}
	return v, m
}

func (b *sceneBuilder) itemMembers() map[string]variable {
	members := map[string]variable{
		"score":  rowVariable(plan.ItemScore, value.NumberType, false),
		"rank":   rowVariable(plan.ItemRank, value.NumberType, true),
		"scores": {},
	}
	maps.Copy(members, fixedItemMembers)
	maps.Copy(members, b.named)
	return members
}
