package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
)

const standardScene = `
stores: {local: {size: 512MiB}}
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
`

// warmed returns a function that asks the standard scene for the next user's page, from the local cache alone.
// Each of a user's lists is a tenth of the videos that interest them.
func warmed(t testing.TB, videos, users, length int, moreRules ...string) (ask func()) {
	rng, data := rand.New(rand.NewPCG(1, 1)), map[string][]byte{}
	for v := range videos {
		data[fmt.Sprint("v_v", v)] = record("genre", fmt.Sprint("g", rng.IntN(20)), "quality", rng.Float64())
	}
	sample := func(ids []int, n int) []int {
		for i := range n {
			j := i + rng.IntN(len(ids)-i)
			ids[i], ids[j] = ids[j], ids[i]
		}
		return ids[:n]
	}
	var requests []engine.Request
	catalogue := rng.Perm(videos)
	for user := range users {
		interests := sample(catalogue, 10*length)
		for _, key := range []string{fmt.Sprint("a_", user), fmt.Sprint("b_", user), fmt.Sprint("c_", user), fmt.Sprint("seen_", user), "hot"} {
			var entries strings.Builder
			for _, v := range sample(interests, length) {
				fmt.Fprintf(&entries, "v%d:%f ", v, rng.Float64())
			}
			data[key] = list(entries.String())
		}
		requests = append(requests, engine.Request{Scene: "home", Params: map[string]any{"uid": fmt.Sprint(user)}})
	}
	s, asked := open(t, standardScene+strings.Join(moreRules, "\n"), data), 0
	ask = func() {
		asked++
		if page, err := s.Recommend(context.Background(), requests[asked*7919%users]); err != nil || len(page.Items) != 20 {
			t.Fatal(page, err)
		}
	}
	for range users {
		ask()
	}
	return ask
}

// BenchmarkWarmRequest fails above its target of 10 allocations.
func BenchmarkWarmRequest(b *testing.B) {
	for _, scale := range []int{1, 10} {
		b.Run(fmt.Sprint(10_000*scale, "videos"), func(b *testing.B) {
			ask := warmed(b, 10_000*scale, 2_000*scale, 100)
			b.ReportAllocs()
			for b.Loop() {
				ask()
			}
			if allocations := testing.AllocsPerRun(1000, ask); allocations > 10 {
				b.Errorf("a request makes %g allocations", allocations)
			}
		})
	}
}

// BenchmarkJournal has the same requests made without a journal, with one, and with an experiment too. The journal's writes
// are on another goroutine, so use -cpu 1 to count them too.
func BenchmarkJournal(b *testing.B) {
	const experiment = `      - {limit: 100, when: experiments.e == "new"}
experiments: {e: {by: params.uid, arms: {control: 90, new: 10}}}
journal: {}`
	for _, c := range []struct{ name, rules string }{{"without", ""}, {"with", "journal: {}"}, {"experiment", experiment}} {
		b.Run(c.name, func(b *testing.B) {
			ask := warmed(b, 10_000, 2_000, 100, c.rules)
			b.ReportAllocs()
			for b.Loop() {
				ask()
			}
		})
	}
}

// BenchmarkCandidates has requests of 400 and of 4,000 take turns, on one size of catalogue. It fails above its target of 12 times.
func BenchmarkCandidates(b *testing.B) {
	const turn = 500
	asks := [...]func(){warmed(b, 100_000, 2_000, 100), warmed(b, 100_000, 2_000, 1000)}
	var took [len(asks)]time.Duration
	for b.Loop() {
		for i, ask := range asks {
			began := time.Now()
			for range turn {
				ask()
			}
			took[i] += time.Since(began)
		}
	}
	times := took[1].Seconds() / took[0].Seconds()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[0].Seconds()*1e6/float64(b.N*turn), "µs/400")
	b.ReportMetric(took[1].Seconds()*1e6/float64(b.N*turn), "µs/4000")
	b.ReportMetric(times, "times")
	if times > 12 {
		b.Errorf("ten times the candidates take %.1f times as long", times)
	}
}
