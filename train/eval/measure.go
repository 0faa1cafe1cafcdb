package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/recod/recod/train/model"
)

// Measures has something for each measure of a row.
type Measures[T any] struct {
	Recall    T `json:"recall"`
	NDCG      T `json:"ndcg"`
	HitRate   T `json:"hit_rate"`
	Coverage  T `json:"coverage"`
	Diversity T `json:"diversity"`
}

// All returns the measures in the order above.
func (m Measures[T]) All() []T { return []T{m.Recall, m.NDCG, m.HitRate, m.Coverage, m.Diversity} }

// Estimate is a figure with its standard error.
type Estimate struct {
	Value float64 `json:"value"`
	Error float64 `json:"standard_error"`

	// byUser has the numbers that the figure is the mean of, with NaN for a user who has no say.
	byUser []float64
}

// Difference is one figure less another for the same users, with its 95% interval.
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

// less pairs the users, so that how they differ from each other cancels out.
func (e Estimate) less(other Estimate) Difference {
	paired := floats.SubTo(make([]float64, len(e.byUser)), e.byUser, other.byUser)
	d := meanOf(paired)
	users := len(paired) - floats.Count(math.IsNaN, paired)
	if users < 2 {
		return Difference{d.Value, -1, 1} // all that it could be
	}
	margin := d.Error * distuv.StudentsT{Sigma: 1, Nu: float64(users - 1)}.Quantile(0.975)
	return Difference{d.Value, d.Value - margin, d.Value + margin}
}

// notInLog stands on a page for an item that the log does not have.
const notInLog = -1

// measure judges a page for each of the split's users.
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
			hits := 0.0
			gain := 0.0
			ideal := 0.0
			for position := range s.Top {
				worth := 1 / math.Log2(float64(position+2))
				if position < len(held) {
					ideal += worth
				}
				if position < len(pages[i]) && slices.Contains(held, pages[i][position]) {
					hits = hits + 1
					gain = gain + worth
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

// diversity is 1 less the mean cosine between the audiences of two of a page's items. seen is a
// zero for each user.
func (s *Split) diversity(page []int32, seen []float64) float64 {
	if len(page) < 2 {
		return math.NaN()
	}
	known := slices.DeleteFunc(slices.Clone(page), func(item int32) bool { return item == notInLog })
	cosines := 0.0
	for _, item := range known { // against all the items before it at once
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

// coverage is the share of the log's items that are on some page. Its error is the jackknife's: to
// leave a user out loses the items that only they were shown.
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
	e.Value = share // which the mean is, but for rounding
	return e
}
