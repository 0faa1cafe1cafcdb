package rules_test

import (
	"strings"
	"testing"
)

// pageOfRows returns the scenes home and grouped, and a scene page with the given options.
func pageOfRows(options string) string {
	return scene() + "\n  grouped: {recall: [hot], rows: video.genre}\n  page: {" + options + "}\n"
}

func sceneRow(options string) string { return pageOfRows("rows: [{scene: home, " + options + "}]") }

func TestEachMistakeInAPageOfRowsIsReportedOnceAtItsPlace(t *testing.T) {
	for _, c := range []struct{ text, message, hint string }{
		{pageOfRows("rows: §[]"), "from 1 to 100 rows", "scene: NAME"},
		{pageOfRows("rows: §[" + strings.Repeat("home, ", 101) + "]"), "from 1 to 100 rows", ""},
		{pageOfRows("rows: [§hone]"), `unknown scene "hone"`, `"home"`},
		{pageOfRows("rows: [§page]"), "page has rows of its own", "use each"},
		{pageOfRows("rows: [§grouped]"), "grouped has rows of its own", "no rows"},
		{pageOfRows("rows: [§{title: Hot}]"), `"scene" is missing`, ""},
		{pageOfRows("rows: [home], recall: §[hot]"), `does not take "recall"`, "the rows' own scenes"},
		{pageOfRows("rows: [home], never: §[hot]"), `does not take "never"`, "defaults"},
		{pageOfRows("rows: [home], only: §[dirty]"), `does not take "only"`, "defaults"},
		{pageOfRows("rows: [home], paging: §true"), `does not take "paging"`, ""},
		{pageOfRows("rows: [home], limit: §0"), "from 1 to 1000", ""},
		{sceneRow("§titel: Hot"), `"titel"`, `"title"`},
		{sceneRow("limit: §1001"), "from 1 to 1000", ""},
		{sceneRow("on_error: §skip"), `"skip"`, "degrade"},
		{sceneRow("each: §hot"), "the same page", "each.id"},
		{sceneRow("each: §params.n, params: {uid: each.id}"), "list", ""},
		{sceneRow("params: {§uidd: params.uid}"), `unknown param "uidd"`, `"uid"`},
		{sceneRow("params: {n: §hot}"), "number", ""},
		{sceneRow("params: {uid: §each.id}"), "each", ""},
		{sceneRow("when: §video.quality > 1"), "item", ""},
		{sceneRow("each: hot, params: {uid: each.id}, when: §each.rank < 3"), "each", ""},
		{sceneRow(`title: "Hot in {§genre}"`), `unknown name "genre"`, ""},
		{sceneRow(`title: "Like {§video.genre}"`), "item", ""},
		{sceneRow(`title: "Hot in {§each.id}"`), "each", ""},
		{pageOfRows("rows: [home]") + "models: {m: {build: logistic, scene: §page, features: {x: video.quality}}}", "page", ""},
		{pageOfRows("rows: [home]") + "tests: {t: {scene: page, expect: {fields: {a: {§title: x}}}}}", `"title"`, ""},
	} {
		expectMistake(t, c.text, c.message, c.hint)
	}
}

func TestARowCanNameASceneOfALaterFile(t *testing.T) {
	p, warnings, err := load(base, "scenes: {page: {rows: [home]}}", scene())
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	if page, _ := p.Scene("page"); page.SceneRows[0].Scene.Name != "home" {
		t.Errorf("the row is %+v", page.SceneRows[0])
	}
}

func TestARowCannotReplaceAParamThatTheDefaultsBlockBy(t *testing.T) {
	_, _, err := load(`
params: {uid: text, friend: text}
sources:
  account: {value: params.uid}
  hidden: {type: list, key: "hidden_{account}"}
  liked: {type: list, key: "liked_{params.uid}"}
defaults: {never: [hidden]}
scenes:
  likes: {recall: [liked]}
  home: {rows: [{scene: likes, params: {uid: params.friend}}]}`)
	if err == nil || !strings.Contains(err.Error(), "a row cannot replace uid") {
		t.Errorf("the error is %v", err)
	}
}
