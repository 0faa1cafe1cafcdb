package vectors

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	// offersPerBatch is how many rows a Filter is asked about at once, at least.
	offersPerBatch = 128
	// mostUnsettled bounds the memory of a search among vectors that nearly all tie.
	mostUnsettled = 4096
)

// best keeps the rows that may be among a search's results. A row is first offered by a scan, then admitted by the filter, and lastly
// settled by its exact score.
type best struct {
	// floors is a heap of the highest scores that admitted rows are sure to reach, with the lowest first. It has up to tracked of them.
	floors  []float32
	tracked int
	// floor is the score that a row must be able to reach. Like floors, it is in the probe's unit.
	floor float32
	// entered counts the rows that have entered floors.
	entered int

	offered, admitted []candidate
	settled           []result

	untried []candidate
	items   []Item
	allowed []bool
}

// candidate is a row, with the most that it can score.
type candidate struct {
	row   int32
	bound float32
}

type result struct {
	id    string
	score float64
}

func (b *best) begin(tracked int) {
	*b = best{
		tracked: tracked, floor: float32(math.Inf(-1)),
		floors: b.floors[:0], offered: b.offered[:0], admitted: b.admitted[:0], settled: b.settled[:0],
		untried: b.untried, items: b.items, allowed: b.allowed,
	}
}

// forget drops the references to an index's ids.
func (b *best) forget() {
	clear(b.settled[:cap(b.settled)])
	clear(b.items[:cap(b.items)])
}

// takeAllowed empties the offered rows, and returns those that have not been removed and that the filter allows.
func (s *search) takeAllowed(p *part) (_ []candidate, err error) {
	rows := s.offered
	s.offered = rows[:0]
	if p.removed != nil {
		rows = slices.DeleteFunc(rows, func(c candidate) bool { return p.removed.has(int(c.row)) })
	}
	if s.Filter == nil {
		return rows, nil
	}
	if s.verdicts != nil {
		rows, err = s.prefilter(p, rows)
		if err != nil {
			return nil, err
		}
	}
	allowed, err := s.ask(s.Filter, p, rows)
	kept := rows[:0]
	for i, c := range rows {
		if allowed[i] {
			kept = append(kept, c)
		}
	}
	return kept, err
}

// ask returns a filter's verdict on each of some rows. The result is valid until the next call.
func (b *best) ask(filter Filter, p *part, rows []candidate) (allowed []bool, _ error) {
	if len(rows) == 0 {
		return nil, nil
	}
	b.items = b.items[:0]
	for _, c := range rows {
		b.items = append(b.items, Item{p.ids.at(int(c.row)), p.labels[c.row]})
	}
	b.allowed = append(b.allowed[:0], make([]bool, len(rows))...)
	return b.allowed, filter(b.items, b.allowed)
}

// admit takes the offered rows that are allowed, and raises the floor by them.
func (s *search) admit(p *part) error {
	allowed, err := s.takeAllowed(p)
	for _, c := range allowed {
		if c.bound >= s.floor {
			s.admitted = append(s.admitted, c)
			s.raiseFloor(c.bound - 2*s.slack*p.scales[c.row])
		}
	}
	if len(s.admitted) > mostUnsettled+2*s.tracked {
		s.settle(p)
	}
	return err
}

// raiseFloor notes that one more row is sure to reach a score.
func (b *best) raiseFloor(score float32) {
	if len(b.floors) < b.tracked {
		b.floors = append(b.floors, score)
		b.entered++
		if len(b.floors) == b.tracked {
			slices.Sort(b.floors) // A sorted slice is a heap.
			b.floor = b.floors[0]
		}
		return
	}
	if score <= b.floor {
		return
	}
	b.entered++
	at := 0
	for child := 1; child < len(b.floors); child = 2*at + 1 {
		if child+1 < len(b.floors) {
			// The sign bit picks the lower child. A branch would be mispredicted half of the time.
			child += int(math.Float32bits(b.floors[child+1]-b.floors[child]) >> 31)
		}
		if b.floors[child] >= score {
			break
		}
		b.floors[at] = b.floors[child]
		at = child
	}
	b.floors[at] = score
	b.floor = b.floors[0]
}

// settle computes the exact scores of the admitted rows that still have a chance, and keeps the best.
func (s *search) settle(p *part) {
	rows := slices.DeleteFunc(s.admitted, func(c candidate) bool { return c.bound < s.floor })
	// The rows are far apart in memory. In a loop that does little else, the processor fetches many of them at once.
	first := len(s.settled)
	for _, c := range rows {
		s.settled = append(s.settled, result{id: p.ids.at(int(c.row))})
		p.prefetch(int(c.row))
	}
	for i, c := range rows {
		s.settled[first+i].score = p.dot(int(c.row), s.Vector)
	}
	s.admitted = s.admitted[:0]
	if len(s.settled) > mostUnsettled+s.Take {
		s.settled = s.results()
	}
}

// results returns the best of the settled rows, in order.
func (s *search) results() []result {
	slices.SortFunc(s.settled, func(a, b result) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return strings.Compare(a.id, b.id)
	})
	return s.settled[:min(len(s.settled), s.Take)]
}
