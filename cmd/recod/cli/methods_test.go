package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// newYear is 1 January 2024, as a Unix time.
const newYear = 1_704_067_200

// rowsOf returns n rows of a log, with no header.
func rowsOf(n int, row func(i int) (user, item string, at int64)) string {
	var rows strings.Builder
	for i := range n {
		user, item, at := row(i)
		fmt.Fprintf(&rows, "%s,%s,%d\n", user, item, at)
	}
	return rows.String()
}

const logHeader = "user,item,time\n"

func TestAHistoryIsWholeByDefault(t *testing.T) {
	s := emptySite(t, keyed("history", "history"))
	s.save("more.yaml", `scenes: {unseen: {recall: [{from: '["v0", "v11999", "new"]'}], never: [history], timeout: 1m}}`)
	s.build(logHeader + rowsOf(12_000, func(i int) (string, string, int64) { return "ann", fmt.Sprint("v", i), newYear + int64(i) }))
	s.expectList("unseen", "ann", "new")
}

func TestNextScoresChanceOnRandomWatchesWithOnlyDates(t *testing.T) {
	const users, items, watches = 1500, 200, 10
	rng := rand.New(rand.NewPCG(1, 2))
	var picks []int
	log := logHeader + rowsOf(users*watches, func(i int) (string, string, int64) {
		if i%watches == 0 {
			picks = rng.Perm(items)
		}
		return fmt.Sprint(i / watches), fmt.Sprintf("v%03d", picks[i%watches]), newYear + 86400*rng.Int64N(2)
	})
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
params: {uid: text, vid: text}
sources:
  history: {type: list, key: "h_{params.uid}", build: history}
  after: {type: list, key: "n_{params.vid}", build: next}
  live: {type: list, each: "take(history, 1)", key: "n_{each.id}"}
scenes:
  home: {recall: [after, live], never: [history]}`)
	r, _ := s.eval(log)
	const chance = 10.0 / (items - watches*4/5)
	for _, row := range r.Rows {
		if math.Abs(row.Recall.Value-chance) > 3*row.Recall.Error {
			t.Errorf("%s has a recall of %.4f, and chance is %.4f", row.Name, row.Recall.Value, chance)
		}
	}
}

func TestTheFurthestEpisodeOfOneTimeCounts(t *testing.T) {
	s := emptySite(t, keyed("next", "{method: next_episode, series: video.series, episode: video.episode}"))
	s.load("video", "key,series,episode\npilot,S,1\nsecond,S,2\nmiddle,S,3\nfinale,S,4\n")
	s.build(logHeader + rowsOf(20, func(i int) (string, string, int64) {
		return fmt.Sprint(i / 2), []string{"pilot", "middle"}[i%2], newYear
	}))
	for user := range 10 {
		s.expectList("next", fmt.Sprint(user), "finale")
	}
}

func TestACrawlerMakesNoList(t *testing.T) {
	forItems := []string{"cosine", "ease", "next"}
	forUsers := []string{"personal_cosine", "personal_ease", "personal_als"}
	sources := []string{keyed("history", "history"), "hot: {type: list, key: hot, build: {method: hot, half_life: 1h}}"}
	for _, method := range slices.Concat(forItems, forUsers) {
		sources = append(sources, keyed(method, method))
	}
	s := emptySite(t, sources...)
	s.save("more.yaml", `scenes: {unseen: {recall: [{from: '["v0", "v1999", "new"]'}], never: [history], timeout: 1m}}`)
	people := logOf("ann v0 01, ann v1 01, bob v0 01, bob v1 01, cy v0 01")
	crawl := rowsOf(2000, func(i int) (string, string, int64) { return "spider", fmt.Sprint("v", i), newYear + 60*int64(i) })
	if notes := s.build(people + crawl); !strings.Contains(notes, `"spider" (2 of 2000)`) {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("unseen", "spider", "new")
	s.expectList("hot", "", "v0 v1")
	for _, method := range forItems {
		s.expectList(method, "v0", "v1")
		s.expectList(method, "v1990", "")
	}
	for _, method := range forUsers {
		s.expectList(method, "cy", "v1")
		s.expectList(method, "spider", "")
	}
}

func TestOneLateRowDecidesNothing(t *testing.T) {
	now := time.Now().Unix()
	for _, c := range []struct {
		crowd, late        int64
		note, hot, history string
	}{
		{now, now + 50*365*86400, "skipped 1 row from the future", "b a", ""},
		{now, now + 14*3600, "used the current time for 1 row dated a few hours in the future", "b a junk", "junk"},
		{newYear - 1000*86400, newYear, "treated 1 watch dated long after the rest", "b a junk", "junk"},
	} {
		s := emptySite(t, keyed("history", "history"), keyed("after", "{method: next, window: 6h}"),
			"hot: {type: list, key: hot, build: {method: hot, half_life: 1h}}")
		log := logHeader + fmt.Sprintf("x,junk,%d\n", c.late) + rowsOf(40, func(i int) (string, string, int64) {
			return fmt.Sprint(i / 2), []string{"a", "b"}[i%2], c.crowd - 120 + int64(i%2)*60
		})
		if notes := s.build(log); !strings.Contains(notes, c.note) {
			t.Errorf("the notes are %s, want %s", notes, c.note)
		}
		s.expectList("hot", "", c.hot)
		s.expectList("after", "a", "b")
		s.expectList("history", "x", c.history)
	}
}

func TestALogThatIsAllInTheFutureIsRefused(t *testing.T) {
	s := emptySite(t, keyed("history", "history"))
	for _, command := range []string{"build", "eval"} {
		if status, _, stderr := s.run(logHeader+"ann,a,2999-01-01\n", command, "-"); status != 1 || !strings.Contains(stderr, "every watch is in the future") {
			t.Errorf("%s: %s", command, stderr)
		}
	}
}

func TestALogWithNoTimesBuildsWhatNeedsNoOrder(t *testing.T) {
	s := emptySite(t, keyed("history", "history"), keyed("alike", "cosine"), keyed("with", "ease"), keyed("mf", "personal_als"),
		keyed("cf", "{method: personal_cosine, shrink: 0, recent: 1}"), "hot: {type: list, key: hot, build: hot}", keyed("after", "next"),
		keyed("next", "{method: next_episode, series: video.series, episode: video.episode, window: 1d}"))
	s.load("video", "key,series,episode\na,S,1\nb,S,2\nc,S,3\nd,S,4\n")
	if notes := s.build("user,item\nann,c\nann,a\nbob,a\ncy,b\ncy,d\ndee,b\ndee,d\ndee,e\n"); !strings.Contains(notes, "with no times") {
		t.Errorf("the notes are %s", notes)
	}
	s.expectList("history", "bob", "a:0")
	s.expectList("hot", "", "a:2 b:2 d:2 c:1 e:1")
	s.expectList("alike", "a", "c")
	s.expectList("with", "a", "c")
	s.expectList("cf", "cy", "e:0.7071")
	s.expectList("next", "ann", "d")
	s.expect("query mf id=bob limit=1 --json", `"id":"c"`)
	s.expectList("after", "c", "")
	s.expectOn("user,item\nann,a\n", "build - after", 1, "next needs times")
	s.expectFailure("build - --no-time --time ts", 2, "--no-time cannot go with")
}

func TestEvalOfALogWithNoTimes(t *testing.T) {
	s := emptySite(t, keyed("cf", "personal_cosine"))
	saved := filepath.Join(s.data, "training.csv")
	r, notes := s.evalFifth(tastes(5), "--no-time", "--save-training", saved)
	if r.Rows[0].HitRate.Value != 1 || !strings.Contains(notes, "chosen at random") {
		t.Errorf("the rows are %+v, and the notes %s", r.Rows, notes)
	}
	if text, _ := os.ReadFile(saved); !strings.HasPrefix(string(text), "user,item\nu0,a") {
		t.Errorf("it saved %s", text)
	}
}
