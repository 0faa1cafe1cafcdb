package request

import (
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// sharedReads lets the rows of a page read each key, and make each search, only once. It leaves out what the local cache answers, which is
// quicker to look up again.
type sharedReads struct {
	byKey map[sharedKey]*sharedRead
	// batches has the reads of each call of tier.Reads.Start, by row. A batch's position is its task number.
	batches [][]*sharedRead
	// pending has the reads that have been neither answered nor given up.
	pending  []*sharedRead
	searches map[sharedSearch]*value.List
}

type sharedKey struct {
	source  int
	keyPart string
}

// sharedRead is the read of one key.
type sharedRead struct {
	cell *value.Cell // nil while the read is pending
	err  error
	tier string

	schema *value.Schema
	// unwritten is the node's sums for a counter, as they were before the read.
	unwritten                any
	started, ended, deadline time.Time
}

// sharedSearch identifies a search. row is nil unless the row's params change the search.
type sharedSearch struct {
	source *plan.Source
	row    *row
}

// bytesPerSharedRead is the memory of a sharedRead and of its place in the map.
const bytesPerSharedRead = 256

// startShared is lookUp for a request that shares its reads with other rows.
func (r *Request) startShared(t *task, keys *value.Keys, rows []int32) {
	s := &r.composer.reads
	t.shared = make([]*sharedRead, t.size)
	unasked := r.arena.Ints(len(rows))[:0]
	for _, row := range rows {
		t.shared[row] = s.byKey[sharedKey{t.source.Index, keys.Text(row)}]
		if t.shared[row] == nil {
			unasked = append(unasked, row)
		}
	}
	r.lookUp(t, len(s.batches), keys, unasked)
	if t.pending > 0 {
		r.offerReads(t, keys, unasked)
	}
	t.collect(&r.arena)
}

// offerReads lets other rows join the reads that a task has just started.
func (r *Request) offerReads(t *task, keys *value.Keys, rows []int32) {
	s := &r.composer.reads
	if s.byKey == nil {
		s.byKey = map[sharedKey]*sharedRead{}
	}
	s.batches = append(s.batches, t.shared)
	now := time.Now()
	deadline := r.readDeadline(t.source)
	for _, row := range rows {
		if t.cells[row] != nil {
			continue
		}
		read := &sharedRead{schema: t.source.Schema, started: now, deadline: deadline}
		if t.unwritten != nil {
			read.unwritten = t.unwritten[row]
		}
		t.shared[row] = read
		s.byKey[sharedKey{t.source.Index, strings.Clone(keys.Text(row))}] = read
		s.pending = append(s.pending, read)
	}
	r.composer.page.arena.Charge(t.pending * bytesPerSharedRead)
}

// collect gives a task the results of its shared reads so far, and counts those that are still pending.
func (t *task) collect(a *value.Arena) {
	t.pending = 0
	for row, read := range t.shared {
		if read == nil {
			continue
		}
		t.cells[row] = read.cell
		t.note(read.err)
		if read.cell == nil {
			t.pending++
		}
		if read.unwritten != nil && t.unwritten == nil {
			t.unwritten = a.Refs(t.size)
			clear(t.unwritten)
		}
		if t.unwritten != nil {
			t.unwritten[row] = read.unwritten
		}
	}
}

// soonest returns the first deadline of the pending reads, of which there must be one.
func (s *sharedReads) soonest() time.Time {
	return slices.MinFunc(s.pending, func(a, b *sharedRead) int { return a.deadline.Compare(b.deadline) }).deadline
}

// receive records some results, and gives up the reads that are out of time. A late result still serves the rows that ask afterwards.
func (s *sharedReads) receive(arrivals []tier.Arrival) {
	now := time.Now()
	for _, a := range arrivals {
		read := s.batches[a.Task][a.Row]
		read.cell = a.Cell
		read.err = a.Err
		read.tier = a.Tier
		read.ended = now
	}
	s.pending = slices.DeleteFunc(s.pending, func(read *sharedRead) bool {
		if read.cell == nil && !now.Before(read.deadline) {
			read.cell = read.schema.Failed
			read.err = errTimeout
			read.ended = now
		}
		return read.cell != nil
	})
}

// findShared is findNearest for a request that shares its reads with other rows.
func (r *Request) findShared(s *plan.Source, to value.Value) (*value.List, error) {
	shared := &r.composer.reads
	key := sharedSearch{source: s}
	if r.row != nil && slices.Contains(r.row.OwnSearches, s) {
		key.row = r.row
	}
	if found := shared.searches[key]; found != nil {
		return found, nil
	}
	degraded := len(r.degraded)
	found, err := r.findNearest(s, to)
	if found == nil || len(r.degraded) > degraded { // Each row must hear of its own errors.
		return found, err
	}
	lasting := &r.composer.page.arena
	found = lasting.Pick(found, lasting.Sequence(found.Len()))
	lasting.Index(found)
	if shared.searches == nil {
		shared.searches = map[sharedSearch]*value.List{}
	}
	shared.searches[key] = found
	return found, nil
}
