package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/data"
)

// The index remembers what the start of a where has refused. No write, and no other request's params, may be missed because of that.
func TestARepeatedSearchFollowsEveryWriteAndParam(t *testing.T) {
	s := open(t, `
params: {region: text, genres: list}
sources:
  video: {type: record, key: "v_{item.id}", fields: {vector: vector, region: text, genre: text, down: flag}, tiers: [embedded]}
  blocked: {type: list, key: blocked, optional: true, tiers: [embedded]}
  near:
    nearest: video.vector
    to: "[1, 0]"
    where: video.region == params.region and video.genre in params.genres and not video.down and item.id not in blocked
scenes: {home: {merge: sum, recall: [near], limit: 50}}
`, map[string][]byte{})
	put := func(source, key, json string) {
		if err := s.WithData(source, "put", "", func(d *data.Source) error { return d.Put(t.Context(), key, []byte(json)) }); err != nil {
			t.Fatal(err)
		}
	}
	type video struct {
		region, genre string
		down          bool
	}
	rng := rand.New(rand.NewPCG(1, 2))
	regions, genres := []string{"us", "uk"}, [][]string{{"a"}, {"a", "b"}, {"ab"}}
	videos := map[string]video{}
	found := 0
	for range 60 {
		id := fmt.Sprint("v", rng.IntN(12))
		v := video{regions[rng.IntN(2)], []string{"a", "b", "ab"}[rng.IntN(3)], rng.IntN(4) == 0}
		videos[id] = v
		put("video", id, fmt.Sprintf(`{"vector": [1, 1], "region": %q, "genre": %q, "down": %v}`, v.region, v.genre, v.down))
		blocked := fmt.Sprint("v", rng.IntN(12))
		put("blocked", "", fmt.Sprintf("[%q]", blocked))
		for range 15 {
			region, wanted := regions[rng.IntN(2)], genres[rng.IntN(3)]
			var want []string
			for id, v := range videos {
				if v.region == region && slices.Contains(wanted, v.genre) && !v.down && id != blocked {
					want = append(want, id)
				}
			}
			slices.Sort(want)
			page, err := s.Recommend(t.Context(), engine.Request{Scene: "home", Params: map[string]any{"region": region, "genres": wanted}})
			if err != nil {
				t.Fatal(err)
			}
			if got := spell(page); got != strings.Join(want, " ") {
				t.Fatalf("%s and %v give %q, want %v", region, wanted, got, want)
			}
			found += len(want)
		}
	}
	if found == 0 {
		t.Error("no search found a video")
	}
}
