package model

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/recod/recod/train/watchlog"
)

// randomLog has few times, and so many ties. Its watches have weights from 0 to 9.
func randomLog(users, items, watches int) *Trainer {
	var c watchlog.Collector
	rng := rand.New(rand.NewPCG(1, 2))
	for range watches {
		user := c.User(fmt.Sprint(rng.IntN(users)), 0)
		item := c.Item(fmt.Sprint(int(float64(items) * rng.Float64() * rng.Float64())))
		c.AddWeighted(user, item, rng.Int64N(8), float32(rng.IntN(10)))
	}
	return trainerOf(&c)
}

func trainerOf(c *watchlog.Collector) *Trainer {
	return &Trainer{Log: c.Finish(watchlog.Latest), Progress: func(string, int, int) {}}
}

// matrixOf returns a row for each user, with the weights of their watches.
func matrixOf(t *Trainer, r Recency) *mat.Dense {
	x := mat.NewDense(len(t.Users), len(t.Items), nil)
	for user := range t.Users {
		times := t.Times(user)
		for i, item := range t.Watched(user) {
			var weights []float64 // of the places that the watch could have
			for place, at := range times {
				age := len(times) - 1 - place
				if at == times[i] && age < r.Count {
					weights = append(weights, math.Pow(r.Decay, float64(age)))
				} else if at == times[i] {
					weights = append(weights, 0)
				}
			}
			x.Set(user, int(item), stat.Mean(weights, nil)*t.WatchedWeights(user).Relative(i))
		}
	}
	return x
}

var everything = Recency{Count: 1000, Decay: 1}

func product(a, b mat.Matrix) *mat.Dense {
	var p mat.Dense
	p.Mul(a, b)
	return &p
}

// expectBest checks that a list has the best of the positive scores, in order, without the barred items.
func expectBest(t *testing.T, got []Scored, scores []float64, keep int, excluded ...int32) {
	t.Helper()
	var want []float64
	for item, score := range scores {
		if score > 1e-9 && !slices.Contains(excluded, int32(item)) {
			want = append(want, score)
		}
	}
	slices.Sort(want)
	slices.Reverse(want)
	near := func(s Scored, x float64) bool { return math.Abs(float64(s.Score)-x) < 1e-5*x+1e-9 }
	if !slices.EqualFunc(got, want[:min(len(want), keep)], near) || !slices.IsSortedFunc(got, bestFirst) ||
		slices.ContainsFunc(got, func(s Scored) bool { return !near(s, scores[s.Item]) || slices.Contains(excluded, s.Item) }) {
		t.Fatalf("got %v, want the scores %v", got, want[:min(len(want), keep)])
	}
}

func TestCosineFollowsItsFormula(t *testing.T) {
	log := randomLog(60, 40, 500)
	x, c, from := matrixOf(log, everything), Cosine{Shrink: 3, Neighbours: 5}, Recency{4, 0.7}
	both, pruned := product(x.T(), x), mat.NewDense(len(log.Items), len(log.Items), nil)
	for i, list := range c.Similar(log) {
		scores := make([]float64, len(log.Items))
		for j := range scores {
			scores[j] = both.At(i, j) / (math.Sqrt(both.At(i, i)*both.At(j, j)) + 3)
		}
		expectBest(t, list, scores, 5, int32(i))
		for _, s := range list {
			pruned.Set(i, int(s.Item), scores[s.Item])
		}
	}
	scores := product(matrixOf(log, from), pruned)
	for user, list := range c.Personal(log, from, 6) {
		expectBest(t, list, scores.RawRowView(user), 6, log.Watched(user)...)
	}
}

// directEASE returns the weights of the model of x's columns.
func directEASE(t *testing.T, x mat.Matrix, lambda float64) *mat.Dense {
	gram := product(x.T(), x)
	for i := range gram.RawMatrix().Rows {
		gram.Set(i, i, gram.At(i, i)+lambda)
	}
	var p, weights mat.Dense
	if err := p.Inverse(gram); err != nil {
		t.Fatal(err)
	}
	weights.Apply(func(_, j int, v float64) float64 { return -v / p.At(j, j) }, &p)
	return &weights
}

func TestEASEIsExactFromEitherSide(t *testing.T) {
	for _, log := range []*Trainer{randomLog(200, 170, 3000), randomLog(30, 120, 600)} {
		e, from := EASE{Lambda: 5, Size: min(len(log.Users), len(log.Items))}, Recency{4, 0.7}
		weights := directEASE(t, matrixOf(log, everything), 5)
		for item, list := range e.Similar(log, 7) {
			expectBest(t, list, weights.RawRowView(item), 7, int32(item))
		}
		scores := product(matrixOf(log, from), weights)
		for user, list := range e.Personal(log, from, 7) {
			expectBest(t, list, scores.RawRowView(user), 7, log.Watched(user)...)
		}
	}
}

func TestAnItemPastTheSizeOfEASEIsAddedAlone(t *testing.T) {
	const size = 20
	log := randomLog(80, 120, 1200)
	x, lists := matrixOf(log, everything), EASE{Lambda: 5, Size: size}.Similar(log, 7)
	if len(lists) != len(log.Items) || len(lists) < size+65 {
		t.Fatalf("there are %d lists for %d items", len(lists), len(log.Items))
	}
	for item := size; item < len(lists); item++ {
		var bordered mat.Dense
		bordered.Augment(x.Slice(0, len(log.Users), 0, size), x.ColView(item))
		expectBest(t, lists[item], directEASE(t, &bordered, 5).RawRowView(size), 7, size)
	}
}

func TestALSReachesAMinimumOfItsLoss(t *testing.T) {
	log, a := randomLog(60, 40, 700), ALS{Factors: 6, Sweeps: 200, Lambda: 2, Alpha: 4}
	f, x := a.fit(log), matrixOf(log, everything)
	scores := product(f.users, f.items.T())
	var errs mat.Dense
	errs.Apply(func(i, j int, score float64) float64 {
		return (1 + a.Alpha*x.At(i, j)) * (score - math.Ceil(min(x.At(i, j), 1)))
	}, scores)
	for side, gradient := range map[*mat.Dense]*mat.Dense{f.users: product(&errs, f.items), f.items: product(errs.T(), f.users)} {
		gradient.Apply(func(i, j int, v float64) float64 { return v + a.Lambda*side.At(i, j) }, gradient)
		if size := mat.Norm(side, 2); size < 1 || mat.Norm(gradient, 2) > 0.01*size {
			t.Errorf("at vectors of size %v the gradient is %v", size, mat.Norm(gradient, 2))
		}
	}
	for user, list := range a.Personal(log, 3) {
		expectBest(t, list, scores.RawRowView(user), 3, log.Watched(user)...)
	}
}

func TestResultsAreTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	on := func(cores int) []any {
		runtime.GOMAXPROCS(cores)
		log, e := randomLog(300, 300, 4000), EASE{Lambda: 5, Size: 200}
		return []any{
			e.Similar(log, 5), e.Personal(log, everything, 5), Cosine{1, 5}.Personal(log, everything, 5),
			ALS{Factors: 4, Sweeps: 2, Alpha: 4}.fit(log), Next{Window: Unbounded, Ahead: 3, Decay: 0.5, Shrink: 1}.Similar(log, 5),
		}
	}
	one, seven := on(1), on(7)
	for i := range one {
		if !reflect.DeepEqual(one[i], seven[i]) {
			t.Errorf("result %d differs", i)
		}
	}
}

func TestTiesGoToTheLowerNumber(t *testing.T) {
	best := newTopK(20, 2)
	for item := 19; item >= 0; item-- {
		best.offer(item, 1)
	}
	if got := best.take(); !slices.Equal(got, []Scored{{0, 1}, {1, 1}}) {
		t.Errorf("got %v", got)
	}
}
