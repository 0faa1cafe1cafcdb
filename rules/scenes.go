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
	{Name: "recall", Is: entriesForm, Doc: "the lists to draw candidates from; required unless the rows are scenes"},
	{Name: "fallback", Is: entriesForm, Doc: "the lists that fill the rest of the page, if recall leaves it short"},
	{Name: "merge", Is: merges, Doc: "how the lists are merged into one: rank is reciprocal rank fusion, and sum adds up the weighted scores", Default: "rank"},
	{Name: "never", Is: spec.ListOf(spec.Expression), Doc: "ids, or lists of ids, that must not be served"},
	{Name: "only", Is: spec.ListOf(spec.Expression), Doc: "conditions that every served item must meet"},
	{Name: "steps", Doc: "the steps that filter, score and reorder the candidates, in order"},
	{Name: "pins", Is: spec.ListOf(spec.Object("pin", pinOptions)), Doc: "lists whose items are put at fixed positions"},
	{Name: "limit", Is: spec.Whole, Doc: "the number of items on a page, unless the request gives its own limit", Default: "20"},
	{Name: "paging", Is: spec.Either(spec.Flag, spec.Object("paging", pagingOptions)), Doc: "makes the scene a feed, in which each page has a cursor for requesting the next page"},
	{
		Name: "rows", Is: spec.Either(spec.ShortObject("rows", rowOptions), spec.ListOf(spec.ShortObject("scene row", sceneRowOptions))),
		Doc: "groups the page's items into titled rows; or, as a list, makes a page whose rows are other scenes",
	},
	{Name: "fields", Is: spec.MapOf(spec.Expression), Doc: "the values to return with each item, by name"},
	{Name: "timeout", Is: spec.Duration, Doc: "how long a request may take", Default: "200ms"},
}

var (
	fromOption      = spec.Option{Name: "from", Is: spec.Expression, Doc: "a source, or any expression that gives a list", Required: true}
	entryNameOption = spec.Option{Name: "name", Is: spec.Name, Doc: "the list's name in item.source and item.scores; by default the name of the first list in from"}
	takeOption      = spec.Option{Name: "take", Is: spec.Whole, Doc: "how many ids to use from the front of the list"}
	entryWhenOption = spec.Option{Name: "when", Is: spec.Expression, Doc: "a condition on the request; if it is false, the list is skipped"}

	entryOptions = []spec.Option{
		fromOption,
		entryNameOption,
		{Name: "weight", Is: spec.Expression, Doc: "a number that multiplies the list's scores in the merge; by default 1"},
		takeOption,
		entryWhenOption,
	}
	entriesForm = spec.ListOf(spec.ShortObject("entry", entryOptions))
)

// sceneBuilder compiles one scene.
type sceneBuilder struct {
	*loader
	*plan.Scene
	// named are the item.NAME values that the steps so far have defined.
	named map[string]variable
	// hasUnknownMembers is set once `item` may have members that the builder does not know, so that naming one is not a false error.
	// That happens after an error in a `set` or a recall entry, after a plugin that is not running, and in a step list
	// that no scene uses.
	hasUnknownMembers bool
	// expanding are the step lists that are being expanded, outermost first.
	expanding []string
	// stepCount is the number of steps so far, with `use` expanded.
	stepCount int
	// timesSeen counts the calls of stableID for each description.
	timesSeen map[string]int
}

// loadScenes compiles the scenes, and checks the top-level step lists.
func (l *loader) loadScenes(scenes, stepLists []spec.Pair) {
	l.stepLists = map[string]*stepList{}
	for _, pair := range stepLists {
		l.stepLists[pair.Key.Name()] = &stepList{steps: pair.Value}
	}
	for _, pair := range scenes {
		b := l.newScene(pair.Key.Name())
		o := pair.Value.Options(sceneOptions...)
		if o["rows"].IsList() {
			b.loadPageOfRows(pair.Value, o)
		} else {
			b.load(pair.Value, o)
		}
		l.plan.Scenes = append(l.plan.Scenes, b.Scene)
	}
	l.linkRows()
	// A step list that no scene uses is compiled into a scene that is thrown away, only to report the list's errors.
	for _, pair := range stepLists {
		if list := l.stepLists[pair.Key.String()]; !list.used {
			b := l.newScene("")
			b.hasUnknownMembers = true
			b.use(pair.Key, stepContext{})
		}
	}
}

func (l *loader) newScene(name string) *sceneBuilder {
	scene := &plan.Scene{Name: name, Index: len(l.plan.Scenes)}
	return &sceneBuilder{loader: l, Scene: scene, named: map[string]variable{}, timesSeen: map[string]int{}}
}

func (b *sceneBuilder) load(n *spec.Node, o spec.Options) {
	if o["recall"] == nil && (n.IsMap() || n.IsNull()) {
		n.ReportError(`"recall" is missing`, "add recall: the lists to draw candidates from")
	}
	b.Timeout = o["timeout"].Duration(time.Millisecond)
	b.Limit = o["limit"].Int(1, limit.PageItems)
	b.MergeBySum = o["merge"].Chosen("merge", merges) == "sum"
	b.Recall = b.entries("recall", o["recall"])
	b.Fallback = b.entries("fallback", o["fallback"])
	refuseNoValue(o, "recall", "never", "only")
	for _, entry := range b.Fallback {
		entry.FallbackOnly = true
	}
	b.loadPaging(o["paging"])
	b.loadPins(o["pins"])

	b.loadNeverAndOnly("defaults", b.defaults)
	b.loadNeverAndOnly("scenes."+b.Name, o)
	b.NeverGate = b.addGate("never", nil, b.Never...)
	b.OnlyGate = b.addGate("only", nil, b.Only...)

	b.steps(o["steps"], stepContext{place: "scenes." + b.Name})
	b.planReadsAhead()

	pageExpressions := b.loadRows(o["rows"])
	for _, pair := range o["fields"].Pairs() {
		name := pair.Key.Name()
		e := b.perItem().compileWith(pair.Value, expression.Options{Place: b.place("fields", name)})
		b.FieldsByName = append(b.FieldsByName, len(b.Fields))
		b.Fields = append(b.Fields, plan.Field{Name: name, DegradedName: "fields." + name, Expr: e})
		pageExpressions = append(pageExpressions, e)
	}
	slices.SortFunc(b.FieldsByName, func(i, j int) int { return strings.Compare(b.Fields[i].Name, b.Fields[j].Name) })
	b.FieldsGate = b.addGate("fields", nil, pageExpressions...)
	b.planUses()
}

// refuseNoValue reports each of the named lists that is written with nothing after its colon. The file may have been cut
// short, so such a list must not be taken for an empty list.
func refuseNoValue(o spec.Options, names ...string) {
	for _, name := range names {
		if o[name].IsNull() {
			o[name].ReportError(name+" has no value", "give it a list, or write [] for none")
		}
	}
}

// loadNeverAndOnly adds the `never` and `only` in o to the scene. o is the scene's own options, or the rules' defaults.
func (b *sceneBuilder) loadNeverAndOnly(place string, o spec.Options) {
	for i, n := range o["never"].List() {
		b.Never = append(b.Never, b.perRequest().compile(n, fmt.Sprintf("%s.never.%d", place, i), value.ListType))
	}
	for i, n := range o["only"].List() {
		b.Only = append(b.Only, b.perItem().compile(n, fmt.Sprintf("%s.only.%d", place, i), value.FlagType))
	}
}

// perRequest returns the scope of an expression that is evaluated once for the request.
func (b *sceneBuilder) perRequest() scope { return scope{loader: b.loader} }

// perItem returns the scope of an expression that is evaluated for each of the scene's items.
func (b *sceneBuilder) perItem() scope { return scope{loader: b.loader, mode: forItems, scene: b} }

// place returns the path of an expression in the rules, such as scenes.home.recall.0. See [scope.compile] for its use.
func (b *sceneBuilder) place(part string, key any) string {
	return fmt.Sprintf("scenes.%s.%s.%v", b.Name, part, key)
}

// addGate adds a gate to the scene. The gate needs the sources that the expressions in reads name.
func (b *sceneBuilder) addGate(name string, when []*plan.Expr, reads ...*plan.Expr) *plan.Gate {
	g := &plan.Gate{Index: len(b.Gates), Name: name, When: when, Needs: sourcesOf(reads...)}
	b.Gates = append(b.Gates, g)
	return g
}

// appendWhen compiles the `when` at n, and returns a list of the earlier conditions and the new one. n may be nil.
func (b *sceneBuilder) appendWhen(earlier []*plan.Expr, n *spec.Node, place string) []*plan.Expr {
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

// entry compiles entry i of a part of the scene: recall, fallback or pins. others are the earlier entries of that part.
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
		b.hasUnknownMembers = true
	} else if name == "" {
		name = entryName(entry.From, part)
	}
	if name != "" && slices.ContainsFunc(others, func(e *plan.Entry) bool { return e.Name == name }) {
		n.ReportError(fmt.Sprintf("%s has two entries named %q", part, name), "write one as {from: ..., name: OTHER}")
	}
	b.EntryNames = appendNew(b.EntryNames, name)
	entry.NameIndex = slices.Index(b.EntryNames, name)
	entry.Gate = b.addGate(name, b.appendWhen(nil, o["when"], place), entry.From, entry.Weight)
	entry.Place = n.Location()
	return entry
}

// entryName returns an entry's default name, which is that of the first list that the entry reads: hot for take(hot, 5), and
// ids for params.ids. It returns otherwise if the entry reads no list.
func entryName(from *plan.Expr, otherwise string) string {
	i := slices.IndexFunc(from.Variables, func(v variable) bool { return v.Type == value.ListType })
	if i < 0 {
		return otherwise
	}
	name := from.Variables[i].Name
	return name[strings.LastIndex(name, ".")+1:]
}

// item resolves item.MEMBER in an expression that is evaluated for each of the scene's items.
func (b *sceneBuilder) item(member string) (variable, *expression.Problem) {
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
	if m != nil && b.hasUnknownMembers {
		return alreadyReported()
	}
	return v, m
}

// itemMembers returns the members that `item` has at this point in the scene.
func (b *sceneBuilder) itemMembers() map[string]variable {
	members := map[string]variable{
		"score":  rowVariable(plan.ItemScore, value.NumberType, false),
		"rank":   rowVariable(plan.ItemRank, value.NumberType, true),
		"scores": {}, // a group with members of its own, which is listed only for hints
	}
	maps.Copy(members, fixedItemMembers)
	maps.Copy(members, b.named)
	return members
}
