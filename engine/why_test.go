package engine_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
)

const whyRules = `stores: {local: {size: 4MiB}}
defaults: {tiers: [{store: local, ttl: 1m}, main], never: [takedown], only: [video.region == params.region]}
params: {uid: text, skip: list, region: {type: text, default: cn}}
sources:
  hot: {type: list, key: hot}
  genres: {type: list, key: genres}
  takedown: {type: list, key: takedown}
  user: {type: text, key: "u_{params.uid}"}
  history: {type: list, key: "h_{user}", on_error: degrade}
  video: {type: record, key: "v_{item.id}", fields: {title: text, region: {type: text, default: cn}}}
scenes:
  home:
    recall: [{from: hot, take: 7}]
    never: [history, params.skip]
    steps:
      - set: {worth: item.rank * 10}
      - filter: item.worth != 40 or len(genres) == 0
      - set: {worth: 0}
    paging: true
    limit: 2
    timeout: 1m
  top: {recall: [{from: hot, take: 1}], timeout: 1m}
  page: {rows: [{scene: top}, {scene: home}], timeout: 1m}
`

func whySite(t *testing.T) *site {
	return open(t, whyRules, map[string][]byte{
		"hot": list("a b c d e f g seen foreign late"), "genres": list("food drama"), "takedown": list("gone both"),
		"u_7": text("ann"), "h_ann": list("seen both"),
		"v_a": record("title", "Alpha"), "v_b": record("title", "Twin"), "v_e": record("title", "twin "), "v_f": record("title", "Food"),
		"v_foreign": record("region", "us"), "v_unlisted": record("title", "Unlisted"),
	})
}

// expectWhy asks why about a scene's page. In want, @ stands for the path of the rules.
func (s *site) expectWhy(scene string, q engine.Inquiry, wantItem, want string, params ...string) {
	s.t.Helper()
	account := s.inquire(scene, q, params...).Account
	if got := strings.ReplaceAll(account.Why, s.path, "@"); got != want || account.WhyItem != wantItem {
		s.t.Errorf("asked about %q with %v:\ngot  %q: %s\nwant %q: %s", q.Why, params, account.WhyItem, got, wantItem, want)
	}
}

func TestWhyNamesTheGuaranteeThatWouldRemoveAnItemThatWasNotRecalled(t *testing.T) {
	s := whySite(t)
	const notRecalled = " was not recalled, and would be removed by "
	for id, want := range map[string]string{
		"seen":    "seen" + notRecalled + "never at @:14:13, since it is in history.",
		"gone":    "gone" + notRecalled + "never at @:2:60, since it is in takedown.",
		"skipped": "skipped" + notRecalled + "never at @:14:22, since it is in params.skip.",
		"both":    "both" + notRecalled + "never at @:2:60, since it is in takedown, and by never at @:14:13, since it is in history.",
		"foreign": "foreign" + notRecalled + `only (video.region == params.region) at @:2:78, where video.region is "us" and params.region is "cn".`,
		"late":    "The id late was never recalled: it is 10th in hot, which takes only 7.",
	} {
		s.expectWhy("home", engine.Inquiry{Why: id}, id, want, "uid=7", "skip=skipped")
	}
}

func TestWhyClaimsNothingOfAReadThatFailed(t *testing.T) {
	s := whySite(t)
	s.main.failing = []string{"h_ann", "v_foreign", "v_nobody"}
	s.expectWhy("home", engine.Inquiry{Why: "seen"}, "seen",
		"The id seen was never recalled: it is 8th in hot, which takes only 7; whether never would remove it is unknown, as history could not be read.", "uid=7")
	s.expectWhy("home", engine.Inquiry{Why: "foreign"}, "foreign", "The id foreign was never recalled: it is 9th in hot, which takes only 7.")
	s.expectWhy("top", engine.Inquiry{Why: "nobody"}, "nobody", `Whether "nobody" exists is unknown: video could not be read.
Not every title in video was searched: its store cannot list its keys.
The id nobody was never recalled: it is not in hot.`)
}

func TestWhyDoesNotWaitForAFrozenStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := whySite(t)
		s.inquire("top", engine.Inquiry{}) // which fills the cache
		s.main.change(func() { s.main.delay = time.Hour })
		began := time.Now()
		why := s.inquire("top", engine.Inquiry{Why: "nobody"}).Account.Why
		if took := time.Since(began); took > 3*time.Second || !strings.HasPrefix(why, `Whether "nobody" exists is unknown`) {
			t.Errorf("after %v: %s", took, why)
		}
	})
}

func TestWhyNamesNeverInEachRowAndInARowThatWasNotMade(t *testing.T) {
	s := whySite(t)
	const inTop = "Row top: The id seen was never recalled: it is 8th in hot, which takes only 1.\n"
	s.expectWhy("page", engine.Inquiry{Why: "seen"}, "seen",
		inTop+"Row home: seen was not recalled, and would be removed by never at @:14:13, since it is in history.", "uid=7")
	s.expectWhy("page", engine.Inquiry{Why: "seen", Request: engine.Request{Limit: 1}}, "seen",
		inTop+"The page was full before the row home, where seen would be removed by never at @:14:13, since it is in history.", "uid=7")
	s.expectWhy("page", engine.Inquiry{Why: "seen", Request: engine.Request{Limit: 1}}, "seen", inTop+"The page was full before the row home.", "uid=8")
}

func TestWhyFindsATitleAmongTheCandidates(t *testing.T) {
	s := whySite(t)
	const unsearched = "Not every title in video was searched: its store cannot list its keys."
	const first = "a is 1st on the page, recalled by hot, with the score 0.0163934."
	s.expectWhy("home", engine.Inquiry{Why: " a "}, "a", first)
	s.expectWhy("home", engine.Inquiry{Why: "A"}, "a", first)
	s.expectWhy("home", engine.Inquiry{Why: " aLPHA "}, "a", `Among the candidates, "aLPHA" is the title of a.`+"\n"+first)
	second := engine.Request{Cursor: s.inquire("home", engine.Inquiry{}).Next}
	s.expectWhy("home", engine.Inquiry{Request: second, Why: "Alpha"}, "a",
		`Among the candidates, "Alpha" is the title of a.`+"\na was served on an earlier page.")
	s.expectWhy("page", engine.Inquiry{Why: "Twin"}, "b",
		`Among the candidates, 2 items have the title "Twin": b and e. This is about b.`+"\nRow home: b is 1st in the row, recalled by hot, with the score 0.016129.")
	// A list of genres has the id food, which must not hide the title.
	s.expectWhy("home", engine.Inquiry{Why: "food"}, "f",
		`"food" is the title of f.`+"\n"+unsearched+"\nf is ranked 5th of 6 in recall after the steps, and the page had room for 2 of those.")
	s.expectWhy("home", engine.Inquiry{Why: "unlisted"}, "unlisted", "The id unlisted was never recalled: it is not in hot.")
	s.expectWhy("home", engine.Inquiry{Why: "nobody"}, "", `No item has the id "nobody": it is not in video, or in any list that was read.`+"\n"+unsearched)
	s.expectWhy("home", engine.Inquiry{Why: " "}, "", "")
	_, err := s.Explain(t.Context(), engine.Inquiry{Request: engine.Request{Scene: "home"}, Why: strings.Repeat("x", 5000)})
	if !errors.Is(err, engine.ErrInvalid) {
		t.Errorf("a question of 5000 bytes gives %v", err)
	}
}

func TestWhyCountsPositionsFromTheStartOfTheFeed(t *testing.T) {
	s := whySite(t)
	s.expectWhy("home", engine.Inquiry{Why: "d"}, "d",
		`d, then 4th, was removed by filter (item.worth != 40 or len(genres) == 0) at @:17:9, where item.worth is 40 and genres is ["food" "drama"].`)
	second := engine.Request{Cursor: s.inquire("home", engine.Inquiry{}).Next}
	for id, want := range map[string]string{
		"a": "a was served on an earlier page.",
		"c": "c is 3rd in the feed, recalled by hot, with the score 0.015873.",
		"f": "f, then 6th, counting the 2 items of earlier pages, was removed by filter (item.worth != 40 or len(genres) == 0) at @:17:9, " +
			`where item.worth is 40 and genres is ["food" "drama"].`,
		"e": "e is ranked 5th of 6 in recall after the steps, counting the 2 items of earlier pages, and this page had room for 2 more.",
	} {
		s.expectWhy("home", engine.Inquiry{Request: second, Why: id}, id, want)
	}
	s.expectWhy("home", engine.Inquiry{Request: second, Why: "a"}, "a",
		"a was served on an earlier page, and would now be removed by never at @:14:22, since it is in params.skip.", "skip=a")

	// The cursor knows of an item that is no longer recalled.
	s.save(strings.Replace(whyRules, "{from: hot, take: 7}", `'["x"]'`, 1))
	if err := s.Reload(t.Context()); err != nil {
		t.Fatal(err)
	}
	s.expectWhy("home", engine.Inquiry{Request: second, Why: "b"}, "b", "b was served on an earlier page.")
}
