package engine_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// These hold diversify to its formulas, worked out in full at each position.

func cosine(a, b []float64) float64 {
	if lengths := floats.Norm(a, 2) * floats.Norm(b, 2); lengths > 0 {
		return floats.Dot(a, b) / lengths
	}
	return 0
}

func directMMR(window [][]float64, next []float64) float64 {
	var similarities []float64
	for _, v := range window {
		similarities = append(similarities, cosine(v, next))
	}
	if similarities == nil {
		return 0
	}
	return -slices.Max(similarities)
}

func directDPP(window [][]float64, next []float64) float64 {
	logDeterminant := func(vectors [][]float64) float64 {
		if len(vectors) == 0 {
			return 0
		}
		kernel := mat.NewDense(len(vectors), len(vectors), nil)
		kernel.Apply(func(i, j int, _ float64) float64 {
			if i == j {
				return 1
			}
			return 0.99 * cosine(vectors[i], vectors[j])
		}, kernel)
		return math.Log(mat.Det(kernel))
	}
	return logDeterminant(append(slices.Clone(window), next)) - logDeterminant(window)
}

func TestDiversifyFollowsItsFormulas(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for trial := range 80 {
		const n = 25
		method, by := []string{"mmr", "dpp"}[trial%2], []string{"vec", "tags"}[trial/2%2]
		strength, window, top := rng.Float64(), 2+rng.IntN(8), 10+rng.IntN(20)
		data, vectors, scores, entries := map[string][]byte{}, make([][]float64, n), make([]float64, n), ""
		for i := range n {
			tags := []string{}
			vectors[i], scores[i] = make([]float64, 4), 100-3*float64(i)-rng.Float64()
			for d := range vectors[i] {
				if by == "vec" && i != 3 {
					vectors[i][d] = rng.NormFloat64()
				} else if by == "tags" && rng.IntN(3) == 0 {
					vectors[i][d], tags = 1, append(tags, fmt.Sprint("t", d))
				}
			}
			data[fmt.Sprint("v_", i)], entries = record("vec", vectors[i], "tags", tags), entries+fmt.Sprintf("%d:%v ", i, scores[i])
		}
		data["all"] = list(entries)

		var want []string
		var placed [][]float64
		left, least := strings.Fields(numbered("", n)), scores[min(top, n)-1]
		for len(want) < min(top, n) {
			best, most := 0, math.Inf(-1)
			for at, id := range left[:min(top, n)-len(want)] {
				var i int
				_, _ = fmt.Sscan(id, &i)
				novelty := map[string]func([][]float64, []float64) float64{"mmr": directMMR, "dpp": directDPP}[method]
				worth := (1-strength)*(scores[i]-least)/(scores[0]-least) + strength*novelty(placed[max(0, len(placed)-window+1):], vectors[i])
				if worth > most {
					best, most = at, worth
				}
			}
			var i int
			_, _ = fmt.Sscan(left[best], &i)
			want, placed = append(want, left[best]), append(placed, vectors[i])
			left = slices.Delete(left, best, best+1)
		}
		t.Run(method+" by "+by, func(t *testing.T) {
			open(t, fmt.Sprintf(`
sources:
  all: {type: list, key: all}
  video: {type: record, key: "v_{item.id}", fields: {vec: vector, tags: list}}
scenes:
  home: {timeout: 1m, recall: [all], merge: sum, limit: 30, steps: [diversify: {by: video.%s, method: %s, strength: %v, window: %d, top: %d}]}`,
				by, method, strength, window, top), data).expect(strings.Join(append(want, left...), " "))
		})
	}
}
