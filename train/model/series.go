package model

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Episode is an item that belongs to a series. The item need not be in the log.
type Episode struct {
	ID, Series     string
	Season, Number float64
}

func (e Episode) compare(other Episode) int {
	return cmp.Or(strings.Compare(e.Series, other.Series), cmp.Compare(e.Season, other.Season), cmp.Compare(e.Number, other.Number))
}

// seriesPosition is a user's latest watch of a series.
type seriesPosition struct {
	position int // in the sorted, distinct episodes
	when     int64
}

// Following returns the next episodes for each user. For each series that the user watched within the window, that is
// the first unwatched episode after the episode watched last. Among episodes watched at the same time, the furthest
// counts as last. The most recently watched series comes first.
//
// Following sorts episodes in place.
func Following(t *Trainer, episodes []Episode, window time.Duration, keep int) [][]string {
	slices.SortFunc(episodes, func(a, b Episode) int { return cmp.Or(a.compare(b), strings.Compare(a.ID, b.ID)) })
	// Items with the same series and numbers, such as two cuts, are one episode. The first of their ids stands for the
	// episode.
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
			reached := map[string]seriesPosition{} // by series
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
					reached[series] = seriesPosition{position, when}
				case followed && when == latest.when:
					reached[series] = seriesPosition{max(position, latest.position), when}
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
