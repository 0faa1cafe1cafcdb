package counter

import (
	"time"

	"github.com/recod/recod/value"
)

// Reading is how one request reads the counters of one source.
type Reading struct {
	Arena  *value.Arena
	Schema *value.Schema
	Now    time.Time
	// OnlyScores says that a list is read only through value.List.Score. It is then neither copied nor sorted.
	OnlyScores bool
}

// AsOf returns a cell of a source that has counters, with its counts faded to the time now.
func AsOf(a *value.Arena, schema *value.Schema, cell *value.Cell, now time.Time) *value.Cell {
	return Reading{Arena: a, Schema: schema, Now: now}.Current(cell, nil)
}

// Current returns a cell with its counts faded, and with those of the unwritten sums that it does not include. u may be nil.
func (r Reading) Current(cell *value.Cell, u *Unwritten) *value.Cell {
	stamp := r.Schema.StampOf(cell)
	lacking := make([]*keySums, 0, 2)
	if u != nil {
		u.shard.mu.RLock()
		defer u.shard.mu.RUnlock()
		for _, sums := range [...]*keySums{u.sealed, u.open} {
			if sums != nil && !stamp.Includes(u.shard.writer, sums.serial) {
				lacking = append(lacking, sums)
			}
		}
	}
	switch {
	case cell.State == value.Failed, len(lacking) == 0 && (cell.State == value.Absent || r.Schema.HalfLife == value.Forever):
		return cell
	case r.Schema.Type == value.ListType:
		return r.list(cell, stamp, lacking)
	}
	record := fadedRecord(r.Arena, r.Schema, cell, stamp.At, r.Now.UnixMilli())
	for _, sums := range lacking {
		sums.addToRecord(r.Schema, record, r.Now.UnixMilli())
	}
	return record
}

func (r Reading) list(cell *value.Cell, stamp *value.Stamp, lacking []*keySums) *value.Cell {
	a := r.Arena
	var list *value.List
	switch update := updateList(a, r.Schema.HalfLife, cell.List(), stamp.At, r.Now.UnixMilli(), lacking...); {
	case cell.State == value.Absent && !update.changesList():
		return cell
	case r.OnlyScores:
		list = a.Overlay(update.changed, update.old, update.faded)
	case update.changesList():
		list = update.largest(a, r.Schema.Keep)
	default:
		list = a.Scaled(update.old, update.faded)
	}
	return a.NewCell(value.Value{Ref: list})
}
