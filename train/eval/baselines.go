package eval

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const day = 24 * time.Hour

// halfLives are those that the trending baseline chooses from. Of two that do equally well, it takes the first.
var halfLives = []time.Duration{7 * day, 3 * day, day, 6 * time.Hour, time.Hour, 30 * day, 90 * day, 365 * day}

// baselines measures the pages that need no rules, and that any rules should beat.
func (s *Split) baselines(visits []visit, halfLife time.Duration) (all []Measurement) {
	add := func(name string, page func(visit) []int32) *Measurement {
		pages := make([][]int32, len(visits))
		for i, v := range visits {
			pages[i] = page(v)
		}
		all = append(all, s.score(name, visits, pages))
		return &all[len(all)-1]
	}
	if visits[0].logged != nil {
		add("as shown", func(v visit) []int32 { return s.numbered(v.logged.asShown[:min(len(v.logged.asShown), s.Top)]) })
	}
	if s.watches.Timed() {
		trending := s.trending(halfLife)
		add("trending", func(v visit) []int32 { return s.pageFrom(trending(v.at), v) }).HalfLife = spell(halfLife)
	}
	mostWatched := newChart(s.watches.Items)
	for rank, id := range s.Train.Items {
		mostWatched.add(s.numbers[id], float64(-rank))
	}
	add("most watched", func(v visit) []int32 { return s.pageFrom(mostWatched, v) })
	return all
}

// spell writes a half-life as the rules do.
func spell(halfLife time.Duration) string {
	if halfLife%day == 0 {
		return fmt.Sprintf("%dd", halfLife/day)
	}
	return fmt.Sprintf("%dh", halfLife/time.Hour)
}

// pageFrom returns the best items of a chart for a visit: those of its logged page, or else those that are new to its user.
func (s *Split) pageFrom(c *chart, v visit) []int32 {
	if v.logged == nil {
		return c.top(s.Top, v.seen)
	}
	page := s.numbered(v.logged.shuffled)
	slices.SortStableFunc(page, func(a, b int32) int { return cmp.Compare(c.level(b), c.level(a)) })
	return page[:min(len(page), s.Top)]
}

// bestHalfLife splits the training watches again, and returns the half-life whose trending items do best on them.
func (s *Split) bestHalfLife() (best time.Duration) {
	inner := newHoldout(s.Train, s.By)
	bestSum := -1.0
	for _, halfLife := range halfLives {
		trending := inner.trending(halfLife)
		sum := 0.0
		for _, v := range inner.visits {
			_, ndcg := s.accuracy(trending(v.at).top(s.Top, v.seen), v.wanted)
			sum += ndcg
		}
		if sum > bestSum {
			best = halfLife
			bestSum = sum
		}
	}
	return best
}

// trending returns a function that gives the fading counts of the training watches, and of the replayed watches before a
// time. The times must not decrease from one call to the next.
func (h *holdout) trending(halfLife time.Duration) func(now int64) *chart {
	type watch struct {
		at   int64
		item int32
	}
	c := newChart(h.watches.Items)
	// Doubling the weight of each later watch gives the same order as halving the counts of all the earlier ones.
	add := func(w watch) { c.add(w.item, float64(w.at)/float64(halfLife.Milliseconds())) }
	var replayed []watch
	for user, trained := range h.trained {
		times := h.watches.Times(user)
		for i, item := range h.watches.Watched(user) {
			if i < trained {
				add(watch{times[i], item})
			} else if times[i] >= h.cut {
				replayed = append(replayed, watch{times[i], item})
			}
		}
	}
	slices.SortFunc(replayed, func(a, b watch) int { return cmp.Compare(a.at, b.at) })
	return func(now int64) *chart {
		for ; len(replayed) > 0 && replayed[0].at < now; replayed = replayed[1:] {
			add(replayed[0])
		}
		return c
	}
}
