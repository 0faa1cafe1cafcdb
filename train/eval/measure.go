package eval

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Measures holds a T for each of the five measures of quality.
type Measures[T any] struct {
	Recall    T `json:"recall"`
	NDCG      T `json:"ndcg"`
	HitRate   T `json:"hit_rate"`
	Coverage  T `json:"coverage"`
	Diversity T `json:"diversity"`
}

// All returns the measures in the order of the struct's fields.
func (m Measures[T]) All() []T { return []T{m.Recall, m.NDCG, m.HitRate, m.Coverage, m.Diversity} }

// notInLog is the number of an item that nobody watched, or of a user who watched nothing.
const notInLog = -1

// diversityPages is the most pages whose diversity is measured. A page costs as much as its items' audiences, so
// measuring every page would take quadratic time.
const diversityPages = 1000

// score measures a row's pages, of which there is one for each visit.
func (s *Split) score(name string, visits []visit, pages [][]int32) Measurement {
	m := Measurement{Name: name, Measures: s.measure(visits, pages)}
	if visits[0].logged == nil {
		m.NewRecall = s.newRecall(pages)
	}
	for i, v := range visits {
		if v.logged != nil {
			m.Short += count(len(pages[i]) < min(s.Top, len(v.logged.asShown)))
			continue
		}
		m.Short += count(len(pages[i]) < s.Top)
		for _, item := range pages[i] {
			m.Rewatches += count(slices.Contains(v.seen, item))
		}
	}
	return m
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// measure scores pages, of which there is one for each visit.
func (s *Split) measure(visits []visit, pages [][]int32) Measures[Estimate] {
	n := len(visits)
	users := make([]int, n)
	recall := make([]float64, n)
	ndcg := make([]float64, n)
	hit := make([]float64, n)
	diversity := slices.Repeat([]float64{math.NaN()}, n)
	stride := (n + diversityPages - 1) / diversityPages
	scratch := make([]float64, len(s.Train.Users))
	for i, v := range visits {
		users[i] = v.user
		recall[i], ndcg[i] = s.accuracy(pages[i], v.wanted)
		hit[i] = math.Ceil(recall[i])
		if i%stride == 0 {
			diversity[i] = s.diversity(pages[i], scratch)
		}
	}
	return Measures[Estimate]{meanOf(recall, users), meanOf(ndcg, users), meanOf(hit, users), s.coverage(users, pages), meanOf(diversity, users)}
}

// accuracy scores a page by the items that the user went on to watch.
func (s *Split) accuracy(page, wanted []int32) (recall, ndcg float64) {
	var hits, gain, ideal float64
	for position := range s.Top {
		worth := 1 / math.Log2(float64(position+2))
		if position < len(wanted) {
			ideal += worth
		}
		if position < len(page) && slices.Contains(wanted, page[position]) {
			hits++
			gain += worth
		}
	}
	return hits / float64(len(wanted)), gain / ideal
}

// diversity returns 1 minus the mean cosine between the audiences of two of a page's items. seen is scratch space: a
// number for each user.
func (s *Split) diversity(page []int32, seen []float64) float64 {
	if len(page) < 2 {
		return math.NaN()
	}
	clear(seen)
	cosines := 0.0
	for _, item := range page { // compares the item with all the earlier items at once
		if item == notInLog {
			continue
		}
		audience := s.audiences[item]
		weight := 1 / math.Sqrt(float64(len(audience)))
		for _, user := range audience {
			cosines += weight * seen[user]
			seen[user] += weight
		}
	}
	return 1 - cosines/float64(len(page)*(len(page)-1)/2)
}

// coverage returns the share of the log's items that are on some page. users has the user of each page. The error is the
// jackknife's: leaving a user out loses the items that only that user was shown.
func (s *Split) coverage(users []int, pages [][]int32) Estimate {
	const several = math.MinInt
	shownTo := map[int32]int{}
	for i, page := range pages {
		for _, item := range page {
			if user, shown := shownTo[item]; shown && user != users[i] {
				shownTo[item] = several
			} else {
				shownTo[item] = users[i]
			}
		}
	}
	delete(shownTo, notInLog)
	alone := map[int]int{} // by user: how many items only that user was shown
	for user := range maps.Values(shownTo) {
		alone[user]++
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(users)))
	items := float64(s.Items())
	byUser := make([]float64, len(distinct))
	for i, user := range distinct {
		byUser[i] = float64(alone[user]*(len(distinct)-1)) / items
	}
	share := float64(len(shownTo)) / items
	floats.AddConst(share-stat.Mean(byUser, nil), byUser)
	e := meanOf(byUser, distinct)
	e.Value = share // the same as the mean, without its rounding error
	return e
}
