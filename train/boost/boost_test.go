package boost_test

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/train/boost"
)

var objectives = map[string]boost.Objective{"lambdamart": boost.LambdaMART{}, "logistic": boost.Logistic{}}

func train(t *testing.T, o boost.Objective, features []trees.Feature, pages, heldOut []boost.Page, most int) *trees.Ensemble {
	t.Helper()
	return trainCorrected(t, o, features, pages, heldOut, most, nil)
}

func quiet(string, int, int) {}

func trainCorrected(t *testing.T, o boost.Objective, features []trees.Feature, pages, heldOut []boost.Page, most int, p *boost.Propensities) *trees.Ensemble {
	t.Helper()
	s := boost.Settings{Objective: o, Trees: most, Leaves: 8, LearningRate: 0.1, MinLeaf: 50, Lambda: 1, FeatureShare: 1, Propensities: p}
	result, err := boost.Train(t.Context(), features, pages, heldOut, s, quiet)
	if err == nil {
		err = result.Check()
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// simulate returns pages of ten items. item returns an item's features, and its chance of a label.
func simulate(rng *rand.Rand, count int, item func() ([]float32, float64)) (pages []boost.Page) {
	for range count {
		var p boost.Page
		for range 10 {
			values, chance := item()
			p.Values = append(p.Values, values...)
			p.Labels = append(p.Labels, label(rng, chance))
		}
		pages = append(pages, p)
	}
	return pages
}

func label(rng *rand.Rand, chance float64) uint8 {
	if rng.Float64() < chance {
		return 1
	}
	return 0
}

// mixed has a number that helps, more so if it is missing; a category of which every third helps; and noise.
func mixed(count int) ([]trees.Feature, []boost.Page) {
	features := []trees.Feature{{Name: "number"}, {Name: "kind", Categorical: true}, {Name: "noise"}}
	for kind := range 12 {
		features[1].Categories = append(features[1].Categories, strconv.Itoa(kind))
	}
	rng := rand.New(rand.NewPCG(1, 2))
	return features, simulate(rng, count, func() ([]float32, float64) {
		x, kind := rng.Float32(), rng.IntN(12)
		chance := 0.05
		if rng.IntN(5) == 0 {
			x, chance = float32(math.NaN()), 0.4
		} else if x > 0.5 {
			chance = 0.2
		}
		if kind%3 == 0 {
			chance *= 2
		}
		return []float32{x, float32(kind), rng.Float32()}, chance
	})
}

func TestThresholdsMissingValuesAndCategoriesAreLearnt(t *testing.T) {
	features, pages := mixed(4000)
	for name, objective := range objectives {
		result := train(t, objective, features, pages[:3000], pages[3000:], 200)
		predict := func(x float64, kind string) float64 {
			code := float64(slices.Index(result.Features[1].Categories, kind))
			return result.Link.Apply(result.Raw([]float64{x, code, 0.5}))
		}
		got := []float64{predict(0.25, "4"), predict(0.25, "3"), predict(0.75, "4"), predict(math.NaN(), "7"), predict(math.NaN(), "9")}
		if !slices.IsSorted(got) || len(slices.Compact(slices.Clone(got))) < len(got) {
			t.Errorf("%s: the scores %v should ascend", name, got)
		}
		for i, chance := range []float64{0.05, 0.1, 0.2, 0.4, 0.8} {
			if name == "logistic" && math.Abs(got[i]-chance) > 0.05 {
				t.Errorf("a chance of %v is predicted as %v", chance, got[i])
			}
		}
		if shares := result.Importance(); shares[2] > shares[1] || shares[1] > shares[0] {
			t.Errorf("%s: the importances are %v", name, shares)
		}
	}
}

func TestAModelDoesNotDependOnTheNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	features, pages := mixed(2000)
	for name, objective := range objectives {
		runtime.GOMAXPROCS(1)
		alone := train(t, objective, features, pages[:1800], pages[1800:], 10)
		runtime.GOMAXPROCS(5)
		if !reflect.DeepEqual(alone, train(t, objective, features, pages[:1800], pages[1800:], 10)) {
			t.Errorf("%s gives another model on five cores", name)
		}
	}
}

func TestTrainingStopsOnceTheHeldOutPagesGetWorse(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	favouring := func(high bool) func() ([]float32, float64) {
		return func() ([]float32, float64) {
			x := rng.Float32()
			return []float32{x}, map[bool]float64{true: 0.5, false: 0.1}[x > 0.5 == high]
		}
	}
	features, pages := []trees.Feature{{Name: "x"}}, simulate(rng, 300, favouring(true))
	if kept := len(train(t, boost.Logistic{}, features, pages, simulate(rng, 300, favouring(false)), 100).Trees); kept != 1 {
		t.Errorf("%d trees were kept, although each made the held-out pages worse", kept)
	}
	if kept := len(train(t, boost.Logistic{}, features, pages, nil, 100).Trees); kept != 100 {
		t.Errorf("%d of 100 trees were kept, with no held-out pages", kept)
	}
}

func TestHigherGradesRankHigher(t *testing.T) {
	page := boost.Page{Values: []float32{0, 1, 2, 3}, Labels: []uint8{1, 0, 3, 2}}
	result := train(t, boost.LambdaMART{}, []trees.Feature{{Name: "x"}}, slices.Repeat([]boost.Page{page}, 500), nil, 30)
	got := []float64{result.Raw([]float64{1}), result.Raw([]float64{0}), result.Raw([]float64{3}), result.Raw([]float64{2})}
	if !slices.IsSorted(got) || got[0] == got[1] {
		t.Errorf("the scores %v should ascend", got)
	}
}

// The site promotes items that users like less, and users see position n with a chance of 1/n.
func TestPositionBiasIsKeptOutOfTheScores(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	var pages []boost.Page
	for range 6000 {
		type item struct{ promoted, order float64 }
		items := make([]item, 10)
		for i := range items {
			items[i].promoted = float64(rng.IntN(2))
			items[i].order = items[i].promoted + 0.6*rng.NormFloat64()
		}
		slices.SortFunc(items, func(a, b item) int { return cmp.Compare(b.order, a.order) })
		var p boost.Page
		for position, it := range items {
			p.Values = append(p.Values, float32(it.promoted))
			p.Labels = append(p.Labels, label(rng, (0.45-0.15*it.promoted)/float64(position+1)))
		}
		p.Positions = []int32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
		pages = append(pages, p)
	}
	features := []trees.Feature{{Name: "promoted"}}
	propensities, err := boost.EstimatePropensities(t.Context(), features, pages[:5000], pages[5000:], quiet)
	if err != nil {
		t.Fatal(err)
	}
	for position := range int32(10) {
		if got := propensities.At(position); math.Abs(got*float64(position+1)-1) > 0.15 {
			t.Errorf("position %d has the propensity %.3f", position+1, got)
		}
	}
	for name, objective := range objectives {
		misled := train(t, objective, features, pages, nil, 20)
		if misled.Raw([]float64{1}) <= misled.Raw([]float64{0}) {
			t.Errorf("%s is not misled without the correction, so the test proves nothing", name)
		}
		e := trainCorrected(t, objective, features, pages, nil, 60, propensities)
		promoted, other := e.Link.Apply(e.Raw([]float64{1})), e.Link.Apply(e.Raw([]float64{0}))
		if promoted >= other || name == "logistic" && (math.Abs(promoted-0.3) > 0.03 || math.Abs(other-0.45) > 0.03) {
			t.Errorf("%s gives a promoted item %v, and another %v", name, promoted, other)
		}
	}
}

func TestTrainingCanBeCanceled(t *testing.T) {
	features, pages := mixed(10)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := boost.Settings{Objective: boost.Logistic{}, Trees: 10, Leaves: 2, FeatureShare: 1}
	if _, err := boost.Train(ctx, features, pages, nil, s, func(string, int, int) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
