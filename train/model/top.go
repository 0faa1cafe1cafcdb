package model

import (
	"cmp"
	"slices"
)

// Scored is an item's number and its score. The score has single precision, so that scores which differ only by the
// order of a summation come out equal.
type Scored struct {
	Item  int32
	Score float32
}

func bestFirst(a, b Scored) int {
	if a.Score != b.Score {
		return cmp.Compare(b.Score, a.Score)
	}
	return int(a.Item - b.Item)
}

// topK selects the best of the items that it is offered, among those that score above 0. It can be reused for one list
// after another.
type topK struct {
	keep          int      // the length of a list
	candidates    []Scored // the candidates so far, up to 2 × keep
	minScore      float32  // no lower score can be among the best
	excluded      []bool   // by item
	excludedItems []int32  // the items set in excluded, so that take can clear them quickly
}

func newTopK(items, keep int) *topK { return &topK{keep: keep, excluded: make([]bool, items)} }

// exclude leaves items out of the current list.
func (t *topK) exclude(items ...int32) {
	t.excludedItems = append(t.excludedItems, items...)
	for _, item := range items {
		t.excluded[item] = true
	}
}

// ignoreBelow leaves lower scores out of the current list.
func (t *topK) ignoreBelow(score float64) { t.minScore = max(t.minScore, float32(score)) }

func (t *topK) offer(item int, score float64) {
	if s := float32(score); s >= t.minScore && s > 0 && !t.excluded[item] {
		t.candidates = append(t.candidates, Scored{int32(item), s})
		if len(t.candidates) == 2*t.keep {
			t.cut()
		}
	}
}

// cut sorts the candidates, and drops all but the best.
func (t *topK) cut() {
	slices.SortFunc(t.candidates, bestFirst)
	if len(t.candidates) >= t.keep {
		t.candidates = t.candidates[:t.keep]
		t.minScore = t.candidates[t.keep-1].Score
	}
}

// take returns the current list, best first, and starts a new list.
func (t *topK) take() []Scored {
	t.cut()
	list := append([]Scored(nil), t.candidates...) // an empty list is always nil, whichever worker made it
	for _, item := range t.excludedItems {
		t.excluded[item] = false
	}
	t.candidates = t.candidates[:0]
	t.minScore = 0
	t.excludedItems = t.excludedItems[:0]
	return list
}

// tally is a sparse accumulator: it sums positive amounts for a few items out of many.
type tally struct {
	sums    []float64
	touched []int32
}

func newTally(items int) *tally { return &tally{sums: make([]float64, items)} }

func (t *tally) add(item int32, amount float64) {
	if t.sums[item] == 0 {
		t.touched = append(t.touched, item)
	}
	t.sums[item] += amount
}

// drain yields each item's sum, and leaves the tally empty.
func (t *tally) drain(yield func(item int, sum float64) bool) {
	wanted := true
	for _, item := range t.touched {
		if sum := t.sums[item]; sum != 0 {
			t.sums[item] = 0
			wanted = wanted && yield(int(item), sum)
		}
	}
	t.touched = t.touched[:0]
}
