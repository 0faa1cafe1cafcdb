package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/plugins/plugintest"
)

const rowRules = `
params: {uid: text, genre: text, vid: text}
stores: {local: {size: 4MiB}}
sources:
  history: {type: list, key: "his_{params.uid}", build: history}
  taste: {type: list, key: "taste_{params.uid}"}
  hot: {type: list, key: hot}
  by_genre: {type: list, key: "in_{params.genre}"}
  video: {type: record, key: "v_{item.id}", fields: {title: text, vec: vector}}
scenes:
  resume: {recall: [history], fields: {resumed: true}}
  popular: {recall: [hot], never: [history], steps: [score: item.score * 2], fields: {title: video.title}, limit: 2}
  hot_in: {recall: [by_genre], limit: 2}
  home:
    timeout: 1m
    rows:
      - {scene: resume, title: Go on}
      - {scene: popular, on_error: degrade}
      - {scene: hot_in, each: taste, params: {genre: each.id}, title: "Hot in {each.id}"}
      - {scene: popular, when: params.genre == "more"}
`

// rowSite gives the user 7 the rows "b", "a c", "s" and "n".
func rowSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", rowRules)
	s.load("history", "key,item\n7,b\n")
	s.load("taste", "key,item\n7,sport\n7,news\n")
	s.load("hot", "item,score\na,4\nb,3\nc,2\nd,1\n")
	s.load("by_genre", "key,item\nsport,a\nsport,s\nnews,n\n")
	s.load("video", "key,title,vec\n"+`a,A,"[1,0]"
b,B,"[9,1]"
c,C,"[1,1]"
d,D,"[1,9]"
e,E,"[0,1]"
`)
	return s
}

// expectLines runs a command line, whose output must have the texts in order. A run of spaces counts as one.
func (s *site) expectLines(line string, want ...string) {
	s.t.Helper()
	_, stdout, stderr := s.run("", strings.Fields(line)...)
	rest := regexp.MustCompile(` +`).ReplaceAllString(stdout, " ")
	for _, text := range want {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			s.t.Errorf("recod %s lacks %q:\n%s%s", line, text, stdout, stderr)
			return
		}
	}
}

func TestAQueryPrintsTheRowsAndTheFieldsOfEach(t *testing.T) {
	rowSite(t).expectLines("query home uid=7", "source resumed title\n", "history true -\n", "hot - A\n",
		"row \"Go on\": b\nrow \"popular\": a c\nrow \"Hot in sport\": s\nrow \"Hot in news\": n\n")
}

func TestAnExplanationNamesTheRowOfEachStepAndListsASharedReadOnce(t *testing.T) {
	s := rowSite(t)
	s.expectLines("query home uid=7 genre=more --explain",
		"history his_7 embedded", "video (popular/recall) 2 keys embedded 2", "by_genre in_sport embedded", "by_genre in_news embedded",
		"resume/recall merge 1 1", "popular/recall never history 4 3", "hot_in(sport)/recall rows above 2 1", "dropped a",
		"popular#2/recall rows above 3 1")
	if _, stdout, _ := s.run("", "query", "home", "uid=7", "--explain"); strings.Count(stdout, "his_7") != 1 {
		t.Errorf("the history is not listed once:\n%s", stdout)
	}
}

func TestWhyNamesTheRowThatHasAnItemOrElseWhatEachRowDid(t *testing.T) {
	s := rowSite(t)
	s.expectLines("query home uid=7 --why c", "Row popular: c is 2nd in the row, recalled by hot")
	s.expectLines("query home uid=7 --why d",
		"Row resume: The id d was never recalled: it is not in history.\n",
		"Row popular: d is ranked 3rd of 3", "Row hot_in(sport): The id d was never recalled", "Row hot_in(news): ",
		`Row popular is left out, since its when (params.genre == "more")`)
	s.expectLines("query home uid=7 limit=1 --why a", "The page was full before the row popular.\n")
	s.expectLines("query home --why e", "Row hot_in is left out, since its each or its params give nothing.\n")

	s.save("site.yaml", strings.Replace(rowRules, "never: [history]", "never: [lost]", 1))
	s.save("lost.yaml", "sources: {lost: {type: list, key: lost}}")
	s.expectLines("query home uid=7 --why d", `Row popular: the row is left out, since lost: storage has no key "lost"`)
}

func TestRuleTestsCanExpectRowsOfScenes(t *testing.T) {
	s := rowSite(t)
	s.save("tests.yaml", `
tests:
  right:
    scene: home
    params: {uid: 7}
    data: &data {history: {7: [a]}, hot: [a, b], taste: {7: [x]}, by_genre: {x: [b, c]}}
    expect: {rows: {Go on: [a], popular: [b], Hot in x: [c]}, fields: {a: {resumed: true}}}
  wrong: {scene: home, params: {uid: 7}, data: *data, expect: {rows: {popular: [a, b]}}}
  left_out: {scene: home, params: {uid: 7}, data: *data, failing: [history], expect: {rows: {Hot in x: [b, c]}, degraded: [history]}}
  refused: {scene: home, params: {uid: 7, genre: more}, failing: [history], expect: {unavailable: true}}
`)
	s.expectLines("test", "FAIL wrong", "the rows should be [popular: a b]\n", "and they are [Go on: a, popular: b, Hot in x: c]\n", "3 passed, 1 failed")
}

func TestCheckShowsTheWavesOfAllTheRowsTogether(t *testing.T) {
	rowSite(t).expectLines("check", "scene home, timeout 1m\n wave 1 history (503 if it fails), hot, taste\n wave 2 video (per item), by_genre\n\n")
}

func TestCheckCountsTheWavesOfARowWithItsOwnParams(t *testing.T) {
	s := rowSite(t)
	s.save("genres.yaml", `
scenes:
  titled: {recall: [by_genre], fields: {title: video.title}}
  genres: {rows: [titled, {scene: titled, each: taste, params: {genre: each.id}}]}
`)
	s.expectLines("check", "scene genres, timeout 200ms\n wave 1 by_genre, taste\n wave 2 video (per item), by_genre\n wave 3 video (per item)\n")
}

func TestCheckPromisesNo503ForARowThatCanBeLeftOut(t *testing.T) {
	s := rowSite(t)
	s.save("lenient.yaml", "scenes: {lenient: {rows: [{scene: popular, on_error: degrade}]}}")
	s.expectLines("check", "scene lenient, timeout 200ms\n wave 1 history, hot\n")
}

func TestDiffSeesRowsThatGoOrAreRenamed(t *testing.T) {
	s := rowSite(t)
	for _, c := range []struct{ before, after, want string }{
		{"Go on", "Go on", "home: none of 2 pages changes"},
		{"Go on", "Resume", `1 of 2 pages change \(50.0%\): 1 only in order or rows`},
		{"on_error: degrade", "when: params.uid == nil", `pages with a row of popular +2 +1 +-1`},
	} {
		changed := &site{t: t, rules: t.TempDir()}
		changed.save("site.yaml", strings.Replace(rowRules, c.before, c.after, 1))
		if _, output := s.diff("home?uid=7\nhome\n", changed.rules); !regexp.MustCompile(c.want).MatchString(output) {
			t.Errorf("with %s, the output lacks %q:\n%s", c.after, c.want, output)
		}
	}
}

func TestBenchCountsTheSourcesAndStepsOfEveryRow(t *testing.T) {
	report, _ := rowSite(t).bench("home?uid=7\n", "--passes", "3")
	var counts []string
	for _, source := range report.Sources {
		counts = append(counts, fmt.Sprint(source.Name, " ", source.Keys))
	}
	for _, part := range report.Parts {
		if part.Flow != nil {
			counts = append(counts, fmt.Sprint(part.Name, " ", part.In, ">", part.Out))
		}
	}
	const want = "history 2, taste 1, hot 1, by_genre 2, video 2, merge 8>8, never 8>6, score 3>3, page 6>5"
	if got := strings.Join(counts, ", "); got != want {
		t.Errorf("the counts are %s, want %s", got, want)
	}
}

func TestEvalMeasuresAPageOfRowsAndEachRowAlone(t *testing.T) {
	s := rowSite(t)
	s.load("taste", "key,item\nbob,news\n")
	// Each user's last watch is held out. The row popular has ann's, and the row hot_in has bob's.
	log := logOf("ann p 01, ann q 02, ann a 03, bob p 01, bob q 02, bob n 03")
	report, _ := s.eval(log, "--scene", "home", "--split", "last")
	expectHits(t, report, "home 1, home/resume 0, home/popular 0.5, home/hot_in 0.5, home/popular#2 0, trending 0, most watched 0")
}

func TestEachRowSearchesNearItsOwnItem(t *testing.T) {
	s := rowSite(t)
	s.save("near.yaml", `
sources:
  near: {type: list, nearest: video.vec, to: "params.vid ?? first(history)", where: item.id != params.genre, take: 3}
scenes:
  alike: {recall: [near], never: [history, params.vid], limit: 1}
  nearby:
    timeout: 1m
    rows:
      - alike
      - {scene: alike, each: '["e", "d"]', params: {vid: each.id}}
      - {scene: alike, params: {genre: '"c"'}, title: not c}
      - alike
`)
	// The row "not c" is empty, as it finds only items that are shown above it. The last row must still find c.
	s.expectLines("query nearby uid=7", "row \"alike\": a\nrow \"e\": d\nrow \"d\": e\nrow \"alike\": c\nseed")
}

func TestAPluginRunsInEachRowThatHasIt(t *testing.T) {
	s := rowSite(t)
	s.save("second.wasm", string(plugintest.Guest{Reply: plugintest.Keeps(1)}.Bytes()))
	s.save("plugins.yaml", `
plugins: {second: {wasm: second.wasm}}
scenes:
  picked: {recall: [hot], steps: [plugin: second]}
  picks: {timeout: 1m, rows: [picked, picked]}
tests:
  skipped: {scene: picks, data: {hot: [a, b]}, failing: [second], expect: {rows: {picked: [a, b]}, degraded: [second]}}
`)
	s.expectLines("query picks", "row \"picked\": b\nrow \"picked\": c\nseed")
	s.expect("test", "1 passed")
}

func TestARowsModelLearnsFromTheJournalOfItsPage(t *testing.T) {
	s := rankerSite(t, "events:", "journal: {}\nevents:",
		"limit: 4}", "limit: 8}\n  picks: {recall: ['[\"0\", \"1\"]']}\n  browse: {timeout: 1m, rows: [picks, home]}")
	d := s.serve()
	for user := range 150 {
		_, _, text := d.fetch("GET", fmt.Sprintf("%s/v1/recommend/browse?uid=%d", d.public, user), "")
		var page engine.Page
		s.must(json.Unmarshal([]byte(text), &page))
		d.sendEvent("watch", fmt.Sprintf(`{"uid": "%d", "item": "6", "page_id": %q}`, user, page.ID))
	}
	d.stop()
	saved := filepath.Join(t.TempDir(), "examples.csv")
	s.expect("build --journal ranker --force --save-features "+saved, "150 served pages")
	_, examples := s.readSaved(saved)
	// The row has the items 2 to 9, so 6 is at position 4 of the row.
	at := slices.IndexFunc(examples, func(example []string) bool { return example[2] == "6" })
	if got := fmt.Sprint(len(examples), examples[at][2:]); got != "1200 [6 4 1 6 drama]" {
		t.Errorf("the count of examples and that of the item 6 are %s", got)
	}
	s.expectLines("query browse uid=new --why 6", "Row home: 6 is 1st in the row", "ranker gave it", "in home/recall")
	s.expect("eval --journal --scene browse", "logged pages")
}

func TestTheConsoleShowsAPageOfRows(t *testing.T) {
	d := rowSite(t).serve()
	b := openTab(t, d.admin+"/#home?uid=7")
	b.await("#page h3", "Go onresume|popularpopular|Hot in sporthot_in|Hot in newshot_in")
	b.await("#page .rank", "1|1|2|1|1")
	b.await("#page b", "b|A|C|s|n")
	b.await("#graph .scene text", "resume|popular|hot_in|home")
	b.await("#funnel h3", "resume/recall|popular/recall")
	b.typeIn("#why-id", "d\r")
	b.await("#because", "Row popular: d is ranked 3rd")
}
