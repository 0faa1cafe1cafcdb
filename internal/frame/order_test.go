package frame

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/recod/recod/internal/value"
)

func TestSortingAllIsTheSameAsTakingOneAtATime(t *testing.T) {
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
	for range 300 {
		var f Frame
		f.Reset(&value.Arena{}, make([]string, random.IntN(500)), nil, 0)
		random.Shuffle(f.Size(), func(i, j int) { f.rows[i], f.rows[j] = f.rows[j], f.rows[i] })
		f.Keep(func(int32) bool { return random.IntN(5) > 0 })
		for range 1 + random.IntN(3) {
			key, draw := make([]float64, f.Size()), draws[random.IntN(len(draws))]
			for i := range key {
				key[i] = draw()
			}
			f.OrderBy(key)
		}
		want, ranking := make([]int32, len(f.Rows())), f.Ranking()
		for i := range want {
			want[i], _ = ranking.Next()
		}
		if got := f.Ordered(); !slices.Equal(got, want) {
			t.Fatalf("got  %v\nwant %v", got, want)
		}
	}
}
