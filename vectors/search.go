package vectors

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"sync"
	"time"

	"github.com/recod/recod/value"
)

// ErrOutOfTime is the error of a search that its deadline stopped.
var ErrOutOfTime = errors.New("the search ran out of time")

// Query is what to search for.
type Query struct {
	Vector []float64
	// Take is the most results.
	Take int
	// Filter, unless it is nil, says which items may be results. It is asked only about the items that have a chance.
	Filter Filter
	// Prefilter is optional. It makes a repeated search quicker, and changes no result.
	Prefilter Prefilter
	Deadline  time.Time
}

// Filter sets allowed[i] to whether items[i] may be a result. An error ends the search.
type Filter func(items []Item, allowed []bool) error

// Item is what a Filter knows about a vector.
type Item struct {
	ID    string
	Label uint32
}

// The rule by which a search of partitions ends. It scans them in rounds, each of which is a share of the rows scanned so far. It stops
// after a round that gave few of the best results. So the rule adapts to the data, the query and the filter.
const (
	firstRoundRows = 2_000
	roundGrowth    = 0.5
	fewResults     = 0.02
	// leastTracked is the fewest results by which a round is judged.
	leastTracked = 100
)

// A filter that allows less than narrowShare of the sampled rows is narrow. Its best items may be anywhere, so every partition is scanned.
const (
	narrowShare = 0.5
	sampledRows = 256
)

const rowsPerClockRead = 8192

// search is the state of one call of Search.
type search struct {
	Query
	probe
	best
	arena     value.Arena
	ranking   value.Ranking
	bounds    [rowsPerBlock]float32
	verdicts  *verdicts // of the Prefilter, on the part that is being searched; nil if they are not remembered
	unclocked int       // the rows that have been scanned since the clock was read
}

var searches = sync.Pool{New: func() any { return new(search) }}

// Search returns the ids and scores of the nearest vectors, best first, and tied ids in alphabetical order. It returns nothing for a
// query of zeros. If the index has partitions and the filter is not narrow, it can miss a few of the nearest.
func (x *Index) Search(a *value.Arena, q Query) ([]value.Entry, error) {
	if len(x.parts) == 0 {
		return nil, nil
	}
	if len(q.Vector) != x.Dimensions() {
		return nil, fmt.Errorf("the vector to search for has %d numbers, and the stored vectors have %d", len(q.Vector), x.Dimensions())
	}
	if err := Check(q.Vector); err != nil {
		return nil, fmt.Errorf("the vector to search for is invalid: %w", err)
	}
	norm := math.Sqrt(squaredNorm(q.Vector))
	if norm < negligible {
		return nil, nil
	}
	s := searches.Get().(*search)
	defer s.release()
	s.begin(x, q, norm)
	for i := range x.parts {
		if err := s.searchPart(&x.parts[i]); err != nil {
			return nil, err
		}
	}
	results := s.results()
	entries := a.Entries(len(results))
	for i, r := range results {
		entries[i] = value.NewEntry(r.id, r.score*norm)
		if x.parts[0].metric == Cosine {
			entries[i].Score = min(max(r.score, -1), 1)
		}
	}
	return entries, nil
}

// begin readies a search for a query whose vector has the given norm. Until the end, scores are those of a query of norm 1.
func (s *search) begin(x *Index, q Query, norm float64) {
	s.Query = q
	s.Vector = s.arena.Nums(len(q.Vector))
	for i, number := range q.Vector {
		s.Vector[i] = number / norm
	}
	s.quantise(s.Vector, x.parts[0].stride)
	s.unclocked = rowsPerClockRead
	s.best.begin(q.Take)
	if x.parts[0].partitions != nil {
		s.tracked = max(q.Take, leastTracked)
	}
}

// release pools the search, which must not keep an index or a request in memory.
func (s *search) release() {
	s.Query = Query{}
	s.verdicts = nil
	s.forget()
	s.arena.Reset()
	searches.Put(s)
}

func (s *search) searchPart(p *part) (err error) {
	s.verdicts = p.verdictsOf(&s.Prefilter)
	if p.partitions == nil {
		err = s.scanRows(p, 0, p.rows)
	} else {
		err = s.scanPartitions(p)
	}
	if err == nil {
		err = s.admit(p)
	}
	s.settle(p)
	return err
}

func (s *search) scanPartitions(p *part) error {
	isNarrow, err := s.filterIsNarrow(p)
	if err != nil {
		return err
	}
	p.partitions.rank(&s.ranking, &s.arena, &s.probe, 1)
	scanned := 0
	roundEnd := firstRoundRows
	for next, ok := s.ranking.Next(); ok; next, ok = s.ranking.Next() {
		from, to := p.partitions.starts[next], p.partitions.starts[next+1]
		if err := s.scanRows(p, from, to); err != nil {
			return err
		}
		scanned += to - from
		if isNarrow || scanned < roundEnd {
			continue
		}
		if err := s.admit(p); err != nil {
			return err
		}
		if len(s.floors) == s.tracked && float64(s.entered) <= fewResults*float64(s.tracked) {
			break
		}
		s.entered = 0
		roundEnd = scanned + int(roundGrowth*float64(scanned))
	}
	return nil
}

func (s *search) filterIsNarrow(p *part) (bool, error) {
	if s.Filter == nil {
		return false, nil
	}
	for i := range sampledRows {
		s.offered = append(s.offered, candidate{row: int32(i * p.rows / sampledRows)})
	}
	allowed, err := s.takeAllowed(p)
	return float64(len(allowed)) < narrowShare*sampledRows, err
}

// scanRows offers the rows of a range that have a chance of being results.
func (s *search) scanRows(p *part, from, to int) error {
	for ; from < to; from += rowsPerBlock {
		rows := min(rowsPerBlock, to-from)
		s.unclocked += rows
		if s.unclocked >= rowsPerClockRead {
			s.unclocked = 0
			if time.Until(s.Deadline) <= 0 {
				return ErrOutOfTime
			}
		}
		s.scanBlock(p, from, rows)
		if len(s.offered) >= offersPerBatch {
			if err := s.admit(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// scanBlock is scanRows for up to 64 rows. It scans only from the first to the last row that the Prefilter has not refused.
func (s *search) scanBlock(p *part, from, rows int) {
	open := uint64(1)<<rows - 1
	if s.verdicts != nil {
		open &^= s.verdicts.refused.window(from)
	}
	if open == 0 {
		return
	}
	skipped := bits.TrailingZeros64(open)
	from += skipped
	open >>= skipped
	eachBit(open&p.scan(&s.probe, from, bits.Len64(open), s.floor, &s.bounds), func(i int) {
		s.offered = append(s.offered, candidate{int32(from + i), s.bounds[i]})
	})
}
