package value

import "math"

// Sum adds up weighted lists, and notes which list added most to each id.
type Sum struct {
	Union
	totals []total // by position
}

// total is what the lists have added to one id.
type total struct {
	sum float64
	// most is the largest score that one list has added, as an integer of the same order, and mostBy is that list. Go compiles a
	// choice between integers to no branch, and this branch would often be mispredicted.
	most   int64
	mostBy int
}

// Start begins a Sum, on the terms of Union.Start.
func (s *Sum) Start(a *Arena, lists []*List, limit int) {
	s.Union.Start(a, lists, limit)
	s.totals = a.totals.take(a, s.capacity)[:0]
}

// Add adds the scores of lists[i], multiplied by a weight. It adds none if the Sum overflows.
func (s *Sum) Add(i int, l *List, weight float64) {
	positions := s.Include(l)
	if s.overflowed {
		return
	}
	for len(s.totals) < s.Len() {
		s.totals = append(s.totals, total{most: math.MinInt64})
	}
	totals := s.totals
	for rank, score := range s.arena.ScoresOf(l)[:len(positions)] {
		t := &totals[positions[rank]]
		score = float64(score * weight) // The conversion forbids a fused multiply-add, which rounds differently.
		t.sum += score
		added := flipNegative(int64(math.Float64bits(score + 0))) // Adding 0 turns -0 into 0.
		mostBy := t.mostBy
		if added > t.most {
			mostBy = i
		}
		t.mostBy = mostBy
		t.most = max(t.most, added)
	}
}

// BestFirst returns the sums as a sorted list, or nil if one of them is not finite. An id's Because is the name of the list that
// added most to it. names is indexed as the lists are.
func (s *Sum) BestFirst(names []string) *List {
	a := s.arena
	sums := a.Nums(len(s.totals))
	for i := range s.totals {
		sums[i] = s.totals[i].sum
	}
	if !AllFinite(sums) {
		return nil
	}
	order := a.descendingOrder(sums)
	sorted := a.Pick(s.list(sums), order)
	because := a.Texts(len(order))
	for i, at := range order {
		because[i] = names[s.totals[at].mostBy]
	}
	sorted.Because = because
	return sorted
}
