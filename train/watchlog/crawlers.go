package watchlog

import "slices"

// A crawler has over crawlerRatio times the watches of an active user, who is at the 90th percentile.
// The lower bound spares the enthusiasts of a quiet site. The upper one bounds the running time, since
// the pairs of a user's watches grow as the square of their number.
const (
	crawlerRatio      = 20
	leastCrawlerBound = 500
	mostCrawlerBound  = 5_000
)

// capCrawlers finds the crawlers, and cuts what counts of each to as many watches as an active user has.
// Those are the latest among the items that people watched, so a crawler alone brings no item into a list.
func (l *Log) capCrawlers() {
	lengths := make([]int, len(l.items))
	for user, items := range l.items {
		lengths[user] = len(items)
	}
	slices.Sort(lengths)
	active := min(lengths[(len(lengths)-1)*9/10], mostCrawlerBound)
	bound := min(max(crawlerRatio*active, leastCrawlerBound), mostCrawlerBound)

	watchedByPeople := make([]bool, len(l.Known))
	for user, items := range l.items {
		if len(items) > bound {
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
			}
		}
		first := max(len(kept.items)-active, 0)
		l.capped[user] = sequence{kept.items[first:], kept.times[first:]}
	}
	slices.SortStableFunc(l.Crawlers, func(a, b int) int { return len(l.items[b]) - len(l.items[a]) })
}
