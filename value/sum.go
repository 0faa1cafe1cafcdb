package value

import (
	"math"
	"math/bits"
)

// Sum adds up weighted lists, and notes which list added most to each id.
type Sum struct {
	Union
	sums []float64 // by position
	// most has, by position, the largest score that one list has added, as an integer of the same order. Its lowest bits, those of
	// listMask, are replaced by the complement of that list's index. So one max keeps both, and a tie goes to the earlier list.
	most     []uint64
	listMask uint64
}

// Start begins a Sum, on the terms of Union.Start.
func (s *Sum) Start(a *Arena, lists []*List, limit int) {
	s.Union.Start(a, lists, limit)
	s.sums = a.Nums(s.capacity)
	s.most = a.Words(s.capacity)
	s.listMask = 1<<bits.Len(uint(len(lists))) - 1
}

// Add adds the scores of lists[i], multiplied by a weight. It adds none if the Sum overflows.
func (s *Sum) Add(i int, l *List, weight float64) {
	known := s.Len()
	positions := s.Include(l)
	if s.overflowed {
		return
	}
	sums := s.sums[:s.Len()]
	most := s.most[:len(sums)]
	clear(sums[known:])
	clear(most[known:])
	mask := s.listMask
	for rank, score := range s.arena.ScoresOf(l)[:len(positions)] {
		at := positions[rank]
		score = float64(score * weight) // The conversion forbids a fused multiply-add, which rounds differently.
		sums[at] += score
		most[at] = max(most[at], (ascending(score)|mask)^uint64(i))
	}
}

// ascending returns an unsigned integer that rises with x.
func ascending(x float64) uint64 {
	signed := flipNegative(int64(math.Float64bits(x + 0))) // Adding 0 turns -0 into 0.
	return uint64(signed) ^ 1<<63
}

// BestFirst returns the sums as a sorted list, or nil if one of them is not finite. An id's Because is the name of the list that
// added most to it. names is indexed as the lists are.
func (s *Sum) BestFirst(names []string) *List {
	a := s.arena
	sums := s.sums[:s.Len()]
	if !AllFinite(sums) {
		return nil
	}
	order := a.descendingOrder(sums)
	sorted := a.Pick(s.list(sums), order)
	because := a.Ints(len(order))
	most := s.most
	mask := s.listMask
	for i, at := range order {
		because[i] = int32(^most[at] & mask)
	}
	sorted.because = because
	sorted.elements = names
	return sorted
}
