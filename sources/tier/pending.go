package tier

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/value"
)

// pending gives a source that has counters the node's unwritten sums for its keys. The sums are pooled by where the keys
// are, so they outlive a reload, and every source that reads those keys sees them.
func (c connector) pending(s *source) (err error) {
	if !s.Schema.HasCounters() {
		return nil
	}
	identity := "sums of a " + s.Schema.Type.String()
	for _, tier := range s.Storage {
		identity += fmt.Sprintf(" in %s at %s", tier.Location(), tier.Store.Location())
	}
	s.pending, err = hold(c.Lease, "source "+s.Name, identity, func() (*counter.Pending, error) { return counter.NewPending(), nil })
	return err
}

// Unwritten returns, by row, the node's unwritten sums for keys of a source that has counters. It returns nil if there are
// none. Call it before Start, and pass its result to Count once the keys have been read.
func (r *Reads) Unwritten(planned *plan.Source, keyParts *value.Keys, rows []int32) []any {
	pending := r.reader.sources[planned.Index].pending
	memo := r.reader.Memo()
	if memo == nil && pending.Size() == 0 {
		return nil
	}
	unwritten := r.arena.Refs(keyParts.Len())
	clear(unwritten)
	for _, row := range rows {
		if memo == nil {
			unwritten[row] = pending.Get(keyParts.Text(row), keyParts.Hash(row))
		} else {
			unwritten[row] = memo.unwritten(pending, keyParts.Text(row))
		}
	}
	return unwritten
}

// unwritten returns a key's unwritten sums as they were when the Memo was first asked for them.
func (m *Memo) unwritten(pending *counter.Pending, keyPart string) *counter.Unwritten {
	type key struct {
		pending *counter.Pending
		keyPart string
	}
	sums, _ := Remember(m, key{pending, strings.Clone(keyPart)}, func() (*counter.Unwritten, error) {
		return pending.Get(keyPart, value.Hash(keyPart)).Frozen(), nil
	})
	return sums
}

// Count replaces the cells that were read for a source that has counters by their counts at the time now. If onlyScores is
// set, a list may then be read only through value.List.Score.
func (r *Reads) Count(s *plan.Source, unwritten []any, rows []int32, cells []*value.Cell, now time.Time, onlyScores bool) {
	reading := counter.Reading{Arena: r.arena, Schema: s.Schema, Now: now, OnlyScores: onlyScores}
	for _, row := range rows {
		var sums *counter.Unwritten
		if unwritten != nil {
			sums, _ = unwritten[row].(*counter.Unwritten)
		}
		cells[row] = current(s, reading, cells[row], sums)
	}
}

func current(s *plan.Source, reading counter.Reading, cell *value.Cell, unwritten *counter.Unwritten) *value.Cell {
	if cell.State == value.Absent && s.CountsOnlyIfFound {
		return cell
	}
	return reading.Current(cell, unwritten)
}

// withPending calls read for the stored value of a key, and returns that value as a request at the time now would see it:
// with its counts faded, and the node's unwritten sums added. A source with no counters gets the value as it was read.
func (r *Reader) withPending(planned *plan.Source, keyPart string, now time.Time, read func() (*value.Cell, error)) (*value.Cell, error) {
	s := r.sources[planned.Index]
	if s.pending == nil {
		return read()
	}
	unwritten := s.pending.Get(keyPart, value.Hash(keyPart))
	cell, err := read()
	if err != nil {
		return nil, err
	}
	return current(planned, counter.Reading{Arena: value.Heap, Schema: s.Schema, Now: now}, cell, unwritten), nil
}

// DropPending discards the node's unwritten sums for the keys of a source whose key parts chosen accepts. Call it before the
// keys are replaced or deleted. It also covers the other sources that read those keys.
func (r *Reader) DropPending(planned *plan.Source, chosen func(keyPart string) bool) {
	var dropped []*counter.Pending
	for _, s := range r.sources {
		if s != nil && s.pending != nil && s.SharesKeysWith(r.sources[planned.Index].Source) && !slices.Contains(dropped, s.pending) {
			s.pending.Drop(chosen)
			dropped = append(dropped, s.pending)
		}
	}
}
