package vectors

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
)

// Prefilter is a part of a search's Filter whose verdicts the index remembers, so that later searches do not scan what it refused.
//
// A row's id and label never change: a write makes a new row. So a remembered verdict cannot become stale.
type Prefilter struct {
	// Filter must refuse only items that the search's own Filter refuses. Its verdict on an item may depend on nothing else but
	// Condition and Inputs.
	Filter Filter
	// Condition is any comparable value that identifies the Filter's code.
	Condition any
	Inputs    []byte
}

// rememberedPrefilters is how many prefilters a segment remembers. Each takes two bits for a row.
const rememberedPrefilters = 32

// verdicts is what one Prefilter has said about the rows of one segment.
type verdicts struct{ tried, refused sharedBitset }

// recentPrefilters has the prefilters that a segment was last searched with.
type recentPrefilters struct {
	mu     sync.Mutex
	latest []recentPrefilter // the latest first
}

type recentPrefilter struct {
	condition any
	inputs    []byte
	verdicts  *verdicts // nil until the prefilter's second use
}

// verdictsOf returns what a prefilter has said so far. It returns nil if the prefilter is nil or has not been used lately, because
// one whose inputs differ for each user would only waste the memory.
func (s *segment) verdictsOf(p *Prefilter) *verdicts {
	if p.Filter == nil {
		return nil
	}
	r := s.prefilters
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.latest, func(known recentPrefilter) bool {
		return known.condition == p.Condition && bytes.Equal(known.inputs, p.Inputs)
	})
	if at < 0 {
		kept := r.latest[:min(len(r.latest), rememberedPrefilters-1)]
		r.latest = slices.Insert(kept, 0, recentPrefilter{condition: p.Condition, inputs: slices.Clone(p.Inputs)})
		return nil
	}
	used := r.latest[at]
	if used.verdicts == nil {
		used.verdicts = &verdicts{newSharedBitset(s.rows), newSharedBitset(s.rows)}
	}
	copy(r.latest[1:], r.latest[:at])
	r.latest[0] = used
	return used.verdicts
}

// prefilter returns the rows that the search's Prefilter allows. It asks only about those that no search has tried.
func (s *search) prefilter(p *part, rows []candidate) ([]candidate, error) {
	s.untried = s.untried[:0]
	for _, c := range rows {
		if !s.verdicts.tried.has(c.row) {
			s.untried = append(s.untried, c)
		}
	}
	allowed, err := s.ask(s.Prefilter.Filter, p, s.untried)
	if err != nil {
		return nil, err
	}
	for i, c := range s.untried {
		if !allowed[i] {
			s.verdicts.refused.add(c.row)
		}
		s.verdicts.tried.add(c.row)
	}
	return slices.DeleteFunc(rows, func(c candidate) bool { return s.verdicts.refused.has(c.row) }), nil
}

// sharedBitset is a set of rows that searches add to at the same time.
type sharedBitset []atomic.Uint64

func newSharedBitset(rows int) sharedBitset { return make(sharedBitset, rows/64+2) } // window reads one word further

func (s sharedBitset) has(row int32) bool { return s[row/64].Load()&(1<<(row%64)) != 0 }

func (s sharedBitset) add(row int32) { s[row/64].Or(1 << (row % 64)) }

// window returns the bits of the 64 rows that start at a row.
func (s sharedBitset) window(from int) uint64 {
	shift := uint(from) % 64
	return s[from/64].Load()>>shift | s[from/64+1].Load()<<(64-shift)
}
