package model

import (
	"cmp"
	"slices"
)

// Scored is an item of a list. A score has single precision, so that those which differ only by the
// order of a sum tie.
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

// top picks the best of the items that it is offered, among those that score above 0.
type top struct {
	keep   int
	held   []Scored
	least  float32 // no lower score can be among the best
	barred []bool  // by item
	bars   []int32
}

func newTop(items, keep int) *top { return &top{keep: keep, barred: make([]bool, items)} }

// bar leaves items out of the present list.
func (t *top) bar(items ...int32) {
	t.bars = append(t.bars, items...)
	for _, item := range items {
		t.barred[item] = true
	}
}

// ignoreBelow leaves lower scores out of the present list.
func (t *top) ignoreBelow(score float64) { t.least = max(t.least, float32(score)) }

func (t *top) offer(item int, score float64) {
	if s := float32(score); s >= t.least && s > 0 && !t.barred[item] {
		t.held = append(t.held, Scored{int32(item), s})
		if len(t.held) == 2*t.keep {
			t.cut()
		}
	}
}

func (t *top) cut() {
	slices.SortFunc(t.held, bestFirst)
	if len(t.held) >= t.keep {
		t.held = t.held[:t.keep]
		t.least = t.held[t.keep-1].Score
	}
}

// take returns the list, best first, and starts another.
func (t *top) take() []Scored {
	t.cut()
	list := append([]Scored(nil), t.held...) // nil if it is empty, whatever this top held before
	for _, item := range t.bars {
		t.barred[item] = false
	}
	t.held = t.held[:0]
	t.least = 0
	t.bars = t.bars[:0]
	return list
}

// tally sums positive amounts for a few of many items.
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
