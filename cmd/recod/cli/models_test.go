package cli

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

const rankerRules = `
params: {uid: text}
stores: {local: {size: 4MiB}}
sources:
  history: {type: list, key: "his_{params.uid}", build: history}
  all: {type: list, key: all}
  video: {type: record, key: "v_{item.id}", fields: {minutes: number, genre: text}}
events: {watch: {prepend: history}, like: {prepend: history}}
models:
  ranker:
    build: {method: lambdamart, trees: 20, min_leaf: 5, lambda: 1, feature_share: 1, examples: 30000}
    features: {minutes: video.minutes, genre: video.genre}
scenes:
  home: {timeout: 1m, recall: [all], never: [history], steps: [model: ranker], limit: 4}
`

// rankerSite has the videos 0 to 19, in that order. Video n lasts n minutes, and every fifth is news. edits are pairs of an old and a
// new text in the rules.
func rankerSite(t *testing.T, edits ...string) *site {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.editRanker(edits...)
	all, videos := "item\n", "key,minutes,genre\n"
	for n := range 20 {
		all += fmt.Sprintln(n)
		videos += fmt.Sprintf("%d,%d,%s\n", n, n, map[bool]string{true: "新闻", false: "drama"}[n%5 == 4])
	}
	s.load("all", all)
	s.load("video", videos)
	return s
}

func (s *site) editRanker(edits ...string) {
	s.save("site.yaml", strings.NewReplacer(edits...).Replace(rankerRules))
}

// strangers returns a log in which each of some users watches one of the items, an hour after the last.
func strangers(count int, items ...int) string {
	var log strings.Builder
	log.WriteString("user,item,time\n")
	for user := range count {
		fmt.Fprintf(&log, "u%d,%d,%d\n", user, items[user%len(items)], 1_700_000_000+3600*user)
	}
	return log.String()
}

var pageRow = regexp.MustCompile(`(?m)^\d+ +(\S+)`)

// expectTop checks the ids of a new user's page, in any order.
func (s *site) expectTop(want string) {
	s.t.Helper()
	_, stdout, stderr := s.run("", "query", "home", "uid=new")
	var ids []string
	for _, row := range pageRow.FindAllStringSubmatch(stdout, -1) {
		ids = append(ids, row[1])
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	if strings.Contains(stdout, "degraded") {
		ids = append(ids, "degraded")
	}
	if got := strings.Join(ids, " "); got != want {
		s.t.Errorf("the page is %q, want %q:\n%s%s", got, want, stdout, stderr)
	}
}

func TestABuiltModelRanksExplainsAndIsSaved(t *testing.T) {
	s := rankerSite(t)
	s.expectTop("0 1 2 3 degraded")
	s.expectFailure("get ranker", 1, "has not been built yet")
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "home has an NDCG@10 of 0.6")
	s.expectTop("4 9 14 19")
	s.expect("query home uid=new --why 3", "ranker gave it")
	s.expect("query home uid=new --explain", "genre=新闻 +")
	saved := filepath.Join(s.rules, "ranker.txt")
	s.expect("get ranker --save "+saved, "feature  importance")

	s.expectFailure("get ranker --save "+filepath.Join(s.rules, "site.yaml"), 2, "which is not a model")
	first, err := os.ReadFile(saved)
	s.must(err)
	s.expectOn(strangers(600, 4, 9, 14, 19), "build - ranker", 0, "built ranker by lambdamart")
	s.expect("get ranker --save "+saved, "saved it")
	if again, _ := os.ReadFile(saved); string(again) != string(first) {
		t.Error("two builds of one log gave different models")
	}
	s.editRanker("build: {method: l", "file: ranker.txt #")
	s.expectTop("4 9 14 19")
	s.expectFailure("build - ranker", 1, "comes from a file")
}

func TestAModelThatMakesTheSceneWorseIsNotPublished(t *testing.T) {
	s := rankerSite(t)
	// Tastes change just where the validation pages begin.
	changed := strangers(560, 10, 11, 12, 13)
	for user := 560; user < 600; user++ {
		changed += fmt.Sprintf("u%d,0,%d\n", user, 1_700_000_000+3600*user)
	}
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "built ranker")
	s.expectOn(changed, "build -", 0, "ranker is not published: the scene does worse with it")
	s.expectOn(strangers(40, 10), "build - --force", 0, "too little to learn from")
	s.expectOn(strangers(40, 10), "build - ranker", 1, "too little to learn from")
	s.expectOn(strangers(200, 10, 11, 12, 13), "build - ranker", 0, "less than half")
	s.expectTop("4 9 14 19")

	// The scene is judged as a whole, with the steps after the model.
	s.editRanker("steps: [model: ranker]", "steps: [model: {name: ranker, into: x}, score: -item.x]")
	s.expectOn(strangers(600, 0, 1, 2, 3), "build - ranker", 0, "the scene does worse with it")

	// Without the model, this filter empties the page. That must not make any model look good.
	s.editRanker("steps: [model: ranker]", "steps: [model: {name: ranker, into: x}, filter: item.x != 0]")
	s.expectOn(changed, "build - ranker", 0, "the scene does worse with it: on 75 later pages of home, the model's order")
}

func TestAFewPagesOfAnotherKindDoNotReplaceAModel(t *testing.T) {
	s := rankerSite(t, "examples: 30000", "examples: 300000")
	// Each page shows two videos, and its user watches the longer one.
	impressions := func(pages int) string {
		var log strings.Builder
		log.WriteString("user,item,time,event,page_id\n")
		for page := range pages {
			at := 1_700_000_000 + 60*page
			fmt.Fprintf(&log, "u%d,%d,%d,shown,p%[1]d\n", page, page%2*10, at)
			fmt.Fprintf(&log, "u%d,%d,%d,shown,p%[1]d\n", page, 10-page%2*10, at)
			fmt.Fprintf(&log, "u%d,10,%d,watch,p%[1]d\n", page, at+1)
		}
		return log.String()
	}
	s.expectOn(strangers(6000, 4, 9, 14, 19), "build -", 0, "built ranker")
	s.expectOn(impressions(200), "build - ranker --shown shown", 0, "logged pages, which is less than half of the 3,000 visits")
	s.expectTop("4 9 14 19")
	s.expectOn(impressions(2200), "build - ranker --shown shown", 0, "built ranker")
}

func TestAModelInASmallArmLearnsFromAllUsers(t *testing.T) {
	s := rankerSite(t, "models:", "experiments: {test: {by: params.uid, arms: {control: 99, learnt: 1}}}\nmodels:",
		"steps: [model: ranker]", `steps: [{model: ranker, when: 'experiments.test == "learnt"'}]`)
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "of 300 visits")
}

func TestABuildNotesLabelsAndFeaturesThatTheLogLacks(t *testing.T) {
	s := rankerSite(t, "{uid: text}", "{uid: text, device: text}", "genre: video.genre}", "genre: video.genre, device: params.device}",
		"trees: 20", "trees: 20, labels: {watch: 1, lkie: 2}")
	_, _, notes := s.run(strangers(600, 4), "build", "-")
	for _, want := range []string{"ranker has the label lkie, and the log has no such event", "ranker cannot use device,"} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
}

// Each user clicks a random video, watches it, and likes it. The earlier events must not give the later ones away.
func TestTheEventsThatLeadUpToALabelDoNotGiveItAway(t *testing.T) {
	s := rankerSite(t,
		"  all: {", "  clicked: {type: list, key: \"clicked_{params.uid}\"}\n  all: {",
		"events: {", "events: {click: {prepend: clicked}, ", "never: [history], ", "", "trees: 20", "trees: 20, labels: {like: 1}",
		"{minutes: video.minutes, genre: video.genre}", "{watched: item.id in history, clicked: item.id in clicked}")
	rng := rand.New(rand.NewPCG(1, 2))
	log := "user,item,time,event\n"
	for user := range 600 {
		item := rng.IntN(20)
		for step, event := range []string{"click", "watch", "like"} {
			log += fmt.Sprintf("u%d,%d,%d,%s\n", user, item, 1_700_000_000+3600*user+60*step, event)
		}
	}
	saved := filepath.Join(s.rules, "examples.csv")
	s.expectOn(log, "build - ranker --save-features "+saved, 0, "saved")
	text, err := os.ReadFile(saved)
	s.must(err)
	if labelled, blind := strings.Count(string(text), ",,1,"), strings.Count(string(text), ",,1,0,0\n"); labelled < 250 || blind != labelled {
		t.Errorf("of %d labelled examples, only %d are blind to their label", labelled, blind)
	}
}

func TestAChangedFeatureNeverReachesTheOldModel(t *testing.T) {
	s := rankerSite(t)
	log := strangers(600, 10, 11, 12, 13)
	s.expectOn(log, "build -", 0, "built ranker")
	const features = "{minutes: video.minutes, genre: video.genre}"
	s.editRanker(features, "{more: len(history), genre: ' video . genre', minutes: video.minutes}")
	s.expectTop("10 11 12 13")
	for _, edit := range [][]string{
		{features, "{genre: video.genre}"},
		{"{minutes: number,", "{minutes: {type: number, default: 5},"},
		{"minutes: video.minutes", "minutes: 20 - video.minutes"},
	} {
		s.editRanker(edit...)
		s.expectTop("0 1 2 3 degraded")
		s.expectFailure("get ranker", 1, "feature minutes")
	}
	s.editRanker("method: lambdamart", "method: logistic")
	s.expectTop("0 1 2 3 degraded")
	// Nodes that still have the old rules keep their model while the new rules are rolled out.
	s.expectOn(strangers(600, 15, 16, 17, 18), "build -", 0, "built ranker")
	s.expectTop("15 16 17 18")
	s.editRanker()
	s.expectTop("10 11 12 13")
}

func TestAReloadThatChangesTheMethodDropsTheOldModel(t *testing.T) {
	s := rankerSite(t)
	s.expectOn(strangers(600, 17), "build -", 0, "built ranker")
	d := s.serve()
	d.eventually("the model", func() bool { return strings.HasPrefix(d.page("home"), "17 ") })
	s.editRanker("method: lambdamart", "method: logistic")
	d.awaitPage("0 1 2 3")
	d.expectInPage("home", `"degraded":["ranker"]`)
}

func TestADaemonPicksUpAModelFromRedis(t *testing.T) {
	redis := testservers.For(t, testservers.Redis)
	s := rankerSite(t, "{size: 4MiB}}", fmt.Sprintf("{size: 4MiB}, shared: {type: redis, servers: %q, timeout: 1m}}\ndefaults: {tiers: [shared]}", redis.Address))
	d := s.serve()
	d.expectInPage("home", `"degraded":["ranker"]`)
	s.expectOn(strangers(600, 17), "build -", 0, "built ranker")
	d.eventually("the model", func() bool { return strings.HasPrefix(d.page("home"), "17 ") })
	redis.Kill()
	d.awaitOutput("a call to a store failed")
	if _, _, metrics := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(metrics, `recod_model_built_timestamp_seconds{model="ranker"} 1.`) {
		t.Error("the daemon dropped its model when the store went down")
	}
}

// Every watch is random, so a model can beat chance only if a feature gives a label away.
func TestAModelOfALogWithNothingToLearnScoresChance(t *testing.T) {
	s := rankerSite(t,
		"  all: {", `  now: {type: list, key: now, half_life: 1m}
  count: {type: list, key: count, half_life: forever}
  next: {type: list, key: "next_{first(history)}", build: {method: next, window: forever}}
  mine: {type: list, key: "mine_{params.uid}", build: personal_cosine}
  after: {type: list, key: "after_{first(history)}", half_life: 1d}
  all: {`,
		"watch: {prepend: history}", `watch: [prepend: history, add: now, add: count, {add: after, key: "take(history, 1)"}]`,
		"{minutes: video.minutes, genre: video.genre}", `
      now: score(now, item.id)
      count: relative(count, item.id)
      next: score(next, item.id)
      mine: score(mine, item.id)
      after: score(after, item.id)
      seen: item.id in history`,
		"never: [history], ", "", "examples: 30000", "examples: 100000")
	rng := rand.New(rand.NewPCG(1, 2))
	var log strings.Builder
	log.WriteString("user,item,time\n")
	for n := range 4000 { // Each user watches three items, so having watched one says little.
		fmt.Fprintf(&log, "u%d,%d,%d\n", n/3, rng.IntN(20), 1_700_000_000+3600*n)
	}
	chance := 0.0
	for rank := range 10 {
		chance += 1 / math.Log2(float64(rank+2)) / 20
	}
	for _, split := range []string{"time", "last"} {
		report, notes := s.eval(log.String(), "--split", split)
		validated := regexp.MustCompile(`NDCG@10 of (\S+) with the model`).FindStringSubmatch(notes)
		if validated == nil {
			t.Fatalf("no model was trained:\n%s", notes)
		}
		onValidation, _ := strconv.ParseFloat(validated[1], 64)
		if onHeldOut := rowOf(t, report.Rows, "home").NDCG.Value; math.Abs(onValidation-chance) > 0.06 || math.Abs(onHeldOut-chance) > 0.06 {
			t.Errorf("split by %s, the model scores %v and %v, where chance is %v", split, onValidation, onHeldOut, chance)
		}
	}
}

func TestEvalTrainsTheModelBeforeTheCut(t *testing.T) {
	s := rankerSite(t)
	report, _ := s.eval(strangers(600, 17))
	expectNear(t, "the NDCG of home", rowOf(t, report.Rows, "home").NDCG.Value, 1)
	s.expectFailure("get ranker", 1, "has not been built yet")
}

// The site favours short videos, users prefer long ones, and they look at position n with a chance of 1/n.
func TestLoggedPagesAreCorrectedForPosition(t *testing.T) {
	s := rankerSite(t, "examples: 30000", "examples: 300000", "min_leaf: 5", "min_leaf: 100", "limit: 4", "limit: 10",
		"genre: video.genre}", "genre: video.genre, rank: item.rank}")
	rng := rand.New(rand.NewPCG(3, 4))
	var log strings.Builder
	log.WriteString("user,item,time,event,page_id\n")
	watches := map[bool]int{}
	for page := range 8000 {
		items := rng.Perm(20)[:6]
		order := map[int]float64{}
		for _, item := range items {
			order[item] = float64(item/10) + 0.6*rng.NormFloat64()
		}
		slices.SortFunc(items, func(a, b int) int { return cmp.Compare(order[a], order[b]) })
		for position, item := range items {
			fmt.Fprintf(&log, "u%d,%d,%d,shown,p%[1]d\n", page, item, 1_700_000_000+60*page)
			if rng.Float64() < (0.4+0.25*float64(item/10))/float64(position+1) {
				watches[item >= 10]++
				fmt.Fprintf(&log, "u%d,%d,%d,watch,p%[1]d\n", page, item, 1_700_000_001+60*page)
			}
		}
	}
	if watches[true] >= watches[false] {
		t.Fatalf("long videos were watched more even so: %v", watches)
	}
	s.expectOn(log.String(), "build - --shown shown", 0, "logged pages")
	s.expectTop("10 11 12 13 14 15 16 17 18 19")
	_, stdout, _ := s.run("", "get", "ranker")
	if !regexp.MustCompile(`rank +0.0%`).MatchString(stdout) {
		t.Errorf("the model uses ranks that count only the shown items:\n%s", stdout)
	}
	_, rest, _ := strings.Cut(stdout, "looked at: ")
	for position, word := range strings.Fields(rest)[:6] {
		if got, _ := strconv.ParseFloat(word, 64); math.Abs(got*float64(position+1)-1) > 0.2 {
			t.Errorf("position %d has the propensity %v", position+1, got)
		}
	}
	s.expectOn(log.String(), "build - --shown shwon", 1, `no "shwon" event`)
}

func (s *site) readSaved(path string) (header []string, rows [][]string) {
	file, err := os.Open(path)
	s.must(err)
	defer file.Close()
	all, err := csv.NewReader(file).ReadAll()
	s.must(err)
	return all[0], all[1:]
}

func TestTheJournalGivesTheFeaturesAsTheyWereServed(t *testing.T) {
	s := rankerSite(t, "limit: 4", "limit: 8}\n  other: {recall: [all]", "events:", "journal: {}\nevents:")
	d := s.serve()
	for user := range 150 {
		_, _, page := d.fetch("GET", fmt.Sprintf("%s/v1/recommend/home?uid=%d", d.public, user), "")
		id := regexp.MustCompile(`"id":"(\w+)"}\s*$`).FindStringSubmatch(page)[1]
		d.page(fmt.Sprintf("other?uid=%d", user))
		d.sendEvent("watch", fmt.Sprintf(`{"uid": "%d", "item": "6", "page_id": %q}`, user, id))
	}
	d.stop()
	s.load("video", "key,minutes,genre\n6,66,\n")
	saved := filepath.Join(t.TempDir(), "examples.csv")
	expectExample := func(from, want string) {
		t.Helper()
		s.expect("build --journal ranker --force --save-features "+saved, from)
		header, rows := s.readSaved(saved)
		at := slices.IndexFunc(rows, func(row []string) bool { return row[2] == "6" })
		if got := fmt.Sprint(header, rows[at][2:]); got != "[page time item position label minutes genre] "+want {
			t.Errorf("from %s, the example is %s", from, got)
		}
	}
	expectExample("150 served pages", "[6 6 1 6 drama]")
	s.expect("eval --journal --scene home", "logged pages")

	// The journal lacks a changed feature, so the pages are replayed.
	s.editRanker("limit: 4", "limit: 8", "minutes: video.minutes", "minutes: video.minutes / 2")
	expectExample("logged pages", "[6 6 1 33 ]")
}

func TestLabelsGradeEventsAndExamplesAreSavedAsParquet(t *testing.T) {
	s := rankerSite(t, "method: lambdamart,", "method: lambdamart, labels: {watch: 1, like: 3},", "limit: 4", "limit: 1")
	var log strings.Builder
	log.WriteString("user,item,time,event\n")
	for user := range 400 {
		at := 1_700_000_000 + 3600*user
		fmt.Fprintf(&log, "u%d,5,%d,watch\nu%[1]d,12,%[2]d,watch\nu%[1]d,12,%d,like\n", user, at, at+600)
	}
	saved := filepath.Join(t.TempDir(), "examples.parquet")
	s.expectOn(log.String(), "build - --save-features "+saved, 0, "saved ")
	s.expectTop("12")
	type example struct {
		Item     string  `parquet:"item,optional"`
		Position *int32  `parquet:"position,optional"`
		Label    int32   `parquet:"label,optional"`
		Minutes  float32 `parquet:"minutes,optional"`
		Genre    string  `parquet:"genre,optional"`
	}
	rows, err := parquet.ReadFile[example](saved)
	s.must(err)
	last := rows[len(rows)-20:]
	if got, want := []example{last[4], last[5], last[12]}, []example{{"4", nil, 0, 4, "新闻"}, {"5", nil, 1, 5, "drama"}, {"12", nil, 3, 12, "drama"}}; !slices.Equal(got, want) {
		t.Errorf("the examples are %v, want %v", got, want)
	}

	s.expectFailure("build - --save-features examples.txt", 2, "must end in .parquet or .csv")
	s.load("video", "key,minutes,genre\n1,1,=1+1\n")
	s.expectOn(log.String(), "build - --save-features "+saved+".csv", 1, "would run as a formula")
}

func TestALogisticModelPredictsAChanceThatALaterModelUses(t *testing.T) {
	s := rankerSite(t, "models:", `models:
  chance: {build: {method: logistic, trees: 30, learning_rate: 0.5, min_leaf: 5, examples: 30000}, features: {news: 'video.genre != "drama"'}}`,
		"{minutes: video.minutes, genre: video.genre}", "{chance: item.chance}",
		"steps: [model: ranker]", `steps: [model: {name: chance, into: chance}, model: ranker], fields: {percent: "round(item.chance * 100)"}`)
	s.expectOn(strangers(1500, 4, 9, 14, 19), "build -", 0, "built ranker")
	s.expectTop("4 9 14 19")
	s.expect("query home uid=new", " 25\n")
	s.expectFailure("build - --save-features x.csv", 1, "the examples of one model")
}

func TestAModelIsTrainedThroughItsScenesPlugins(t *testing.T) {
	scorer := plugintest.WASM(t, "examples/plugins/duplicates")
	s := rankerSite(t, "scenes:", fmt.Sprintf("plugins: {same: {wasm: %q, timeout: 1m}}\nscenes:", scorer),
		"steps: [", "steps: [{plugin: {name: same, inputs: {title: 'item.id + item.id + item.id'}}}, ")
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "built ranker")
	s.expect("get ranker", "validated")
}
