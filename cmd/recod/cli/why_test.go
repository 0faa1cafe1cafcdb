package cli

import (
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/rules"
)

const catalogueRules = `params: {uid: text}
stores: {local: {type: local, size: 4MiB}, embedded: {type: embedded}}
blooms: {blockers: {store: embedded, capacity: 1000}}
defaults: {tiers: [{store: local, ttl: 1h}, embedded]}
sources:
  hot: {type: list, key: hot}
  blocked: {type: list, key: "no_{params.uid}", bloom: blockers}
  video: {type: record, key: "v_{item.id}", fields: {name: text, banned: {type: flag, default: false}}}
scenes:
  home: {recall: [hot], never: [blocked], only: [not video.banned], timeout: 1m}
`

// catalogueSite recalls only a, of the videos a to d.
func catalogueSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", catalogueRules)
	s.load("hot", "item\na\n")
	s.load("blocked", "key,item\n7,b\n9,a\n")
	s.load("video", "key,name,banned\na,Twin,false\nb,Über,false\nc,twin,false\nd,Delta,true\n")
	return s
}

func TestWhyFindsATitleInTheCatalogue(t *testing.T) {
	s := catalogueSite(t)
	s.expect("bloom rebuild blockers", "")
	s.expectLines("query home uid=7 --why üBER", `"üBER" is the title of b.`+"\nb was not recalled, and would be removed by never at ", "since it is in blocked.\n")
	s.expectLines("query home uid=8 --why über", "The id b was never recalled: it is not in hot.\n")
	s.expectLines("query home --why TWIN", `Among the candidates, "TWIN" is the title of a.`+"\na is 1st on the page")
	s.expectLines("query home uid=9 --why TWIN", `2 items have the title "TWIN": a and c. This is about a.`+"\na was removed by never")
	s.expectLines("query home --why D", "d was not recalled, and would be removed by only (not video.banned)", "where video.banned is true.\n")
	s.expectLines("query home --why delta --json", `"why_item":"d"`)
	s.expectLines("query home --why e", `No item has the id or whole title "e": it is not in video, or in any list that was read.`+"\n")
}

func TestAQuestionChangesNoCacheAndCountsNoReadsAndWorksInADraft(t *testing.T) {
	s := catalogueSite(t)
	registry := prometheus.NewRegistry()
	e, err := engine.Open(engine.Options{Rules: []string{s.rules}, DataDir: s.data, Logger: slog.New(slog.DiscardHandler), Metrics: registry})
	s.must(err)
	defer func() { s.must(e.Close()) }()
	ask := func(q engine.Inquiry) *engine.Explanation {
		q.Scene = "home"
		x, err := e.Explain(t.Context(), q)
		s.must(err)
		return x
	}
	readsFor := func(why string) (reads float64) {
		before := sumOf(s, registry, "recod_source_reads_total")
		ask(engine.Inquiry{Why: why})
		return sumOf(s, registry, "recod_source_reads_total") - before
	}
	readsFor("") // which fills the cache
	usual := readsFor("")
	for _, why := range []string{"d", "Delta", "missing"} {
		if reads := readsFor(why); reads != usual || usual == 0 {
			t.Errorf("asking about %s counts %v reads, and the page alone %v", why, reads, usual)
		}
	}

	edited := strings.Replace(catalogueRules, "recall: [hot]", `recall: ['["d"]']`, 1)
	s.save("site.yaml", edited)
	s.must(e.Reload(t.Context()))
	for _, read := range ask(engine.Inquiry{}).Account.Reads {
		if read.Source == "video" && read.Keys[0].Tier != "embedded" {
			t.Errorf("a question left %+v in a cache", read.Keys[0])
		}
	}

	_, sourcesAndScenes, _ := strings.Cut(catalogueRules, "sources:")
	draft := "params: {uid: text}\ndefaults: {tiers: [embedded], never: ['[\"c\", \"d\"]']}\nsources:" + strings.Replace(sourcesAndScenes, ", bloom: blockers", "", 1)
	account := ask(engine.Inquiry{Why: "delta", Draft: []rules.File{{Path: filepath.Join(s.rules, "site.yaml"), Data: []byte(draft)}}}).Account
	if account.WhyItem != "d" || !strings.HasSuffix(account.Why, `since it is in ["c", "d"].`) {
		t.Errorf("the draft says of %q: %s", account.WhyItem, account.Why)
	}
}

// sumOf adds up all the series of a counter.
func sumOf(s *site, registry *prometheus.Registry, name string) (sum float64) {
	families, err := registry.Gather()
	s.must(err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == name {
				sum += m.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func TestWhyHasTheScoreOfAnItemOnceWhereverItRanks(t *testing.T) {
	s := rankerSite(t, "genre: text", "genre: text, title: text")
	s.load("video", "key,minutes,genre,title\n3,3,drama,Three\n4,4,新闻,Four\n")
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "")
	for title, id := range map[string]string{"three": "3", "four": "4"} {
		_, stdout, _ := s.run("", "query", "home", "uid=new", "--why", title)
		if !strings.Contains(stdout, "is the title of "+id) || strings.Count(stdout, "ranker gave it") != 1 {
			t.Errorf("about %s:\n%s", title, stdout)
		}
	}
}

func TestQueryNumbersALaterPageAsWhyDoes(t *testing.T) {
	t.Parallel()
	s := siteWith(t, `scenes: {home: {recall: ['["a", "b", "c", "d"]'], limit: 2, paging: true, timeout: 1m}}`)
	_, first, _ := s.run("", "query", "home")
	second := "query home " + regexp.MustCompile(`cursor=\S+`).FindString(first)
	s.expectLines(second, "\n3 c ", "\n4 d ")
	s.expectLines(second+" --explain --why d", "\n4 d ", "d is 4th in the feed")
}

func TestARefusedPageOfRowsIsExplainedWithoutTheItemsOfItsUpperRows(t *testing.T) {
	s := rankerSite(t, "sources:\n", `sources:
  takedown: {type: list, key: takedown}
  plays: {type: list, key: plays, half_life: 1h, optional: true}
`, "scenes:\n", `scenes:
  upper: {timeout: 1m, recall: [plays], fallback: [all], limit: 2}
  lower: {timeout: 1m, recall: [all], never: [takedown]}
  page: {timeout: 1m, rows: [{scene: upper}, {scene: home}, {scene: lower, on_error: fail}]}
`)
	s.load("plays", "item,score\n0,5\n")
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "")
	expect := func(isServed bool) {
		t.Helper()
		_, stdout, stderr := s.run("", "query", "page", "uid=new", "--explain")
		if strings.Contains(stderr, "the request was refused") == isServed || !strings.Contains(stdout, "upper/fallback") {
			t.Fatalf("got:\n%s%s", stdout, stderr)
		}
		for _, ofItems := range []string{"counts of", "came from the fallback", "largest contributions"} {
			if strings.Contains(stdout, ofItems) != isServed {
				t.Errorf("%q should be printed only with a page:\n%s", ofItems, stdout)
			}
		}
	}
	expect(false)
	s.load("takedown", "item\n0\n")
	expect(true)
}
