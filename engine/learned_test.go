package engine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/models/modelfile"
	"github.com/recod/recod/models/trees"
)

// saveModel writes a model that gives low to an x of at most 5, high to a larger x, and 100 to a missing x. It adds 1000 for the genre news.
func saveModel(t *testing.T, path string, low, high float64) {
	leaves := func(values ...float64) (all []trees.Leaf) {
		for _, v := range values {
			all = append(all, trees.Leaf{Value: v, Cover: 1})
		}
		return all
	}
	e := &trees.Ensemble{
		Features: []trees.Feature{{Name: "x"}, {Name: "genre", Categorical: true, Categories: []string{"news"}}},
		Trees: []trees.Tree{
			{
				Splits: []trees.Split{{Threshold: 1e300, Left: 1, Right: -3, Cover: 3}, {Threshold: 5, Left: -1, Right: -2, Cover: 2}},
				Leaves: leaves(low, high, 100),
			},
			{Splits: []trees.Split{{Feature: 1, Categories: []int32{0}, Left: -1, Right: -2, Cover: 2}}, Leaves: leaves(1000, 0)},
		},
	}
	if err := os.WriteFile(path, modelfile.LightGBMText(e), 0o600); err != nil {
		t.Fatal(err)
	}
}

// modelSite has the videos a to e. c has a blank x, and d has no record.
func modelSite(t *testing.T, x, scene string) (s *site, path string) {
	path = filepath.Join(t.TempDir(), "model.txt")
	saveModel(t, path, 1, 2)
	rules := fmt.Sprintf(`
params: {n: number, skip: list}
sources:
  hot: {type: list, key: hot}
  spare: {type: list, key: spare}
  video: {type: record, key: "v_{item.id}", fields: {x: number, genre: text}}
models:
  ranker: {file: %q, features: {genre: video.genre, unused: 1, x: %q}}
  unbuilt: {build: logistic, features: {x: video.x}}
scenes:
  home: {timeout: 1m, recall: [hot], %s}`, path, x, scene)
	return open(t, rules, map[string][]byte{
		"hot": list("a b c d e"), "spare": list("f g"),
		"v_a": record("x", 0.0), "v_b": record("x", 9.0, "genre", "drama"), "v_c": record("genre", ""), "v_e": record("x", 1.0, "genre", "news"),
		"v_f": record("x", 1.0), "v_g": record("x", 6.0),
	}), path
}

func (s *site) expectScores(want string) {
	s.t.Helper()
	page, err := s.page()
	if err != nil {
		s.t.Fatal(err)
	}
	var words []string
	for _, item := range page.Items {
		words = append(words, fmt.Sprintf("%s:%v", item.ID, item.Score))
	}
	if got := strings.Join(append(words, page.Degraded...), " "); got != want {
		s.t.Errorf("the page is %q, want %q", got, want)
	}
}

func TestAFeatureIsMissingIfItIsUnknownNilNaNOrAnError(t *testing.T) {
	const allMissing = "e:1100 a:100 b:100 c:100 d:100"
	for x, want := range map[string]string{
		"video.x":                       "e:1001 c:100 d:100 b:2 a:1",
		"-9 / video.x":                  "e:1001 c:100 d:100 a:1 b:1",
		"video.x > 5 ? nil : 7":         "e:1002 b:100 c:100 d:100 a:2",
		"found(video) ? video.x : 0":    "e:1001 c:100 b:2 a:1 d:1",
		"params.n":                      allMissing,
		"0 / 0":                         allMissing,
		"params.n * 2":                  allMissing + " ranker",
		`item.id == "a" or video.x > 5`: "e:1001 c:100 d:100 a:1 b:1",
	} {
		s, _ := modelSite(t, x, "steps: [model: ranker]")
		s.expectScores(want)
	}
}

func TestAModelCanSetANameThatAFilterUses(t *testing.T) {
	s, _ := modelSite(t, "video.x", "steps: [model: {name: ranker, into: risk}, filter: item.risk < 500]")
	s.main.change(func() { s.main.failing = []string{"v_e"} })
	s.expect("a b c d | video") // The model scores e too, but a failed read must not let it through.

	s, _ = modelSite(t, "video.x", "steps: [model: {name: unbuilt, into: risk}, filter: item.risk < 500]")
	s.expect("| unbuilt")
	s, _ = modelSite(t, "video.x", "steps: [model: {name: unbuilt, into: fit}, score: item.score * item.fit]")
	s.expect("a b c d e | unbuilt")
}

func TestAModelFileIsSwappedUnlessItIsDamaged(t *testing.T) {
	s, path := modelSite(t, "video.x", "steps: [model: ranker]")
	before, _ := s.page()
	saveModel(t, path, 20, 10)
	if !s.Changed() || s.Reload(t.Context()) != nil {
		t.Fatal("the new file was not loaded")
	}
	if after, _ := s.page(); after.Rules == before.Rules {
		t.Error("the digest of the rules did not change")
	}
	if err := os.Truncate(path, 300); err != nil {
		t.Fatal(err)
	}
	if err := s.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "it is cut short") {
		t.Errorf("got %v", err)
	}
	s.expectScores("e:1020 c:100 d:100 a:20 b:10")
}

func TestAnExplanationHasEachFeaturesContribution(t *testing.T) {
	s, _ := modelSite(t, "video.x", "steps: [model: ranker], limit: 2")
	var got []string
	for _, score := range s.explain(engine.Inquiry{Request: engine.Request{Scene: "home"}, Why: "a"}).Account.Models {
		got = append(got, fmt.Sprintf("%s %.0f = %.0f", score.Item, score.Score, score.Expected))
		for _, f := range score.Features {
			got = append(got, fmt.Sprintf("%s=%v%+.0f", f.Name, f.Value, f.Contribution))
		}
	}
	want := "e 1001 = 534 genre=news+500 x=1-33 unused=1+0 c 100 = 534 genre=-500 x=<nil>+66 unused=1+0 a 1 = 534 genre=-500 x=0-33 unused=1+0"
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestTheJournalHasTheFeaturesOfEachItemThatAModelScored(t *testing.T) {
	const scene = `fallback: [spare], pins: [{from: '"d"', positions: [2]}], never: '["a", "c"]', steps: [model: ranker]}
journal: {feature_share: `
	s, _ := modelSite(t, "video.x", scene+"1")
	s.expect("e d b g f")
	sample := s.journalled()[0].Samples[0]
	if got, want := fmt.Sprintf("%v %q %v", sample.Ranks, sample.Features[0].Texts, sample.Features[2].Numbers),
		`[2 0 1 4 3] ["news" "" "drama" "" ""] [1 NaN 9 6 1]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s, _ = modelSite(t, "video.x", scene+"1")
	if _, err := s.Recommend(tracing.With(t.Context(), tracing.New()), engine.Request{Scene: "home"}); err != nil {
		t.Fatal(err)
	}
	if traced := s.journalled()[0].Samples; len(traced) != 1 || !slices.Equal(traced[0].Ranks, sample.Ranks) {
		t.Errorf("a traced page has %v", traced)
	}
	s, _ = modelSite(t, "video.x", scene+"0")
	s.expect("e d b g f")
	if samples := s.journalled()[0].Samples; samples != nil {
		t.Errorf("the journal has %v", samples)
	}
}
