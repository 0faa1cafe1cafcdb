package engine_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/scratch"
)

// compare tries the console's text of the rules, with some replacements.
func (s *site) compare(q engine.Inquiry, oldNew ...string) *engine.Comparison {
	s.t.Helper()
	live, err := s.Live()
	if err != nil {
		s.t.Fatal(err)
	}
	for _, file := range live.Editable() {
		q.Draft = append(q.Draft, rules.File{Path: file.Path, Data: []byte(strings.NewReplacer(oldNew...).Replace(string(file.Data)))})
	}
	c, err := s.Compare(s.t.Context(), q)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

// samePage compares rules with a draft that differs in its layout alone, and returns the page that both must make.
func (s *site) samePage(q engine.Inquiry) *engine.Page {
	s.t.Helper()
	c := s.compare(q, "scenes:", "scenes: ")
	if c.Errors != nil || c.Draft.Page == nil {
		s.t.Fatalf("got %+v and %+v", c.Errors, c.Draft)
	}
	c.Draft.Rules = c.Live.Rules
	if !reflect.DeepEqual(c.Live.Page, c.Draft.Page) {
		s.t.Fatalf("live  %+v\ndraft %+v", c.Live.Page, c.Draft.Page)
	}
	return c.Live.Page
}

func inquiry(scene string, params map[string]any) engine.Inquiry {
	return engine.Inquiry{Request: engine.Request{Scene: scene, Params: params}}
}

func TestBothSidesOfAComparisonSeeTheSameWrites(t *testing.T) {
	for _, source := range []string{"history", "trending"} {
		withCounters(t, func(t *testing.T, s *site) {
			q := inquiry("home", map[string]any{"uid": "ann", "list": source})
			s.expect("", "uid=ann", "list="+source) // which caches the absence
			s.record(event("watch", "ann", "a"))
			if got := spell(s.samePage(q)); got != "a" {
				t.Errorf("a watch that was just recorded gives %q", got)
			}

			// Each event lands while the live side waits for a value that the store has already read.
			s.main.change(func() { s.main.delay = 20 * time.Millisecond })
			for i := range 10 {
				var writer sync.WaitGroup
				writer.Go(func() { s.record(event("watch", "ann", fmt.Sprint("v", i))) })
				for range 8 {
					s.samePage(q)
				}
				writer.Wait()
			}
		})
	}
}

func TestCountsAndVectorsThatArriveBetweenTheSidesShowOnNeither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
sources:
  slow: {type: flag, key: slow, tiers: [other]}
  trending: {type: list, key: trending, half_life: 1h}
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}, tiers: [embedded]}
  near: {nearest: video.vector, to: '"a"'}
events: {watch: {add: trending}}
scenes: {home: {merge: sum, recall: [{from: trending, when: true}, {from: near, when: true}]}}
`, map[string][]byte{})
		write := func(id string) {
			s.record(engine.Event{Name: "watch", Item: id + "_watched"})
			err := s.WithData("video", "put", "", func(video *data.Source) error { return video.Put(t.Context(), id, []byte(`{"vector": [1, 0]}`)) })
			if err != nil {
				t.Error(err)
			}
		}
		write("a")
		write("b")
		// Only the draft waits for slow, so the write lands after the live side has ended, and before the draft reads.
		s.other.change(func() { s.other.delay = 100 * time.Millisecond })
		time.AfterFunc(50*time.Millisecond, func() { write("c") })
		c := s.compare(inquiry("home", nil), "when: true", "when: not slow")
		if live, draft := spell(c.Live.Page), spell(c.Draft.Page); live != draft || !strings.Contains(live, "b_watched") {
			t.Errorf("the live page is %q, and the draft's %q", live, draft)
		}
		if later := s.samePage(inquiry("home", nil)).IDs(); !slices.Contains(later, "c") || !slices.Contains(later, "c_watched") {
			t.Errorf("afterwards the page is %v", later)
		}
	})
}

// publishModel puts in force a build of the rules' model that gives every item one score. The score is also the build's number.
func (s *site) publishModel(score int) {
	s.t.Helper()
	live, err := s.Live()
	if err != nil {
		s.t.Fatal(err)
	}
	declared := live.Plan.Models[0]
	model := &trees.Ensemble{Features: []trees.Feature{{Name: "x"}}, Base: float64(score), Trees: []trees.Tree{{Leaves: []trees.Leaf{{}}}}}
	content, err := registry.Shelf{Declared: declared, Store: scratch.New(time.Now)}.Next(s.t.Context(), model, registry.Report{})
	if err != nil {
		s.t.Fatal(err)
	}
	manifest := builds.Manifest{Step: score, Promoted: []builds.Build{{Number: score, Outputs: []builds.Output{{ID: declared.BuildOutput.ID}}}}}
	s.main.change(func() {
		for name, data := range content {
			s.main.data[declared.KeyPrefix(score)+name] = data
		}
		s.main.data[declared.Store.BuildManifest()] = manifest.Bytes()
	})
}

func TestAModelThatIsBuiltBetweenTheSidesShowsOnNeither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, `
params: {uid: text}
sources:
  slow: {type: flag, key: slow, tiers: [other], optional: true}
  history: {type: list, key: "h_{params.uid}", build: history}
events: {watch: {prepend: history}}
models: {ranker: {build: {method: lambdamart}, store: main, features: {x: item.rank}}}
scenes: {home: {recall: [{from: '["a"]', when: true}], steps: [model: ranker]}}
`, map[string][]byte{})
		s.publishModel(1)
		time.Sleep(2*builds.Refresh - 50*time.Millisecond)
		s.publishModel(2)
		// Only the draft waits for slow, so the node finds the new model after the live side has ended.
		s.other.change(func() { s.other.delay = 100 * time.Millisecond })
		c := s.compare(inquiry("home", nil), "when: true", "when: not slow")
		if live, draft := c.Live.Items[0].Score, c.Draft.Items[0].Score; live != 1 || draft != 1 {
			t.Errorf("the live score is %v, and the draft's %v", live, draft)
		}
		if later := s.samePage(inquiry("home", nil)).Items[0].Score; later != 2 {
			t.Errorf("afterwards the score is %v", later)
		}
	})
}

func TestAReadThatIsTooSlowFailsOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const text = "sources: {a: {type: list, key: a, tiers: [main]}, b: {type: list, key: b, tiers: [other]}}\nscenes: {home: {recall: [a, b]}}"
		s := open(t, text, map[string][]byte{"a": list("x"), "b": list("y")})
		s.main.change(func() { s.main.delay = 3100 * time.Millisecond })
		if got := spell(s.samePage(inquiry("home", nil))); got != "y | a" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAComparisonHasOneSeedTimeAndEnvironment(t *testing.T) {
	t.Setenv("RECOD_TEST_FIRST", "x")
	t.Setenv("RECOD_TEST_SIZE", "8MiB")
	s := open(t, `
stores: {local: {size: "${RECOD_TEST_SIZE}"}}
sources: {hot: {type: list, key: hot, tiers: [main]}}
scenes:
  home: {recall: [hot], limit: 5, paging: true, steps: [score: random()], fields: {at: now(), first: '"${RECOD_TEST_FIRST:-unset}"'}}
`, map[string][]byte{"hot": list(numbered("v", 50))})
	q := inquiry("home", nil)
	first := s.samePage(q)
	q.Cursor = first.Next
	if second := s.samePage(q); first.Items[0].Fields["first"] != "x" || second.Seed != first.Seed || spell(second) == spell(first) {
		t.Errorf("got %+v and then %+v", first, second)
	}
	c := s.compare(q, "RECOD_TEST_FIRST", "RECOD_TEST_SIZE")
	if got := c.Draft.Items[0].Fields["first"]; got != "unset" {
		t.Errorf("a variable of the stores gives %v", got)
	}
	c = s.compare(q, "first:", "moved:")
	if got := c.Draft.Items[0].Fields["moved"]; got != "unset" {
		t.Errorf("a variable that the draft uses in another option gives %v", got)
	}
}

func TestAComparisonAnswersNoQuestion(t *testing.T) {
	q := inquiry("home", nil)
	q.Why = "Unlisted"
	if c := whySite(t).compare(q); c.Live.Account.Why != "" || c.Draft.Account.Why != "" {
		t.Errorf("got %q and %q", c.Live.Account.Why, c.Draft.Account.Why)
	}
}

func TestAFileThatCannotBeShownIsStillInTheDraft(t *testing.T) {
	s := open(t, `{stores: {local: {size: 4MiB}}, scenes: {home: {recall: ['["a"]']}}}`, nil)
	if got := spell(s.samePage(inquiry("home", nil))); got != "a" {
		t.Errorf("got %q", got)
	}
}

func TestEachSideGetsWhatItDeclares(t *testing.T) {
	s := open(t, `
params: {uid: text, old: text}
experiments: {e: {by: params.uid, arms: {a: 1, b: 0}}}
scenes: {home: {recall: ['[experiments.e]']}}
`, nil)
	outcome := func(x *engine.Explanation) string {
		switch {
		case x == nil:
			return "none"
		case x.Page == nil:
			return x.Refused
		}
		return spell(x.Page)
	}
	for _, test := range []struct {
		scene, param, arm string
		edits             []string
		live, draft       string
	}{
		{"home", "old", "a", []string{"old", "new"}, "a", "a"},
		{"home", "new", "a", []string{"old", "new"}, "a", "a"},
		{"home", "neither", "a", nil, `unknown param "neither"`, `unknown param "neither"`},
		{"home", "old", "b", []string{"b: 0", "c: 0"}, "b", "a"},
		{"home", "old", "c", []string{"b: 0", "c: 0"}, "a", "c"},
		{"home", "old", "a", []string{"home", "away"}, "a", `unknown scene "home"`},
		{"away", "old", "a", []string{"home", "away"}, "none", "a"},
		{"home", "old", "a", []string{"old: text", "old: number"}, "a", "param old"},
		{"home", "new", "c", []string{"recall", "recal"}, "a", "none"},
	} {
		q := inquiry(test.scene, map[string]any{"uid": "7", test.param: "x"})
		q.Arms = map[string]string{"e": test.arm}
		c := s.compare(q, test.edits...)
		live, _, _ := strings.Cut(outcome(c.Live), ":")
		draft, _, _ := strings.Cut(outcome(c.Draft), ":")
		if live != test.live || draft != test.draft || (c.Draft == nil) != (c.Errors != nil) || c.Draft != nil && c.Draft.Draft == nil {
			t.Errorf("%v gives %q, %q and %v", test, live, draft, c.Errors)
		}
	}
}
