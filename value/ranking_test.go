package value

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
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
	}
	var ranking Ranking
	for range 300 {
		a, size := &Arena{}, random.IntN(500)
		rows := a.Sequence(size)
		random.Shuffle(size, func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		rows = rows[size/5:]
		given, want := slices.Clone(rows), slices.Clone(rows)
		keys := make([][]float64, random.IntN(4))
		for k := range keys {
			draw := draws[random.IntN(len(draws))]
			for range size {
				keys[k] = append(keys[k], draw())
			}
			slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(keys[k][b], keys[k][a]) })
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
