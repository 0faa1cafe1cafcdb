package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
)

// BenchmarkWarmRequest merges four lists of 100, drops a history of 100, and filters, scores and
// spreads what is left by records from a catalogue of 10,000.
func BenchmarkWarmRequest(b *testing.B) {
	const videos, users = 10_000, 2_000
	rng, data := rand.New(rand.NewPCG(1, 1)), map[string][]byte{}
	for v := range videos {
		data[fmt.Sprint("v_v", v)] = record("genre", fmt.Sprint("g", rng.IntN(20)), "quality", rng.Float64())
	}
	var requests []engine.Request
	for user := range users {
		interests := rng.Perm(videos)[:1000]
		for _, key := range []string{fmt.Sprint("a_", user), fmt.Sprint("b_", user), fmt.Sprint("c_", user), fmt.Sprint("seen_", user), "hot"} {
			var entries strings.Builder
			for _, i := range rng.Perm(len(interests))[:100] {
				fmt.Fprintf(&entries, "v%d:%f ", interests[i], rng.Float64())
			}
			data[key] = list(entries.String())
		}
		requests = append(requests, engine.Request{Scene: "home", Params: map[string]any{"uid": fmt.Sprint(user)}})
	}
	s := open(b, `
stores: {local: {size: 256MiB}}
defaults: {tiers: [{store: local, ttl: 1h}, main]}
params: {uid: text}
sources:
  a: {type: list, key: "a_{params.uid}"}
  b: {type: list, key: "b_{params.uid}"}
  c: {type: list, key: "c_{params.uid}"}
  seen: {type: list, key: "seen_{params.uid}"}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, quality: number}}
scenes:
  home:
    timeout: 1m
    recall: [a, b, c, hot]
    merge: sum
    never: [seen]
    steps:
      - filter: video.quality > 0.05
      - score: item.score * 0.7 + video.quality * 0.3
      - spread: {by: video.genre, window: 3}
`, data)
	ask := func(i int) {
		if page, err := s.Recommend(context.Background(), requests[i%users]); err != nil || len(page.Items) != 20 {
			b.Fatal(page, err)
		}
	}
	for i := range users {
		ask(i)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		ask(i)
	}
}
