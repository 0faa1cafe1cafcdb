// Package eventlog holds a log of events in memory, for builds and evaluations.
//
// The log is stored by column, with a row for each item of an event. A plain watch takes 16 bytes, and a column that a
// log does not use takes none.
package eventlog

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/recod/recod/train/watchlog"
)

// Watch is the name of every event in a log that does not name its events.
const Watch = "watch"

// Event is one thing that a user did, or was shown.
type Event struct {
	Name   string
	User   string // empty for an anonymous visitor
	Items  []string
	Time   int64 // Unix milliseconds, or 0 in a log with no times
	PageID string
	// Params holds the params that the event has, each as a string, a float64, a bool or a []string.
	Params map[string]any
	// Weight is how much the event counts for the build methods. It is 1 in a log with no weights.
	Weight float64
}

// Log is a sequence of events in time order. Events that have the same time keep the order in which they were read.
// A Log never changes.
type Log struct {
	*table
	from, to int // the range of the table's rows
}

// table holds the rows that a log and its cuts share.
type table struct {
	names, users, items, pages []string // the texts that the columns hold by number
	timed, named, weighted     bool
	now                        time.Time // as in Collector

	time       column[int64]
	user, item column[int32]
	name, page column[int32]
	weight     column[float32]
	continues  column[bool] // the row is a further item of the event in the row before
	params     []*paramColumn

	// order returns the rows' numbers in time order, or nil if the rows are in that order. Most builds never need it.
	order func() []int32
}

// Timed reports whether the log has times.
func (l *Log) Timed() bool { return l.timed }

// Named reports whether the log was read with names for its events. Otherwise every event is a [Watch].
func (l *Log) Named() bool { return l.named }

// Len returns the number of rows. An event has a row for each of its items, and at least one.
func (l *Log) Len() int { return l.to - l.from }

// Rows returns the number of rows of each event, by name.
func (l *Log) Rows() map[string]int {
	counts := make([]int, len(l.names))
	for row := range l.unordered {
		counts[l.name.at(row)]++
	}
	byName := map[string]int{}
	for name, count := range counts {
		if count > 0 {
			byName[l.names[name]] = count
		}
	}
	return byName
}

// HasParam reports whether any event that was read has a value for a param.
func (l *Log) HasParam(name string) bool {
	return slices.ContainsFunc(l.params, func(p *paramColumn) bool { return p.name == name })
}

// Cut returns the events before a time, and the events from that time on. Both share the log's memory.
func (l *Log) Cut(at int64) (before, rest *Log) {
	cut := l.from + sort.Search(l.Len(), func(i int) bool { return l.timeAt(l.rowAt(l.from+i)) >= at })
	return &Log{l.table, l.from, cut}, &Log{l.table, cut, l.to}
}

// Events yields the events in time order. Each event's Items and Params are valid only until the next event.
func (l *Log) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		e := Event{Params: map[string]any{}}
		for position := l.from; position < l.to; {
			row := l.rowAt(position)
			e.Name = l.names[l.name.at(row)]
			e.User = l.users[l.user.at(row)]
			e.Time = l.timeAt(row)
			e.PageID = l.pages[l.page.at(row)]
			e.Weight = l.weightAt(row)
			clear(e.Params)
			for _, p := range l.params {
				if v := p.at(row); v != nil {
					e.Params[p.name] = v
				}
			}
			e.Items = e.Items[:0]
			for more := true; more; more = l.continues.at(row) {
				if item := l.item.at(row); item != none {
					e.Items = append(e.Items, l.items[item])
				}
				row++
				position++
			}
			if !yield(e) {
				return
			}
		}
	}
}

// Watches returns a watch log of the events that have one of the given names, a user and an item. It returns nil if
// there are none.
func (l *Log) Watches(names []string, keep watchlog.Repeats) *watchlog.Log {
	wanted := make([]bool, len(l.names))
	for number, name := range l.names {
		wanted[number] = slices.Contains(names, name)
	}
	c := watchlog.Collector{Now: l.now}
	found := false
	for row := range l.unordered {
		user, item := l.user.at(row), l.item.at(row)
		if wanted[l.name.at(row)] && user != none && item != none {
			_ = c.Add(l.users[user], l.items[item], l.time.at(row))
			found = true
		}
	}
	if !found {
		return nil
	}
	return c.Finish(keep)
}

// unordered yields the numbers of the log's rows, in any order.
func (l *Log) unordered(yield func(row int) bool) {
	whole := l.Len() == l.time.len
	for position := l.from; position < l.to; position++ {
		row := position
		if !whole {
			row = l.rowAt(position)
		}
		if !yield(row) {
			return
		}
	}
}

// rowAt returns the number of the row that has a position in time order.
func (t *table) rowAt(position int) int {
	if order := t.order(); order != nil {
		return int(order[position])
	}
	return position
}

// timeAt returns the time of a row, which is never in the future.
func (t *table) timeAt(row int) int64 {
	latest := int64(math.MaxInt64)
	if !t.now.IsZero() {
		latest = t.now.UnixMilli()
	}
	return min(t.time.at(row), latest)
}

func (t *table) weightAt(row int) float64 {
	if !t.weighted {
		return 1
	}
	return float64(t.weight.at(row))
}

// sortLater sets the table's order, which is computed when it is first needed.
func (t *table) sortLater() {
	t.order = sync.OnceValue(func() []int32 {
		sorted := true
		for row := 1; row < t.time.len && sorted; row++ {
			sorted = t.time.at(row-1) <= t.time.at(row)
		}
		if sorted {
			return nil
		}
		// Sorting the times along with the rows is several times faster than looking each time up.
		type timedRow struct {
			time int64
			row  int32
		}
		rows := make([]timedRow, t.time.len)
		for row := range rows {
			rows[row] = timedRow{t.time.at(row), int32(row)}
		}
		slices.SortFunc(rows, func(a, b timedRow) int { return cmp.Or(cmp.Compare(a.time, b.time), int(a.row-b.row)) })
		order := make([]int32, len(rows))
		for position, r := range rows {
			order[position] = r.row
		}
		return order
	})
}
