package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

// randomFeed is random rules over random data, with what the promises need to know of both.
type randomFeed struct {
	rng     *rand.Rand
	rules   string
	data    map[string][]byte
	lists   map[string][]string
	genre   map[string]string
	allowed map[string]bool // by only, and any filter
	window  int             // of a last step that spreads, or 0
	pinned  []int
}

func newRandomFeed(rng *rand.Rand, videos int) *randomFeed {
	f := &randomFeed{rng: rng, data: map[string][]byte{}, lists: map[string][]string{}, genre: map[string]string{}, allowed: map[string]bool{}}
	ids := strings.Fields(numbered("v", videos))
	for _, id := range ids {
		f.genre[id], f.allowed[id] = fmt.Sprint("g", rng.IntN(6)), rng.IntN(10) > 0
		f.data["v_"+id] = record("genre", f.genre[id], "ok", map[bool]float64{true: 1}[f.allowed[id]], "vec", []float64{rng.Float64(), rng.Float64()})
	}
	for _, name := range []string{"a", "b", "hot", "picks"} {
		for _, i := range rng.Perm(videos)[:videos/2+rng.IntN(videos/4)] {
			f.lists[name] = append(f.lists[name], ids[i])
		}
		f.data[name] = list(strings.Join(f.lists[name], " "))
	}
	var steps []string
	for range rng.IntN(4) {
		steps = append(steps, []string{
			"score: random()", "shuffle: 30", "sort: video.genre", "blend: {shares: {a: 3, b: 1}, random: true}", "cap: {by: video.genre, max: 4}",
			"diversify: {by: video.vec, method: dpp, top: 40}", "diversify: {by: video.genre, top: 40}", "limit: 25", "spread: {by: video.genre, window: 2}",
		}[rng.IntN(9)])
	}
	if rng.IntN(2) == 0 {
		f.window = 2 + rng.IntN(3)
		steps = append(steps, fmt.Sprintf("spread: {by: video.genre, window: %d, strict: true}", f.window))
	}
	pins := ""
	if rng.IntN(2) == 0 {
		f.pinned = []int{1 + rng.IntN(3), 4 + rng.IntN(30)}
		pins = fmt.Sprintf("{from: picks, positions: [%d, %d]}", f.pinned[0], f.pinned[1])
	}
	f.rules = fmt.Sprintf(`
params: {uid: text}
sources:
  a: {type: list, key: a}
  b: {type: list, key: b, tiers: [other]}
  hot: {type: list, key: hot}
  picks: {type: list, key: picks}
  history: {type: list, key: "h_{params.uid}", tiers: [main]}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, ok: number, vec: vector}}
scenes:
  home: {timeout: 1m, paging: true, recall: [a, b], fallback: [hot], never: [history], only: [video.ok > 0],
    pins: [%s], steps: [%s], rows: {by: video.genre, min: 2}}`, pins, strings.Join(steps, ", "))
	return f
}

// walk reads the whole feed from two nodes in turn. Between pages the user watches things, and the lists are put in another order.
// One of them fails now and then.
func (f *randomFeed) walk(t *testing.T, mostOnPage int) (feed []engine.Item, watched []string) {
	nodes := [...]*site{open(t, f.rules, f.data), open(t, f.rules+"\n# after a reload", f.data)}
	request := engine.Request{Scene: "home", Params: map[string]any{"uid": "7"}, Seed: new(f.rng.Uint64())}
	for turn := 0; turn == 0 || request.Cursor != ""; turn++ {
		request.Limit = 1 + f.rng.IntN(mostOnPage)
		flaky, fails := nodes[turn%2].other, turn > 0 && f.rng.IntN(6) == 0
		flaky.change(func() { flaky.failing = map[bool][]string{true: {"b"}}[fails] })
		page, err := nodes[turn%2].Recommend(t.Context(), request)
		if err != nil || (page.Degraded != nil) != fails {
			t.Fatal(page, err)
		} else if fails && len(page.Items) == 0 {
			continue // with the same cursor
		}
		page.ID = "" // An explanation has none.
		if x, err := nodes[turn%2].Explain(t.Context(), engine.Inquiry{Request: request, Why: "v1"}); err != nil || fmt.Sprint(*x.Page) != fmt.Sprint(*page) {
			t.Fatalf("an account changes the page from %v to %v, %v", page, x.Page, err)
		}
		var inRows []string
		for _, row := range page.Rows {
			inRows = append(inRows, row.IDs...)
		}
		slices.Sort(inRows)
		if !slices.Equal(inRows, slices.Sorted(slices.Values(idsOf(page)))) {
			t.Errorf("the page %v has the rows %v", idsOf(page), page.Rows)
		}
		for _, item := range page.Items {
			if !f.allowed[item.ID] || slices.Contains(watched, item.ID) || slices.ContainsFunc(feed, func(old engine.Item) bool { return old.ID == item.ID }) {
				t.Fatalf("%s is barred, or a repeat, at position %d", item.ID, len(feed)+1)
			}
			feed = append(feed, item)
		}
		request.Cursor, request.Seed = page.Next, nil
		watched = append(watched, f.lists["a"][f.rng.IntN(len(f.lists["a"]))])
		f.data["h_7"] = list(strings.Join(watched, " "))
		if turn == 0 { // which the second node has not yet cached
			slices.Reverse(f.lists["a"])
			f.data["a"] = list(strings.Join(f.lists["a"], " "))
		}
	}
	return feed, watched
}

func (f *randomFeed) check(t *testing.T, feed []engine.Item, watched []string) {
	var served, genres []string
	for at, item := range feed {
		served = append(served, item.ID)
		if item.Source != "picks" {
			genres = append(genres, f.genre[item.ID])
		}
		closingUp := !slices.ContainsFunc(feed[at:], func(later engine.Item) bool { return later.Source != "picks" })
		if !closingUp && (item.Source == "picks") != slices.Contains(f.pinned, at+1) {
			t.Errorf("the pins are at %v, but position %d is from %s", f.pinned, at+1, item.Source)
		}
	}
	for at := 1; at < len(genres) && f.window > 0; at++ {
		if slices.Contains(genres[max(0, at-f.window+1):at], genres[at]) {
			t.Errorf("%v has a genre twice within %d", genres[:at+1], f.window)
		}
	}
	for _, id := range slices.Concat(f.lists["a"], f.lists["b"], f.lists["hot"]) {
		// A strict spread ends the feed by design.
		if f.window == 0 && f.allowed[id] && !slices.Contains(watched, id) && !slices.Contains(served, id) {
			t.Fatalf("%s was skipped, in a feed of %d", id, len(feed))
		}
	}
}

func TestRandomFeedsKeepTheirPromises(t *testing.T) {
	rng, deep := rand.New(rand.NewPCG(7, 8)), 0
	for trial := range 120 {
		videos, mostOnPage := 80, 12
		if trial%15 == 0 {
			videos, mostOnPage = 750, 60
		}
		t.Run("", func(t *testing.T) {
			f := newRandomFeed(rng, videos)
			feed, watched := f.walk(t, mostOnPage)
			f.check(t, feed, watched)
			if t.Failed() {
				t.Log(f.rules)
			}
			if len(feed) > 500 {
				deep++
			}
		})
	}
	if deep < 3 {
		t.Errorf("only %d feeds went past 500 items", deep)
	}
}
