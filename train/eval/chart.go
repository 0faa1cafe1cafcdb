package eval

import (
	"container/heap"
	"math"
	"slices"
)

// chart ranks items by counts that only grow. It is a heap, so neither a count nor a page costs time for every item.
type chart struct {
	ids []string // by item
	// levels has the base-2 logarithm of each item's count. The counts themselves would overflow, since a later watch
	// weighs exponentially more.
	levels    []float64
	ranked    []int32 // a heap of the items that have a count
	positions []int   // by item: its position in ranked

	pages        int   // how many pages top has made
	excludedFrom []int // by item: the last of those pages that had to leave it out
}

func newChart(ids []string) *chart {
	n := len(ids)
	return &chart{ids: ids, levels: slices.Repeat([]float64{math.Inf(-1)}, n), positions: make([]int, n), excludedFrom: make([]int, n)}
}

// level returns the logarithm of an item's count.
func (c *chart) level(item int32) float64 {
	if item == notInLog {
		return math.Inf(-1)
	}
	return c.levels[item]
}

// add adds 2 to the power of level to an item's count.
func (c *chart) add(item int32, level float64) {
	old := c.levels[item]
	c.levels[item] = max(old, level) + math.Log2(1+math.Exp2(-math.Abs(old-level)))
	if math.IsInf(old, -1) {
		heap.Push(c, item)
	} else {
		heap.Fix(c, c.positions[item])
	}
}

// top returns the n best items that are not in except.
func (c *chart) top(n int, except []int32) (page []int32) {
	c.pages++
	for _, item := range except {
		c.excludedFrom[item] = c.pages
	}
	var taken []int32
	for len(page) < n && c.Len() > 0 {
		item := heap.Pop(c).(int32)
		taken = append(taken, item)
		if c.excludedFrom[item] != c.pages {
			page = append(page, item)
		}
	}
	for _, item := range taken {
		heap.Push(c, item)
	}
	return page
}

func (c *chart) Len() int { return len(c.ranked) }

func (c *chart) Less(i, j int) bool {
	a, b := c.ranked[i], c.ranked[j]
	return c.levels[a] > c.levels[b] || c.levels[a] == c.levels[b] && c.ids[a] < c.ids[b]
}

func (c *chart) Swap(i, j int) {
	c.ranked[i], c.ranked[j] = c.ranked[j], c.ranked[i]
	c.positions[c.ranked[i]] = i
	c.positions[c.ranked[j]] = j
}

func (c *chart) Push(item any) {
	c.positions[item.(int32)] = len(c.ranked)
	c.ranked = append(c.ranked, item.(int32))
}

func (c *chart) Pop() any {
	last := c.ranked[len(c.ranked)-1]
	c.ranked = c.ranked[:len(c.ranked)-1]
	return last
}
