package model

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/recod/recod/train/watchlog"
)

// meanWeight tries every pair of places that two of a user's watches could have.
func meanWeight(n Next, times []int64, watch, follower int) float64 {
	if n.Backward {
		watch, follower = follower, watch
	}
	var weights []float64
	for i := range times {
		for j := range times {
			switch {
			case i == j || times[i] != times[watch] || times[j] != times[follower]:
			case i < j && j-i <= n.Ahead:
				weights = append(weights, math.Pow(n.Decay, float64(j-i-1)))
			default:
				weights = append(weights, 0)
			}
		}
	}
	return stat.Mean(weights, nil)
}

func TestNextIsTheMeanOverEveryOrderOfATie(t *testing.T) {
	expectMeanWeights(t, Next{Window: Unbounded, Ahead: 4, Decay: 0.6, Shrink: 2})
	expectMeanWeights(t, Next{Window: Unbounded, Ahead: 4, Decay: 0.6, Shrink: 2, Backward: true})
}

func expectMeanWeights(t *testing.T, n Next) {
	log := randomLog(60, 40, 900)
	x := matrixOf(log, everything)
	scores := mat.NewDense(len(log.Items), len(log.Items), nil)
	for user := range log.Users {
		for i, item := range log.Watched(user) {
			row := scores.RawRowView(int(item))
			watches := mat.Sum(x.ColView(int(item)))
			for j, other := range log.Watched(user) {
				if i != j {
					row[other] += meanWeight(n, log.Times(user), i, j) * x.At(user, int(item)) * x.At(user, int(other)) / (watches + n.Shrink)
				}
			}
		}
	}
	for item, list := range n.Similar(log, 40) {
		expectBest(t, list, scores.RawRowView(item), 40)
	}
}

func TestNextTakesASymmetricSampleOfALargeTie(t *testing.T) {
	var c watchlog.Collector
	for item := range 400 {
		c.Add("ann", fmt.Sprint(item), 1)
	}
	lists := Next{Window: Unbounded, Ahead: 5, Decay: 0.5}.Similar(trainerOf(&c), 400)
	for item, list := range lists {
		if len(list) != 64 {
			t.Fatalf("item %d has %d followers", item, len(list))
		}
		for _, follower := range list {
			if !slices.Contains(lists[follower.Item], Scored{int32(item), follower.Score}) {
				t.Fatalf("%v follows %d, but not the other way round", follower, item)
			}
		}
	}
}
