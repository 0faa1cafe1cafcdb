package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

const numberedScene = `
stores: {local: {size: SIZE}}
defaults: {tiers: TIERS}
params: {uid: text, skip: list}
sources:
  own: {type: list, key: "own_{params.uid}"}
  uncached: {type: list, key: "uncached_{params.uid}", tiers: [main]}
  seen: {type: list, key: "seen_{params.uid}"}
  alike: {type: list, each: "take(seen, 4)", key: "alike_{each.id}", weight: 1 / each.rank}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, quality: number}}
scenes:
  home:
    timeout: 1m
    recall: [own, {from: alike, take: 15}, uncached]
    merge: sum
    fallback: [hot]
    pins: [{from: hot, positions: [2]}]
    never: [seen, params.skip]
    steps:
      - filter: video.quality > 0.3
      - score: item.score * video.quality + score(alike, item.id) + item.scores.own
      - blend: {shares: {own: 1, alike: 1}}
    limit: 25
    fields: {genre: video.genre, because: item.because, sources: item.sources}
`

// The smaller cache runs out of numbers, so its lists come in every form: with new numbers, with old numbers, and with none.
func TestItemNumbersNeverChangeAPage(t *testing.T) {
	const users, videos = 60, 1200
	rng, data := rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
	id := func(v int) string { return fmt.Sprint(strings.Repeat("v", v%20), v) }
	listNear := func(v int) []byte {
		var entries strings.Builder
		for _, offset := range rng.Perm(40)[:rng.IntN(20)] {
			fmt.Fprintf(&entries, "%s:%d ", id((v+offset)%videos), 1+rng.IntN(5))
		}
		return list(entries.String())
	}
	for v := range videos {
		data["alike_"+id(v)] = listNear(v)
		if v%10 != 0 {
			data["v_"+id(v)] = record("genre", fmt.Sprint("g", v%7), "quality", rng.Float64())
		}
	}
	for user := range users {
		for _, name := range []string{"own_", "uncached_", "seen_"} {
			data[fmt.Sprint(name, user)] = listNear(user * videos / users)
		}
	}
	data["hot"] = list(numbered("", 400))

	site := func(size, tiers string) *site {
		return open(t, strings.NewReplacer("SIZE", size, "TIERS", tiers).Replace(numberedScene), data)
	}
	const cached = "[{store: local, ttl: 1h}, main]"
	plain, small, large := site("1MiB", "[main]"), site("1MiB", cached), site("64MiB", cached)
	for n := range 3 * users {
		request := engine.Request{Scene: "home", Params: map[string]any{"uid": fmt.Sprint(n % users), "skip": id(rng.IntN(videos))}}
		var pages []string
		for _, s := range []*engine.Engine{plain.Engine, small.Engine, large.Engine} {
			page, err := s.Recommend(t.Context(), request)
			if err != nil || len(page.Items) == 0 {
				t.Fatal(page, err)
			}
			pages = append(pages, fmt.Sprint(page.Items))
		}
		if pages[1] != pages[0] || pages[2] != pages[0] {
			t.Fatalf("%v gives, with no cache, a small cache and a large cache:\n%s", request.Params, strings.Join(pages, "\n"))
		}
	}
}
