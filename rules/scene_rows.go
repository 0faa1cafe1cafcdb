package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var sceneRowOptions = []spec.Option{
	{Name: "scene", Is: spec.Name, Doc: "the scene that fills the row", Required: true},
	{Name: "title", Doc: "the row's title, which may have placeholders such as {each.id}; by default the element of each, or else the scene's name"},
	{Name: "limit", Is: spec.Whole, Doc: "the most items in the row; by default the limit of its scene"},
	{Name: "each", Is: spec.Expression, Doc: "a list; the page has one such row for each element"},
	{Name: "params", Is: spec.MapOf(spec.Expression), Doc: "values that replace the request's params in this row and its title, by name"},
	{Name: "when", Is: spec.Expression, Doc: "a condition on the request; if it is false, the row is left out"},
	{Name: "on_error", Is: onErrors, Doc: "if the row's scene cannot be served, whether to leave the row out or answer 503", Default: "fail"},
}

// optionsOfPageOfRows are the only keys that a scene takes if its rows are scenes.
var optionsOfPageOfRows = []string{"rows", "limit", "timeout"}

// loadPageOfRows compiles the scene at n, whose rows are other scenes. linkRows must follow once those are compiled.
func (b *sceneBuilder) loadPageOfRows(n *spec.Node, o spec.Options) {
	for _, option := range sceneOptions {
		if !slices.Contains(optionsOfPageOfRows, option.Name) {
			n.Get(option.Name).ReportError(fmt.Sprintf("a scene whose rows are scenes does not take %q", option.Name),
				"give it to the rows' own scenes; the never and only of defaults apply to every row")
		}
	}
	b.Timeout = o["timeout"].Duration(time.Millisecond)
	b.Limit = limit.PageItems
	if n.Get("limit") != nil {
		b.Limit = o["limit"].Int(1, limit.PageItems)
	}
	rows := o["rows"].List()
	if len(rows) == 0 || len(rows) > limit.SceneRows {
		o["rows"].ReportError(fmt.Sprintf("a page has from 1 to %d rows", limit.SceneRows), "write rows: [{scene: NAME, title: TEXT}]")
		return
	}
	for i, row := range rows {
		b.loadSceneRow(row, b.place("rows", i))
	}
	withEach := slices.DeleteFunc(slices.Clone(b.SceneRows), func(row *plan.SceneRow) bool { return row.Each == nil })
	for _, row := range withEach {
		row.MostRows += (limit.SceneRows - len(rows)) / len(withEach)
	}
	b.NeverGate = b.addGate("never", nil)
	b.OnlyGate = b.addGate("only", nil)
	b.FieldsGate = b.addGate("fields", nil)
	b.planUses()
}

func (b *sceneBuilder) loadSceneRow(n *spec.Node, place string) {
	o := n.ShortOptions(sceneRowOptions...)
	row := &plan.SceneRow{
		Each:     b.perRequest().compile(o["each"], place+".each", value.ListType),
		MostRows: 1,
		Limit:    o["limit"].Int(1, limit.PageItems),
		Optional: o["on_error"].Chosen("on_error", onErrors) == "degrade",
	}
	inRow := b.perRequest()
	if o["each"] != nil {
		inRow.mode = forElements
	}
	reads := []*plan.Expr{row.Each}
	var replaced []replacedParam
	for _, pair := range o["params"].Pairs() {
		if p := lookUp(pair.Key, b.plan.Param); p != nil && p.Type != value.AnyType {
			replaced = append(replaced, replacedParam{p, pair.Key})
			e := inRow.compileWith(pair.Value, expression.Options{Place: place + ".params." + p.Name, Want: p.Type, KeepNil: true})
			row.Params = append(row.Params, plan.RowParam{Param: p, Value: e})
			reads = append(reads, e)
		}
	}
	if o["each"] != nil && o["params"] == nil {
		o["each"].ReportError("every one of these rows would ask its scene for the same page", "add params: {NAME: each.id}")
	}
	inRow.compileTitle(row, o["title"], place+".title")
	row.Gate = b.addGate(o["scene"].String(), b.appendWhen(nil, o["when"], place), reads...)
	row.Place = n.Location()
	b.SceneRows = append(b.SceneRows, row)
	b.rowScenes = append(b.rowScenes, rowScene{b.Scene, row, o["scene"], replaced})
}

func (s scope) compileTitle(row *plan.SceneRow, n *spec.Node, place string) {
	text, ok := n.Text()
	if !ok {
		return
	}
	var problems []expression.Problem
	row.Title, problems = expression.CompileTemplate(text, expression.Options{Scope: s, Place: place})
	if row.Title == nil {
		reportExpressionErrors(n, problems)
		return
	}
	for _, placeholder := range row.Title.Placeholders {
		row.TitleNeeds = appendNew(row.TitleNeeds, s.withSources(placeholder).Sources...)
	}
}

// rowScene is a row of a page, with the name of the row's scene.
type rowScene struct {
	page *plan.Scene
	row  *plan.SceneRow
	name *spec.Node
	// replaced has the row's params.
	replaced []replacedParam
}

type replacedParam struct {
	*plan.Param
	name *spec.Node
}

// linkRows gives each row its scene.
func (l *loader) linkRows() {
	for _, r := range l.rowScenes {
		scene := lookUp(r.name, l.plan.Scene)
		if scene == nil {
			continue
		}
		if scene.SceneRows != nil || scene.Rows != nil {
			r.name.ReportError(scene.Name+" has rows of its own, so it cannot be a row", "name a scene that has no rows; for several rows of one scene, use each")
			continue
		}
		r.row.Scene = scene
		l.protectDefaults(r)
		l.noteOwnSearches(r)
		scene.RowOf = appendNew(scene.RowOf, r.page.Name)
	}
	for _, scene := range l.plan.Scenes { // The rules have errors if this removes anything, but later sections are still checked.
		scene.SceneRows = slices.DeleteFunc(scene.SceneRows, func(row *plan.SceneRow) bool { return row.Scene == nil })
	}
}

// protectDefaults refuses a row that would change what the defaults block. With a friend's uid, say, it would lose the viewer's block list.
func (l *loader) protectDefaults(r rowScene) {
	scene := r.row.Scene
	var programs []*expression.Program
	for _, e := range slices.Concat(scene.Never[:len(l.defaults["never"].List())], scene.Only[:len(l.defaults["only"].List())]) {
		if e != nil {
			programs = append(programs, e.Program)
		}
	}
	protected := l.plan.ParamsBehind(programs...)
	for _, p := range r.replaced {
		if slices.Contains(protected, p.Param) {
			p.name.ReportError("a row cannot replace "+p.Name+", since the never or only of defaults depends on it",
				"declare another param for the row, and use that in the keys that the row's scene recalls from")
		}
	}
}

// noteOwnSearches finds the searches that a row cannot share, because its params change them.
func (l *loader) noteOwnSearches(r rowScene) {
	for _, s := range l.plan.SourcesOf(r.row.Scene) {
		if s.Search() != nil && l.plan.VariesWith(s, r.row) {
			r.row.OwnSearches = append(r.row.OwnSearches, s)
		}
	}
}
