package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/recod/recod/train/model"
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

// Estimate is a figure with its standard error.
type Estimate struct {
	Value float64 `json:"value"`
	Error float64 `json:"standard_error"`

	// byUser has the numbers that Value is the mean of. It has NaN for a user for whom the measure is undefined.
	byUser []float64
}

// Difference is one figure minus another for the same users, with its 95% confidence interval.
type Difference struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func meanOf(byUser []float64) Estimate {
	e := Estimate{byUser: byUser}
	known := slices.DeleteFunc(slices.Clone(byUser), math.IsNaN)
	if len(known) > 0 {
		e.Value = stat.Mean(known, nil)
	}
	if len(known) > 1 {
		e.Error = stat.StdErr(stat.StdDev(known, nil), float64(len(known)))
	}
	return e
}

// minus returns e minus other. It pairs each user's two numbers, so that the variation between users cancels out.
func (e Estimate) minus(other Estimate) Difference {
	paired := floats.SubTo(make([]float64, len(e.byUser)), e.byUser, other.byUser)
	d := meanOf(paired)
	users := len(paired) - floats.Count(math.IsNaN, paired)
	if users < 2 {
		return Difference{d.Value, -1, 1} // the widest interval possible
	}
	margin := d.Error * distuv.StudentsT{Sigma: 1, Nu: float64(users - 1)}.Quantile(0.975)
	return Difference{d.Value, d.Value - margin, d.Value + margin}
}

// notInLog is the item number of an item that the training log does not have.
const notInLog = -1

// measure scores the pages, of which there is one for each of the split's users.
func (s *Split) measure(progress model.Progress, pages [][]int32) Measures[Estimate] {
	n := len(pages)
	recall := make([]float64, n)
	ndcg := make([]float64, n)
	hit := make([]float64, n)
	diversity := make([]float64, n)
	progress.InParallel("measuring", n, func() func(int) {
		scratch := make([]float64, len(s.Train.Users))
		return func(i int) {
			held := s.held[s.users[i]]
			var hits, gain, ideal float64
			for position := range s.Top {
				worth := 1 / math.Log2(float64(position+2))
				if position < len(held) {
					ideal += worth
				}
				if position < len(pages[i]) && slices.Contains(held, pages[i][position]) {
					hits++
					gain += worth
				}
			}
			recall[i] = hits / float64(len(held))
			ndcg[i] = gain / ideal
			hit[i] = min(hits, 1)
			diversity[i] = s.diversity(pages[i], scratch)
		}
	})
	return Measures[Estimate]{meanOf(recall), meanOf(ndcg), meanOf(hit), s.coverage(pages), meanOf(diversity)}
}

// diversity returns 1 minus the mean cosine between the audiences of two of a page's items. seen is scratch space: a zero
// for each user.
func (s *Split) diversity(page []int32, seen []float64) float64 {
	if len(page) < 2 {
		return math.NaN()
	}
	known := slices.DeleteFunc(slices.Clone(page), func(item int32) bool { return item == notInLog })
	cosines := 0.0
	for _, item := range known { // compares the item with all the earlier items at once
		audience := s.Train.Audience(int(item))
		weight := 1 / math.Sqrt(float64(len(audience)))
		for _, user := range audience {
			cosines += weight * seen[user]
			seen[user] += weight
		}
	}
	clear(seen)
	return 1 - cosines/float64(len(page)*(len(page)-1)/2)
}

// coverage returns the share of the log's items that are on some page. Its error is the jackknife's: leaving a user out
// loses the items that only that user was shown.
func (s *Split) coverage(pages [][]int32) Estimate {
	shown := map[int32]int{}
	items := float64(len(s.Train.Known))
	for _, page := range pages {
		for _, item := range page {
			shown[item]++
		}
	}
	delete(shown, notInLog)
	byUser := make([]float64, len(pages))
	for i, page := range pages {
		for _, item := range page {
			if shown[item] == 1 {
				byUser[i] += float64(len(pages)-1) / items
			}
		}
	}
	share := float64(len(shown)) / items
	floats.AddConst(share-stat.Mean(byUser, nil), byUser)
	e := meanOf(byUser)
	e.Value = share // the same as the mean, without its rounding error
	return e
}
