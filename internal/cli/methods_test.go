package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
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
