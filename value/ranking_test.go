package value

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestARankingIsAStableSortByEachKeyInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draws := []func() float64{
		random.NormFloat64,
		func() float64 { return float64(random.IntN(3)) },
		func() float64 { return 1 + float64(random.IntN(50))*1e-15 },
		func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(2000)-1000) },
		func() float64 {
			return []float64{0, math.Copysign(0, -1), math.Inf(-1), math.MaxFloat64}[random.IntN(4)]
		},
		func() float64 { return float64(random.IntN(5)-2) * math.SmallestNonzeroFloat64 },
		func() float64 { return []float64{math.Inf(1), math.Inf(-1), 5e-324, random.Float64()}[random.IntN(4)] },
		func() float64 { return -1 - math.Ldexp(random.Float64(), -random.IntN(53)) },
		func() float64 { return Bit(random.IntN(30) == 0) },
		func() float64 { return scoreShapes["long_tail"](random, 0) },
		func() float64 { return 0 },
	}
	var ranking Ranking
	for range 1000 {
		a, size := &Arena{}, random.IntN(5<<random.IntN(11))
		rows := a.Sequence(size)
		random.Shuffle(size, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		rows = rows[size/5:]
		keys := make([][]float64, random.IntN(4))
		for k := range keys {
			draw := draws[random.IntN(len(draws))]
			for range size {
				keys[k] = append(keys[k], draw())
			}
		}
		given, want := slices.Clone(rows), stablySorted(rows, keys)
		if random.IntN(5) == 0 { // the rows are in order already, but perhaps for the best one
			late := min(random.IntN(2), len(rows))
			rows = slices.Concat(want[late:], want[:late])
			given, want = slices.Clone(rows), stablySorted(rows, keys)
		}
		ranking.Start(a, rows, keys...)
		for _, want := range want[:random.IntN(len(want)+1)] {
			if got, _ := ranking.Next(); got != want {
				t.Fatalf("the next is %d, want %d", got, want)
			}
		}
		if got := ranking.First(size); !slices.Equal(got, want) || !slices.Equal(rows, given) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	}
}

func stablySorted(rows []int32, keys [][]float64) []int32 {
	rows = slices.Clone(rows)
	for _, key := range keys {
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(key[b], key[a]) })
	}
	return rows
}

// scoreShapes draw the score of a row, as real requests have them.
var scoreShapes = map[string]func(random *rand.Rand, row int) float64{
	"uniform":    func(random *rand.Rand, _ int) float64 { return random.Float64() },
	"signed":     func(random *rand.Rand, _ int) float64 { return random.NormFloat64() },
	"flag":       func(random *rand.Rand, _ int) float64 { return Bit(random.IntN(4) == 0) },
	"in_order":   func(_ *rand.Rand, row int) float64 { return 1 / float64(1+row) },
	"reciprocal": func(random *rand.Rand, _ int) float64 { return 1 / float64(60+random.IntN(200)) },
	"long_tail": func(random *rand.Rand, _ int) float64 {
		if random.IntN(3) == 0 {
			return float64(random.IntN(3)) / 8
		}
		return math.Exp(2 * random.NormFloat64())
	},
}

// BenchmarkRanking reads the first 25 rows, or all of them. Each case has many inputs, since a CPU learns the
// branches of a single one. The last shape of a case decides the order.
func BenchmarkRanking(b *testing.B) {
	for _, size := range []struct{ read, rows int }{{25, 350}, {25, 3000}, {100, 100}, {400, 400}, {1500, 1500}, {3000, 3000}} {
		for _, shapes := range []string{"uniform", "signed", "in_order", "reciprocal", "long_tail", "reciprocal,uniform", "uniform,long_tail", "uniform,flag"} {
			b.Run(fmt.Sprintf("%d_of_%d/%s", size.read, size.rows, shapes), func(b *testing.B) {
				random := rand.New(rand.NewPCG(1, 2))
				inputs := make([][][]float64, 100_000/size.rows)
				for i := range inputs {
					for shape := range strings.SplitSeq(shapes, ",") {
						key := make([]float64, size.rows)
						for row := range key {
							key[row] = scoreShapes[shape](random, row)
						}
						inputs[i] = append(inputs[i], key)
					}
				}
				rows := Heap.Sequence(size.rows)
				var arena Arena
				var ranking Ranking
				for i := 0; b.Loop(); i++ {
					arena.Reset()
					ranking.Start(&arena, rows, inputs[i%len(inputs)]...)
					if size.read == size.rows {
						ranking.First(size.rows)
						continue
					}
					for range size.read {
						ranking.Next()
					}
				}
			})
		}
	}
}
