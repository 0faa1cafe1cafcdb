package watchlog

import "slices"

// A crawler is a user with more than crawlerRatio times the watches of an active user, who is at the 90th percentile.
// That threshold is clamped. The minimum spares the enthusiasts of a quiet site. The maximum bounds the running time,
// since the number of pairs among a user's watches grows quadratically.
const (
	crawlerRatio        = 20
	minCrawlerThreshold = 500
	maxCrawlerThreshold = 5_000
)

// capCrawlers finds the crawlers, and counts only as many of each crawler's watches as an active user has. It keeps the
// latest watches of items that people also watched, so a crawler alone cannot bring an item into a list.
func (l *Log) capCrawlers() {
	lengths := make([]int, len(l.items))
	for user, items := range l.items {
		lengths[user] = len(items)
	}
	slices.Sort(lengths)
	active := min(lengths[(len(lengths)-1)*9/10], maxCrawlerThreshold)
	threshold := min(max(crawlerRatio*active, minCrawlerThreshold), maxCrawlerThreshold)

	watchedByPeople := make([]bool, len(l.Items))
	for user, items := range l.items {
		if len(items) > threshold {
			l.Crawlers = append(l.Crawlers, user)
			continue
		}
		for _, item := range items {
			watchedByPeople[item] = true
		}
	}
	noPeople := len(l.Crawlers) == len(l.Users)

	l.capped = map[int]sequence{}
	for _, user := range l.Crawlers {
		var kept sequence
		for i, item := range l.items[user] {
			if watchedByPeople[item] || noPeople {
				kept.items = append(kept.items, item)
				kept.times = append(kept.times, l.times[user][i])
				kept.weights = append(kept.weights, float32(l.WatchedWeights(user).Given(i)))
			}
		}
		first := max(len(kept.items)-active, 0)
		l.capped[user] = sequence{kept.items[first:], kept.times[first:], kept.weights[first:]}
	}
	slices.SortStableFunc(l.Crawlers, func(a, b int) int { return len(l.items[b]) - len(l.items[a]) })
}
