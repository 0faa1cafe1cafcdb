package counter

import (
	"slices"
	"time"

	"github.com/recod/recod/value"
)

// AsOf returns a cell of a source that has counters, with its counts faded to the time now.
func AsOf(a *value.Arena, schema *value.Schema, cell *value.Cell, now time.Time) *value.Cell {
	from := schema.StampOf(cell).At
	to := now.UnixMilli()
	switch {
	case cell.State != value.Found || schema.HalfLife == value.Forever:
		return cell
	case schema.Type == value.ListType:
		return a.NewCell(value.Value{Ref: a.Scaled(cell.List(), value.Fade(schema.HalfLife, from, to))})
	}
	return fadedRecord(a, schema, cell, from, to)
}

// fadedRecord returns a copy of a record whose counter fields are faded from one time to another.
func fadedRecord(a *value.Arena, schema *value.Schema, cell *value.Cell, from, to int64) *value.Cell {
	faded := a.CopyCell(cell, len(schema.Fields))
	for i := range schema.Fields {
		if halfLife := schema.Fields[i].HalfLife; halfLife > 0 && !cell.Field(i).Nil {
			faded.SetNumber(i, cell.Field(i).Num*value.Fade(halfLife, from, to))
		}
	}
	return faded
}

// addToRecord adds sums to a record that is not shared, and whose counts are as of the time now.
func (s *Sums) addToRecord(schema *value.Schema, record *value.Cell, now int64) {
	for _, total := range s.sums {
		// The field can be unknown, or plain, if the rules have been reloaded since the addition.
		if i := schema.FieldIndex(total.name); i >= 0 && schema.Fields[i].IsCounter() {
			record.SetNumber(i, record.Field(i).Num+total.amount*value.Fade(schema.Fields[i].HalfLife, total.at, now))
		}
	}
}

// addToList returns a list as of the time now: its counts multiplied by faded, with the sums added. The ids that were added
// to come first, and then the others in their old order. changed is false if the sums only remove ids that the list lacks.
func (s *Sums) addToList(a *value.Arena, halfLife time.Duration, old *value.List, faded float64, now int64) (_ *value.List, changed bool) {
	a.Index(old)
	entries := a.Entries(len(s.sums) + len(old.Entries))[:0]
	replaced := a.Flags(len(old.Entries))
	for _, total := range slices.Backward(s.sums) {
		count := total.amount * value.Fade(halfLife, total.at, now)
		at := old.Find(total.name, total.hash)
		if at >= 0 {
			replaced[at] = true
		}
		if at >= 0 && !total.resets {
			count += old.Entries[at].Score * faded
		}
		if total.adds {
			entries = append(entries, value.Entry{ID: total.name, Hash: total.hash, Score: count})
		}
		changed = changed || total.adds || at >= 0
	}
	for i, e := range old.Entries {
		if !replaced[i] {
			e.Score *= faded
			entries = append(entries, e)
		}
	}
	return a.ListOf(entries), changed
}

// leastWaiting is the least number of ids that a stored list remembers beyond those that it shows.
const leastWaiting = 256

// waitingRoom returns how many ids a stored list remembers beyond the keep that it shows.
func waitingRoom(keep int) int { return max(keep, leastWaiting) }

// arrange returns a list as it is stored. recent has the ids that were added to most recently first.
//
// The keep largest counts come first, in order. The waiting ids follow, most recent first. They keep their exact counts,
// so an id that is added to often enough climbs into a full list, although no single addition would get it there.
func arrange(a *value.Arena, recent *value.List, keep int) *value.List {
	counts := a.Nums(len(recent.Entries))
	for i, e := range recent.Entries {
		counts[i] = e.Score
	}
	var ranking value.Ranking
	ranking.Start(a, a.Sequence(len(counts)), counts)
	shown := ranking.First(min(keep, len(counts)))
	isShown := a.Flags(len(counts))
	for _, at := range shown {
		isShown[at] = true
	}
	positions := append(a.Ints(min(len(counts), keep+waitingRoom(keep)))[:0], shown...)
	for at := 0; len(positions) < cap(positions); at++ {
		if !isShown[at] {
			positions = append(positions, int32(at))
		}
	}
	return a.Pick(recent, positions)
}
