package kind_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/rules"
)

func stepOf(change func([]kind.Item) ([]kind.Item, error), options ...kind.Option) kind.Step {
	run := func(_ context.Context, items []kind.Item) ([]kind.Item, error) { return change(items) }
	return kind.Step{Name: "mine", Options: options, New: func(kind.Options) (kind.StepFunc, error) { return run, nil }}
}

func withSteps(steps string) string { return baseRules + "    steps: [" + steps + "]\n" }

func TestAStepDropsReordersAndScores(t *testing.T) {
	step := stepOf(func(items []kind.Item) ([]kind.Item, error) {
		items = slices.DeleteFunc(items, func(i kind.Item) bool { return i.Text("genre") != "crime" || i.Text("unused") != "" })
		slices.Reverse(items)
		for i := range items {
			items[i].Score = items[i].Number("year")
			items[i].ID = "forged"
		}
		return items, nil
	}, kind.Option{Name: "unused", Type: kind.ItemText}, kind.Option{Name: "genre", Type: kind.ItemText}, kind.Option{Name: "year", Type: kind.ItemNumber})
	s := newSite(t).open(withSteps("mine: {genre: video.genre, year: video.year}"), step)
	s.expect("c a")
	if items := s.page("hot").Items; items[0].Score != 1974 || items[1].Score != 1995 {
		t.Errorf("the items are %+v", items)
	}
}

func TestAStepThatFailsIsSkippedOrFailsTheRequest(t *testing.T) {
	failing := func(err error) kind.Step {
		return stepOf(func(items []kind.Item) ([]kind.Item, error) { return items[:1], err })
	}
	returning := func(change func([]kind.Item) []kind.Item) kind.Step {
		return stepOf(func(items []kind.Item) ([]kind.Item, error) { return change(items), nil })
	}
	for name, step := range map[string]kind.Step{
		"an error":       failing(errors.New("no")),
		"its own cancel": failing(context.Canceled),
		"a panic":        returning(func([]kind.Item) []kind.Item { panic("no") }),
		"an item twice":  returning(func(items []kind.Item) []kind.Item { return append(items, items[0]) }),
		"a new item":     returning(func([]kind.Item) []kind.Item { return []kind.Item{{ID: "new"}} }),
		"a NaN": returning(func(items []kind.Item) []kind.Item {
			items[0].Score = 0
			items[2].Score = math.NaN()
			return items
		}),
		"another option": returning(func(items []kind.Item) []kind.Item {
			items[0].Text("other")
			return items
		}),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).open(withSteps("mine: {}"), step)
			s.expect("a b c !mine")
			if score := s.page("hot").Items[0].Score; score != 1.0/61 { // the merge scores by rank
				t.Errorf("the failed step left the score %v", score)
			}
			step.Essential = true
			_, err := newSite(t).open(withSteps("mine: {}"), step).Recommend(t.Context(), engine.Request{Scene: "home"})
			if !errors.Is(err, engine.ErrUnavailable) {
				t.Errorf("an essential step gave %v", err)
			}
		})
	}
}

func TestAnEssentialStepNeverSeesZeroForWhatIsUnknown(t *testing.T) {
	step := stepOf(func(items []kind.Item) ([]kind.Item, error) {
		return slices.DeleteFunc(items, func(i kind.Item) bool { return i.Text("genre") == "crime" }), nil
	}, kind.Option{Name: "genre", Type: kind.ItemText})
	step.Essential = true
	for _, steps := range []string{"mine: video.genre", "set: {genre: video.genre}, mine: item.genre"} {
		rules := strings.Replace(withSteps(steps), "recall: [hot]", `recall: ['["a", "b", "unlisted"]']`, 1)
		newSite(t).open(rules, step).expect("b")

		s := newSite(t).open(rules, step)
		s.db.beforeGet(func(context.Context) error { return errors.New("down") })
		if _, err := s.Recommend(t.Context(), engine.Request{Scene: "home"}); !errors.Is(err, engine.ErrUnavailable) {
			t.Errorf("%s: with the records down, the error is %v", steps, err)
		}

		s = newSite(t).open(strings.Replace(rules, "type: record,", "type: record, on_error: degrade,", 1), step)
		s.db.beforeGet(func(context.Context) error { return errors.New("down") })
		s.expect("!video")
	}
}

func TestASlowStepLeavesTimeForLaterReads(t *testing.T) {
	step := kind.Step{Name: "mine", New: func(kind.Options) (kind.StepFunc, error) {
		return func(ctx context.Context, _ []kind.Item) ([]kind.Item, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, nil
	}}
	rules := withSteps("mine: {}, limit: 3, filter: video.year < 2000")
	newSite(t).open(strings.Replace(rules, "20s", "4s", 1), step).expect("a c !mine")
}

func TestOptionsAreCheckedAndTyped(t *testing.T) {
	var got []any
	step := kind.Step{
		Name: "mine",
		Options: []kind.Option{
			{Name: "word", Required: true}, {Name: "share", Type: kind.Number, Default: "0.5"},
			{Name: "on", Type: kind.Flag}, {Name: "age", Type: kind.Duration},
		},
		New: func(o kind.Options) (kind.StepFunc, error) {
			got = []any{o.Text("word"), o.Number("share"), o.Flag("on"), o.Duration("age")}
			if o.Number("share") > 1 {
				return nil, errors.New("share is above 1")
			}
			return stepOf(func(items []kind.Item) ([]kind.Item, error) { return items, nil }).New(o)
		},
	}
	for steps, want := range map[string][]any{
		"mine: hi": {"hi", 0.5, false, time.Duration(0)},
		"mine: {word: x, share: 1, on: true, age: 2d}": {"x", 1.0, true, 48 * time.Hour},
	} {
		newSite(t).open(withSteps(steps), step).expect("a b c")
		if !slices.Equal(got, want) {
			t.Errorf("%s gave %v", steps, got)
		}
	}
	for steps, want := range map[string]string{
		"mine: {}":                     `"word" is missing`,
		"mine: {word: x, shar: 1}":     `did you mean "share"`,
		"mine: {word: x, share: half}": `"half" is not a number`,
		"mine: {word: x, share: 2}":    "site.yaml:12:19: share is above 1",
		"mien: x":                      `did you mean "mine"`,
	} {
		expectError(t, newSite(t).tryOpen(withSteps(steps), step), want)
	}
}

var dropListed = kind.Step{
	Name:    "drop",
	Options: []kind.Option{{Name: "file", Type: kind.File}},
	New: func(o kind.Options) (kind.StepFunc, error) {
		ids := strings.Fields(string(o.File("file")))
		return stepOf(func(items []kind.Item) ([]kind.Item, error) {
			return slices.DeleteFunc(items, func(i kind.Item) bool { return slices.Contains(ids, i.ID) }), nil
		}).New(o)
	},
}

func TestAFileIsWatchedAndPartOfTheDigest(t *testing.T) {
	s := newSite(t)
	expectError(t, s.tryOpen(withSteps("drop: ids.txt"), dropListed), "ids.txt: no such file")
	s.save("ids.txt", "")
	if err := os.Truncate(filepath.Join(s.dir, "ids.txt"), limit.OptionFileBytes+1); err != nil {
		t.Fatal(err)
	}
	expectError(t, s.tryOpen(withSteps("drop: ids.txt"), dropListed), "larger than the limit of 256 MiB")
	s.save("ids.txt", "a")
	s.open(withSteps("drop: ids.txt"), dropListed).expect("b c")
	digest := s.page("hot").Rules
	if s.Changed() {
		t.Error("nothing has changed")
	}
	s.save("ids.txt", "b c")
	if !s.Changed() {
		t.Error("the change to the file was not seen")
	}
	s.reload()
	s.expect("a")
	if s.page("hot").Rules == digest {
		t.Error("the rules' digest did not change")
	}
}

func TestADraftOpensNoFile(t *testing.T) {
	s := newSite(t)
	s.save("ids.txt", "a")
	s.save("secret.txt", "b")
	s.open(strings.Replace(withSteps("drop: ids.txt"), "label: one", "key_file: secret.txt", 1), dropListed)
	try := func(file string) error {
		text := strings.Replace(withSteps("drop: "+file), "stores:", "#", 1)
		draft := []rules.File{{Path: filepath.Join(s.dir, "site.yaml"), Data: []byte(text)}}
		_, err := s.Explain(t.Context(), engine.Inquiry{Request: engine.Request{Scene: "home"}, Draft: draft})
		return err
	}
	if err := try("ids.txt"); err != nil {
		t.Error(err)
	}
	expectError(t, try("secret.txt"), "a draft cannot open files")
}

func TestANewThatReturnsNothingIsRefused(t *testing.T) {
	step := kind.Step{Name: "mine", New: func(kind.Options) (kind.StepFunc, error) { return nil, nil }}
	expectError(t, newSite(t).tryOpen(withSteps("mine: {}"), step), "its New returned no function")
}

func TestBadKindsAreRefused(t *testing.T) {
	step := func(name string, options ...kind.Option) kind.Kind {
		return kind.Step{Name: name, Options: options, New: dropListed.New}
	}
	store := func(name string, options ...kind.Option) kind.Kind {
		return kind.Store{Name: name, Options: options, Open: new(fixed).kind().Open}
	}
	for want, k := range map[string]kind.Kind{
		`"score" is already in use`:   step("score"),
		`"when" is already in use`:    step("when"),
		`"My step" must be`:           step("My step"),
		`"x" is already in use`:       step("mine", kind.Option{Name: "x"}, kind.Option{Name: "x"}),
		"has an unknown type":         step("mine", kind.Option{Name: "x", Type: 99}),
		"only a store can have a":     step("mine", kind.Option{Name: "x", Type: kind.Path}),
		"the console shows a step's":  step("mine", kind.Option{Name: "x", Secret: true}),
		"its New is nil":              kind.Step{Name: "mine"},
		`"redis" is already in use`:   store("redis"),
		`"fixed" is already in use`:   store("fixed"),
		`"timeout" is already in use`: store("mine", kind.Option{Name: "timeout"}),
		"only a step can have a":      store("mine", kind.Option{Name: "x", Type: kind.ItemText}),
		"its Open is nil":             kind.Store{Name: "mine"},
	} {
		expectError(t, newSite(t).tryOpen(baseRules, k), want)
	}
}
