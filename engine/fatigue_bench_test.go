package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
)

// BenchmarkFatigue makes a page from 400 candidates for a user who has been shown 2,000 videos, half of the candidates among them.
func BenchmarkFatigue(b *testing.B) {
	for _, c := range []struct {
		name, steps string
		sendsShown  bool
	}{
		{"no filter", "[]", false},
		{"filter", `[filter: "score(shown, item.id) < 4.5"]`, false},
		{"no filter, and an event for each page", "[]", true},
		{"filter, and an event for each page", `[filter: "score(shown, item.id) < 4.5"]`, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := open(b, fmt.Sprintf(`
params: {uid: text}
sources:
  hot: {type: list, key: hot}
  shown: {type: list, key: "shown_{params.uid}", half_life: 7d}
events: {shown: {add: shown}}
scenes: {home: {recall: [hot], steps: %s}}`, c.steps), map[string][]byte{"hot": list(numbered("v", 200) + numbered("new", 200))})
			seen := strings.Fields(numbered("v", 2000))
			s.record(event("shown", "7", seen[:1000]...), event("shown", "7", seen[1000:]...))
			time.Sleep(time.Second) // for the counts to be written
			request := engine.Request{Scene: "home", Params: map[string]any{"uid": "7"}}
			shown := event("shown", "7", seen[1000:1020]...)
			for b.Loop() {
				if page, err := s.Recommend(b.Context(), request); err != nil || len(page.Items) != 20 {
					b.Fatal(page, err)
				}
				if c.sendsShown {
					s.record(shown)
				}
			}
		})
	}
}
