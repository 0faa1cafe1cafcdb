package model

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Episode is an item of a series, which need not be in the log.
type Episode struct {
	ID, Series     string
	Season, Number float64
}

func (e Episode) compare(other Episode) int {
	return cmp.Or(strings.Compare(e.Series, other.Series), cmp.Compare(e.Season, other.Season), cmp.Compare(e.Number, other.Number))
}

// progress is a user's latest watch of a series.
type progress struct {
	position int // among the episodes
	when     int64
}

// Following returns, for each user, the first unwatched episode after their latest of each series
// within the window. Of episodes that were watched at one time, the furthest is the latest. The series
// that they watched last comes first. It puts the episodes in order.
func Following(t *Trainer, episodes []Episode, window time.Duration, keep int) [][]string {
	slices.SortFunc(episodes, func(a, b Episode) int { return cmp.Or(a.compare(b), strings.Compare(a.ID, b.ID)) })
	// Items with the same numbers, such as two cuts, are one episode, and go by the position of the first.
	positions := make(map[string]int, len(episodes))
	var distinct []Episode
	for _, e := range episodes {
		if len(distinct) == 0 || e.compare(distinct[len(distinct)-1]) != 0 {
			distinct = append(distinct, e)
		}
		positions[e.ID] = len(distinct) - 1
	}

	lists := make([][]string, len(t.Users))
	t.InParallel("following series", len(t.Users), func() func(int) {
		return func(user int) {
			watched := map[int]bool{}
			reached := map[string]progress{} // by series
			var recent []string
			for i, item := range slices.Backward(t.Watched(user)) {
				position, ok := positions[t.Items[item]]
				if !ok {
					continue
				}
				watched[position] = true
				series := distinct[position].Series
				when := t.Times(user)[i]
				latest, followed := reached[series]
				switch {
				case !followed && when >= t.since(window):
					recent = append(recent, series)
					reached[series] = progress{position, when}
				case followed && when == latest.when:
					reached[series] = progress{max(position, latest.position), when}
				}
			}
			for _, series := range recent {
				at := reached[series].position
				for watched[at] {
					at++
				}
				if at < len(distinct) && distinct[at].Series == series && len(lists[user]) < keep {
					lists[user] = append(lists[user], distinct[at].ID)
				}
			}
		}
	})
	return lists
}
