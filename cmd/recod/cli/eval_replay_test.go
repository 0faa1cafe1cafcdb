package cli

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/train/eval"
)

const liveRules = `
params: {uid: text}
defaults: {tiers: [{store: local, ttl: 1h}, embedded]}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  rising: {type: list, key: rising, half_life: 1h}
  after: {type: list, each: "take(history, 1)", key: "after_{each.id}", half_life: forever}
  next: {type: list, each: "take(history, 1)", key: "next_{each.id}", build: next}
events:
  watch: [prepend: history, add: rising, {add: after, key: "take(history, 1)"}]
scenes:
  home: {recall: [rising, after, next], never: [history]}
`

func siteWith(t *testing.T, rules string) *site {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", rules)
	return s
}

// afterCut returns a log of "user item minute [event [page]]" rows, with commas between them. It first has enough watches of
// the item "old", a day earlier, for the cut to fall on the first of the given watches.
func afterCut(rows string) string {
	const start, day = 1_700_000_000, 86_400
	var later string
	watches := map[[2]string]bool{}
	for row := range strings.SplitSeq(rows, ",") {
		user, item, minute, event, page := "", "", 0, "watch", ""
		_, _ = fmt.Sscan(row, &user, &item, &minute, &event, &page) // the last two are optional
		later += fmt.Sprintf("%s,%s,%d,%s,%s\n", user, item, start+60*minute, event, page)
		if event == "watch" {
			watches[[2]string{user, item}] = true
		}
	}
	log := "user,item,time,event,page_id\n"
	for i := range 9 * len(watches) {
		log += fmt.Sprintf("early%d,old,%d,watch,\n", i, start-day+i)
	}
	return log + later
}

func rowOf(t *testing.T, rows []eval.Measurement, name string) eval.Measurement {
	t.Helper()
	for _, row := range rows {
		if row.Name == name {
			return row
		}
	}
	t.Fatalf("there is no row %q in %+v", name, rows)
	return eval.Measurement{}
}

func TestAVisitSeesTheEventsBeforeItAndNoOthers(t *testing.T) {
	// ann and bob begin together, so neither sees x. cy sees it. ann's first visit runs on to y, and her second finds z.
	r, notes := siteWith(t, liveRules).eval(afterCut("ann x 0, bob x 0, cy x 1, ann y 30, bob z 60, ann z 61, ann x 62"), "--top", "1")
	if r.Method != eval.ByTime || r.Size != (eval.Size{Users: 3, Pages: 5, Held: 6}) || r.Training != 54 || r.Cut.Unix() != 1_700_000_000 {
		t.Errorf("the report is %+v", r)
	}
	expectHits(t, r, "home 0.4, home/rising 0.4, home/after 0, home/next 0, trending 0, most watched 0")
	// The users' hits are 1 of 2, 0 of 2 and 1 of 1, which are .2, -.8 and .6 from what the mean predicts.
	expectNear(t, "the error", r.Rows[0].HitRate.Error, math.Sqrt((0.04+0.64+0.36)*3/2)/5)
	difference := r.OverBaselines[1]
	expectNear(t, "the interval over "+difference.Baseline, difference.HitRate.High, 0.4+4.3027*r.Rows[0].HitRate.Error)
	if strings.Contains(notes, "rewatches") || strings.Contains(notes, "real stores") || strings.Contains(notes, "kept current") {
		t.Errorf("the notes are %s", notes)
	}
}

// randomLog has users who watch items at random, a few at a time. Each item is also liked in the second that it is watched.
func randomLog(users, items, visits int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var log strings.Builder
	log.WriteString("user,item,time,event\n")
	for visit := range visits {
		user := random.IntN(users)
		for i := range 1 + random.IntN(3) {
			row := fmt.Sprintf("u%d,v%d,%d", user, random.IntN(items), 1_700_000_000+3600*visit+i)
			fmt.Fprintf(&log, "%s,like\n%[1]s,watch\n", row)
		}
	}
	return log.String()
}

func TestALogWithNothingToLearnScoresChance(t *testing.T) {
	const items = 200
	s := siteWith(t, strings.Replace(liveRules, "recall: [", "recall: [liked, ", 1))
	s.save("more.yaml", `
sources:
  liked: {type: list, key: "liked_{params.uid}"}
events:
  like: [prepend: liked, add: rising]`)
	log := randomLog(400, items, 2500)
	s.build(log) // so the real stores know the future
	before := filesIn(t, s.data)
	for _, split := range []string{"time", "last", "fifth"} {
		r, _ := s.eval(log, "--split", split)
		const chance = 10.0 / (items - 12) // a user has seen about 12
		for _, row := range r.Rows {
			if row.Recall.Value > 1.6*chance || row.Entry == "" && row.Recall.Value < chance/2 {
				t.Errorf("with --split %s, the recall of %s is %.3f, and chance is %.3f", split, row.Name, row.Recall.Value, chance)
			}
		}
	}
	if !reflect.DeepEqual(before, filesIn(t, s.data)) {
		t.Error("the data directory has changed")
	}
}

// filesIn returns the contents of each file under a directory.
func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestValidationIgnoresWhatIsHeldOut(t *testing.T) {
	s := siteWith(t, liveRules)
	rows := strings.SplitAfter(randomLog(50, 40, 300), "\n")
	whole, _ := s.eval(strings.Join(rows, ""))
	validation, _ := s.eval(strings.Join(rows, ""), "--validate")
	earlier, _ := s.eval(strings.Join(rows, ""), "--until", fmt.Sprint(whole.Cut.Unix()-1))
	earlier.Split = "validation"
	if !reflect.DeepEqual(validation, earlier) || !validation.Cut.Before(whole.Cut) {
		t.Errorf("--validate gives\n%+v\nand the log up to the cut gives\n%+v", validation, earlier)
	}
	sample, _ := s.eval(strings.Join(rows, ""), "--sample", "3")
	if sample.Users != 3 || sample.Pages < 3 || sample.Pages >= whole.Pages {
		t.Errorf("the sample is %+v", sample.Size)
	}
}

func TestTheTrendingBaselineIsALiveCounter(t *testing.T) {
	// Each item is the rage for six hours, so the shortest half-life is the best.
	log := "user,item,time\n"
	for i := range 1200 {
		log += fmt.Sprintf("u%d,v%d,%d\n", i, i/36, 1_700_000_000+600*i)
	}
	r, _ := siteWith(t, strings.Replace(liveRules, "home:", "trending:", 1)).eval(log, "--top", "1")
	baseline := rowOf(t, r.Rows, "trending baseline")
	if baseline.HalfLife != "1h" || baseline.NDCG.Value < 0.8 || rowOf(t, r.Rows, "most watched").NDCG.Value != 0 {
		t.Errorf("the rows are %+v", r.Rows)
	}
	expectNear(t, "the NDCG of the counter", rowOf(t, r.Rows, "trending/rising").NDCG.Value, baseline.NDCG.Value)
}

func TestKeysExpireByTheLogsClock(t *testing.T) {
	s := siteWith(t, `
params: {uid: text}
defaults: {tiers: [{store: local, ttl: 1h}, embedded]}
sources:
  saved: {type: list, key: "s_{params.uid}", expires: 2h}
  unused: {type: list, key: unused, half_life: 1d}
events: {save: {prepend: saved}, share: {add: unused}}
scenes: {home: {recall: [saved], fallback: [unused]}}`)
	r, notes := s.eval(afterCut("ann w 0, ann x 1 save, ann y 1 save, ann x 60, ann y 180"))
	expectHits(t, r, "home 0.333, home/saved 0.333, trending 0, most watched 0")
	if !strings.Contains(notes, "none of the events that write them: unused") {
		t.Errorf("the notes are %s", notes)
	}
}

func TestAHistoryWithNoEventIsKeptCurrent(t *testing.T) {
	s := siteWith(t, `
params: {login: text, vid: {type: text, required: true}}
sources:
  account: {type: text, key: "a_{params.login}"}
  history: {type: list, key: "h_{account}", build: history}
  similar: {type: list, key: "s_{params.vid}", build: cosine}
scenes:
  again: {recall: [history, similar]}`)
	r, notes := s.eval(afterCut("ann x 0, ann y 60, ann z 120"))
	if r.Rows[0].Rewatches != 3 || r.Rows[0].Short != 3 || !strings.Contains(notes, "prepends to history, so it is kept current") ||
		!strings.Contains(notes, "again recommends rewatches: 3 of the items on its 3 pages") {
		t.Errorf("the rows are %+v, and the notes %s", r.Rows, notes)
	}
}

func TestAHistoryLosesWhatEventsRemovedBeforeTheCut(t *testing.T) {
	s := siteWith(t, `
params: {uid: text}
sources: {history: {type: list, key: "h_{params.uid}", build: history}}
events: {watch: {prepend: history}, forget: {remove: history}}
scenes: {again: {recall: [history]}}`)
	r, _ := s.eval(afterCut("early0 old -5 forget, early0 x 0, early1 x 0"))
	if r.Rows[0].Rewatches != 1 {
		t.Errorf("the histories had %d items, and only early1's should have one", r.Rows[0].Rewatches)
	}
}

func TestHoldingOutTheLastWatch(t *testing.T) {
	r, _ := siteWith(t, liveRules).eval(tastes(5)+"once,a0,2024-01-01\n", "--split", "last", "--top", "1")
	if r.Size != (eval.Size{Users: 40, Pages: 40, Held: 40}) || r.Training != 161 || rowOf(t, r.Rows, "home/after").HitRate.Value != 1 {
		t.Errorf("the report is %+v", r)
	}
}

func TestOrderingLoggedPages(t *testing.T) {
	s := siteWith(t, `
params: {uid: text}
sources:
  favourites: {type: list, key: favourites}
  spares: {type: list, key: spares}
  stats: {type: record, key: "s_{item.id}", fields: {watches: {type: number, half_life: forever}}}
events: {watch: {add: stats.watches}}
scenes:
  recalled: {recall: [favourites], fallback: [spares]}
  scored: {recall: [favourites], steps: [score: stats.watches, filter: item.id != "a"]}`)
	s.load("favourites", "item\nelsewhere\nb\n")
	s.load("spares", "item\nd\nc\n")
	// bob's page has no id. cy watches nothing on hers, and dan's watch comes too late to be from his.
	r, _ := s.eval(afterCut("eve c 0, "+
		"ann a 1 shown p1, ann b 1 shown p1, ann c 1 shown p1, ann d 1 shown p1, ann c 2 watch p1, "+
		"bob c 3 shown, bob a 3 shown, bob d 3 shown, bob d 4, cy a 5 shown p2, cy b 6 watch p2, dan a 7 shown, dan a 99"), "--shown", "shown")
	if r.Shown.Size != (eval.Size{Users: 2, Pages: 2, Held: 2}) {
		t.Fatalf("the report is %+v", r.Shown)
	}
	at := func(first, second float64) float64 { return (1/math.Log2(first+1) + 1/math.Log2(second+1)) / 2 }
	expectNear(t, "the NDCG of recalled", rowOf(t, r.Shown.Rows, "recalled").NDCG.Value, at(3, 1))
	expectNear(t, "the NDCG of scored", rowOf(t, r.Shown.Rows, "scored").NDCG.Value, at(1, 2))
	expectNear(t, "the NDCG as shown", rowOf(t, r.Shown.Rows, "as shown").NDCG.Value, at(3, 3))
	if short := rowOf(t, r.Shown.Rows, "scored").Short; short != 2 {
		t.Errorf("%d pages are short", short)
	}
}

func TestTheOrderOfALoggedPageIsHidden(t *testing.T) {
	var rows []string
	for page := range 200 {
		for item := range 4 {
			rows = append(rows, fmt.Sprintf("u%d v%d-%d %d shown", page, page, item, page+1))
		}
		rows = append(rows, fmt.Sprintf("u%d v%d-0 %d", page, page, page+1))
	}
	r, _ := siteWith(t, liveRules).eval(afterCut(strings.Join(rows, ",")), "--shown", "shown", "--top", "1")
	for _, row := range r.Shown.Rows {
		if want := 0.25; row.Name == "as shown" && row.HitRate.Value != 1 || row.Name != "as shown" && math.Abs(row.HitRate.Value-want) > 0.1 {
			t.Errorf("the hit rate of %s is %v", row.Name, row.HitRate.Value)
		}
	}
}

func TestEvalOfTheJournal(t *testing.T) {
	s := siteWith(t, `
params: {uid: text, first: text}
journal: {}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  rising: {type: list, key: rising, half_life: 1h}
events: {watch: [prepend: history, add: rising]}
scenes: {home: {recall: [rising], steps: [score: 'item.id == params.first ? 1 : 0']}}`)
	s.expectFailure("eval --journal", 1, "has no journal")
	var lines string
	start := time.Now().Add(-time.Hour).UTC()
	logLine := func(members string, values ...any) {
		start = start.Add(time.Second)
		lines += fmt.Sprintf(`{"v":1,"logged":%q,"time":%[1]q,`, start.Format(time.RFC3339)) + fmt.Sprintf(members, values...) + "}\n"
	}
	for user := range 30 {
		logLine(`"scene":"home","page_id":"p%d","params":{"uid":"u%[1]d","first":"v%[1]d"},"items":["a","b","v%[1]d"]`, user)
		logLine(`"event":"watch","page_id":"p%d","params":{"uid":"u%[1]d"},"items":["v%[1]d"]`, user)
	}
	s.must(os.Mkdir(filepath.Join(s.data, "journal"), 0o700))
	s.must(os.WriteFile(filepath.Join(s.data, "journal", start.Format("20060102T150405.000Z")+"-abcdefghijkl.jsonl"), []byte(lines), 0o600))
	before := filesIn(t, s.data)

	var r evalReport
	_, stdout, stderr := s.run("", "eval", "--journal", "--json")
	if err := json.Unmarshal([]byte(stdout), &r); err != nil {
		t.Fatal(stderr)
	}
	// The first visit's page came a second before the cut.
	if r.Pages != 3 || r.Shown.Pages != 2 || rowOf(t, r.Shown.Rows, "home").NDCG.Value != 1 || rowOf(t, r.Shown.Rows, "as shown").NDCG.Value != 0.5 {
		t.Errorf("the report is %s", stdout)
	}
	s.expect("eval --journal", "The order of the items on 2 logged pages")
	if !reflect.DeepEqual(before, filesIn(t, s.data)) {
		t.Error("the data directory has changed")
	}
}
