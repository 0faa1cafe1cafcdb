package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/rules"
)

const explainedRules = `params: {uid: text, skip: list}
sources:
  a: {type: list, key: a}
  mine: {type: list, key: "m_{params.uid}"}
  slow: {type: list, key: slow, tiers: [other], timeout: 20ms}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {genre: {type: text, default: ""}, quality: number}}
scenes:
  home:
    recall: [{from: a, take: 8}, mine, slow, {from: hot, name: off, when: params.uid == "0"}]
    fallback: [hot]
    never: [params.skip]
    only: [video.genre != "x"]
    steps:
      - filter: video.quality > 0.2
      - cap: video.genre
      - score: video.quality
    pins: [{from: '["pin", "later", "spare"]', positions: [1, 9]}]
    paging: true
    limit: 2
`

func explainedSite(t *testing.T) *site {
	s := open(t, explainedRules, map[string][]byte{
		"a": list("third first skipped barred poor twin unknown second ninth"), "v_barred": record("genre", "x"),
		"v_first": record("genre", "f", "quality", 0.9), "v_twin": record("genre", "f", "quality", 1.0),
		"v_second": record("genre", "s", "quality", 0.8), "v_third": record("genre", "t", "quality", 0.7), "v_poor": record("quality", 0.125),
	})
	s.main.delay, s.other.delay = 5*time.Millisecond, time.Second
	return s
}

func (s *site) explain(q engine.Inquiry) *engine.Explanation {
	s.t.Helper()
	q.Scene, q.Params = "home", map[string]any{"skip": "skipped"}
	x, err := s.Explain(s.t.Context(), q)
	if err != nil {
		s.t.Fatal(err)
	}
	return x
}

func TestWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := explainedSite(t)
		const missing = "mine is not read, as a placeholder in its key has no value; slow failed; off is skipped, since its when (params.uid == \"0\") at FILE:13:75 is false; the page was full without hot."
		for id, want := range map[string]string{
			"first":   "first is 2nd on the page, recalled by a, with the score 0.9.",
			"pin":     "pin is 1st on the page, pinned by pins, with the score 1.",
			"later":   "later is pinned to position 9 of the feed, which is on a later page.",
			"third":   "third is ranked 3rd of 3 in recall after the steps, and the page had room for 1 of those.",
			"skipped": "skipped was removed by never at FILE:15:13, since it is in params.skip.",
			"barred":  `barred, then 3rd, was removed by only (video.genre != "x") at FILE:16:12, where video.genre is "x".`,
			"poor":    "poor, then 3rd, was removed by filter (video.quality > 0.2) at FILE:18:9, where video.quality is 0.125.",
			"unknown": "unknown, then 5th, was removed by filter (video.quality > 0.2) at FILE:18:9 as undecided, where video.quality is unknown (video is absent).",
			"twin":    `twin, then 3rd, was removed by cap (video.genre) at FILE:19:9, where video.genre is "f".`,
			"ninth":   "The id ninth was never recalled: it is not in pins; it is 9th in a, which takes only 8; " + missing,
			"nobody":  "Whether \"nobody\" exists is unknown: it is not in video, but slow could not be read.\nThe id nobody was never recalled: it is not in a or pins; " + missing,
		} {
			if got := strings.ReplaceAll(s.explain(engine.Inquiry{Why: id}).Account.Why, s.path, "FILE"); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
		next := engine.Request{Cursor: s.explain(engine.Inquiry{}).Next}
		if got := s.explain(engine.Inquiry{Request: next, Why: "first"}).Account.Why; got != "first was served on an earlier page." {
			t.Error(got)
		}
	})
}

func TestTheAccountOfReadsAndSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := explainedSite(t)
		for _, want := range []string{
			"a 0-5 [{a main found 5}] mine 0-0 [] slow 0-20 [{slow  failed 0}]",
			"a 0-0 [{a local found 0}] mine 0-0 [] slow 0-20 [{slow  failed 0}]",
		} {
			var got []string
			for _, read := range s.explain(engine.Inquiry{}).Account.Reads[:3] {
				got = append(got, fmt.Sprintf("%s %v-%v %v", read.Source, read.Start, read.End, read.Keys))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
			}
		}
		var got []string
		for _, step := range s.explain(engine.Inquiry{}).Account.Steps {
			if step.Pass == "recall" {
				got = append(got, fmt.Sprint(step.Name, " ", step.Out, step.Dropped, step.Moved))
			}
		}
		const want = "merge 8 [] [], never 7 [skipped] [], only 6 [barred] [], pins 6 [] [], filter 4 [poor unknown] [], cap 3 [twin] [], " +
			"score 3 [] [{third 1 3} {first 2 1} {second 3 2}], page 1 [second third] []"
		if strings.Join(got, ", ") != want {
			t.Errorf("got %s", strings.Join(got, ", "))
		}
		if n := s.metric("recod_requests_total", "ok", "home"); n != 0 {
			t.Errorf("%v were counted", n)
		}
	})
}

func TestADraftTouchesNothingThatIsServed(t *testing.T) {
	t.Setenv("RECOD_TEST_SECRET", "hunter2")
	const scenes = "sources: {a: {type: list, key: a, tiers: [{store: local, ttl: 1h}, main]}}\nscenes: {home: {recall: [a], timeout: 1m}}\n"
	s := open(t, scenes, map[string][]byte{"a": list("old")})
	try := func(text string) (*engine.Explanation, error) {
		return s.Explain(t.Context(), engine.Inquiry{Request: engine.Request{Scene: "home"}, Draft: []rules.File{{Path: "draft.yaml", Data: []byte(text)}}})
	}
	if x, err := try(strings.Replace(scenes, "recall: [a]", `recall: [a, '["${RECOD_TEST_SECRET:-unset}"]']`, 1)); err != nil || fmt.Sprint(idsOf(x.Page)) != "[old unset]" {
		t.Fatal(x, err)
	}
	s.main.change(func() { s.main.data["a"] = list("new") })
	s.expect("new")

	for text, want := range map[string]string{
		scenes + "stores: {mine: {type: embedded, path: /tmp/x.db}}":                                                           "draft.yaml:3:10: a draft cannot declare stores",
		"steps: {s: [" + strings.Repeat("limit: 1, ", 900) + "]}\nscenes: {a: &a {recall: [], steps: [use: s]}, b: *a, c: *a}": "the limit of 2000 steps",
		scenes + "plugins: {p: {command: [touch, x]}}":                                                                         "a draft cannot declare plugins",
		scenes + "plugins: {p: {wasm: /etc/passwd}}":                                                                           "a draft cannot declare plugins",
		scenes + "params: {p: {type: text, default: '${RECOD_TEST_SECRET}'}}":                                                  "a draft cannot read the environment",
		strings.Replace(scenes, "main]", "embedded]", 1):                                                                       "the running rules have not opened",
		strings.Replace(scenes, "recall: [a]", "recall: [a], steps: [plugin: other]", 1):                                       `unknown plugin "other"`,
	} {
		_, err := try(text)
		if _, isMistake := errors.AsType[rules.Problems](err); !isMistake && !errors.Is(err, engine.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v", text, err)
		}
	}
}

func TestDraftsDoNotQueueWithoutEnd(t *testing.T) {
	const text = "sources: {hot: {type: list, key: hot, tiers: [main]}}\nscenes: {home: {recall: [hot]}}"
	synctest.Test(t, func(t *testing.T) {
		s := open(t, text, map[string][]byte{"hot": list("a")})
		s.main.change(func() { s.main.delay = 2 * time.Second })
		q := engine.Inquiry{Request: engine.Request{Scene: "home"}, Draft: []rules.File{{Path: s.path, Data: []byte(text)}}}
		outcomes := make(chan error)
		for range 10 {
			go func() {
				_, err := s.Explain(t.Context(), q)
				outcomes <- err
			}()
		}
		refused := 0
		for range 10 {
			if errors.Is(<-outcomes, engine.ErrUnavailable) {
				refused++
			}
		}
		if refused != 7 {
			t.Errorf("%d drafts were refused, though three begin within 5 s", refused)
		}
	})
}
