package rules_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func model(options string) string { return "models:\n  m: {" + options + "}\n" + step("model: m") }

// fileModel returns a model from a file whose features are the categories genre and year, and the number plain.
func fileModel(features string) string {
	path, _ := filepath.Abs("../models/modelfile/testdata/lightgbm/pandas.txt")
	return model("file: §" + path + ", features: {" + features + "}")
}

const definedRules = `
params: {uid: text, boost: {type: number, default: 2}}
sources:
  history: {type: list, key: "his_{params.uid}", build: history}
  trend: {type: list, key: trend, half_life: 1d}
  next: {type: list, each: "take(history, 5)", key: "n_{each.id}", build: {method: next, ahead: 3}, tiers: [embedded]}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, views: {type: number, half_life: 7d}}}
events:
  watch: [prepend: history, add: trend, add: video.views]
models:
  m:
    build: lambdamart
    features:
      trend: score(trend, item.id) * params.boost
      next: item.scores.next
      views: video.views
      named: item.fresh
      score: item.score
scenes:
  home:
    recall: [next, {from: trend, weight: 3}]
    steps: [set: {fresh: 'video.genre == "new"'}, model: m]
`

func TestAFeaturesDefinitionChangesOnlyWithItsMeaning(t *testing.T) {
	p, _, err := load(definedRules)
	if err != nil {
		t.Fatal(err)
	}
	// Stored models have these hashes, so they must stay the same in every release.
	if got := p.Models[0].Signature; got != "9b20e9b7e0a2b4f8" {
		t.Errorf("the signature is %s", got)
	}
	for _, c := range []struct{ old, edit, changes string }{
		{"score(trend, item.id) * params", "score( trend,item.id )*params", ""},
		{`'video.genre == "new"'`, `"video.genre == 'new'"`, ""},
		{", tiers: [embedded]", ", timeout: 5ms", ""},
		{"fields: {genre: text,", "fields: {title: text, genre: text,", ""},
		{"build: lambdamart", "build: logistic", ""},
		{"events:", "events:\n  forget: {remove: history}", ""},
		{"add: trend", "{add: trend, amount: 9}", "trend score"},
		{"events:", "events:\n  like: {add: video.views}", "views"},
		{"default: 2", "default: 3", "trend"},
		{"half_life: 1d", "half_life: 2d", "trend score"},
		{"half_life: 7d", "half_life: 8d", "views"},
		{"ahead: 3", "ahead: 4", "next score"},
		{"history, 5", "history, 6", "next score"},
		{`"new"`, `"old"`, "named"},
		{"weight: 3", "weight: 4", "score"},
		{"model: m", "score: 2 * item.score, model: m", "score"},
	} {
		edited, _, err := load(strings.Replace(definedRules, c.old, c.edit, 1))
		if err != nil {
			t.Fatal(err)
		}
		var changed []string
		for i, f := range edited.Models[0].Features {
			if f.Definition != p.Models[0].Features[i].Definition {
				changed = append(changed, f.Name)
			}
		}
		if got := strings.Join(changed, " "); got != c.changes {
			t.Errorf("%q changes %q, want %q", c.edit, got, c.changes)
		}
	}
}

func TestABuiltModelRefusesUsersIDsAndFeaturesThatDifferBetweenScenes(t *testing.T) {
	const storesIDs, differs = "made from a user's id", "the feature score means something else here"
	const feature = "      views: video.views"
	for _, c := range []struct {
		want  string
		edits []string
	}{
		{storesIDs, []string{feature, `      who: 'params.uid ?? "anon"'`}},
		{storesIDs, []string{feature, "      who: lower(params.who)", "uid", "who"}},
		{storesIDs, []string{feature, "      who: alias", "sources:", "sources:\n  alias: {value: lower(params.uid)}"}},
		{storesIDs, []string{feature, "      who: item.who", "set: {", "set: {who: params.uid + item.id, "}},
		{"", []string{feature, "      known: params.uid != nil\n      last: first(history)"}},
		{differs, []string{"scenes:", "scenes:\n  again: {recall: [next], steps: [set: {fresh: 'video.genre == \"new\"'}, model: m]}"}},
		{"", []string{"      score: item.score\n", "", "scenes:", "scenes:\n  again: {recall: [next], steps: [set: {fresh: 'video.genre == \"new\"'}, model: m]}"}},
	} {
		_, _, err := load(strings.NewReplacer(c.edits...).Replace(definedRules))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gives %v, want %q", c.edits, err, c.want)
		}
	}
}
