// Package eventlog holds a log of events in memory, for builds and evaluations.
//
// The log is stored by column, with a row for each item of an event. A plain watch takes 16 bytes, and a column that a
// log does not use takes none.
package eventlog

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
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
	Scene  string // of a page in a journal
	// Params holds the params that the event has, each as a string, a float64, a bool, a []string or a []float64.
	Params map[string]any
	// Weight is how much the event counts for the build methods. It is 1 in a log with no weights.
	Weight float64
}

// String describes the event for a message.
func (e Event) String() string {
	return fmt.Sprintf("the %s by %.100q at %s", e.Name, e.User, time.UnixMilli(e.Time).UTC().Format(time.DateTime))
}

// Log is a sequence of events in time order. Events that have the same time keep the order in which they were read.
// A Log never changes.
type Log struct {
	*table
	// order returns the numbers of some of the table's rows in time order. It returns nil for all the rows, if they are
	// already in that order. Most builds never need it.
	order    func() []int32
	from, to int // the part of the order that is this log
}

// table holds the rows that a log and its cuts share.
type table struct {
	names, users, items, pages, scenes []string // the texts that the columns hold by number
	hasWatches                         bool     // some event is a Watch
	timed, named, weighted             bool
	forAnyHistory                      bool      // as in Reading
	now                                time.Time // as in Collector

	time       column[int64]
	user, item column[int32]
	name, page column[int32]
	scene      column[int32]
	weight     column[float32]
	continues  column[bool] // the row is a further item of the event in the row before
	params     []*paramColumn
}

// Timed reports whether the log has times.
func (l *Log) Timed() bool { return l.timed }

// Named reports whether the log was read with names for its events. Otherwise every event is a [Watch].
func (l *Log) Named() bool { return l.named }

// Len returns the number of rows. An event has a row for each of its items, and at least one.
func (l *Log) Len() int { return l.to - l.from }

// End returns the time of the last row in Unix milliseconds, or 0 if the log has no rows or no times.
func (l *Log) End() int64 {
	if l.Len() == 0 {
		return 0
	}
	return l.timeAt(l.rowAt(l.to - 1))
}

// Rows returns the number of rows of each event, by name.
func (l *Log) Rows() map[string]int {
	counts := make([]int, len(l.names))
	if len(l.names) == 1 {
		counts[0] = l.Len()
	} else {
		for row := range l.unordered {
			counts[l.name.at(row)]++
		}
	}
	byName := map[string]int{}
	for name, count := range counts {
		if count > 0 {
			byName[l.names[name]] = count
		}
	}
	return byName
}

// HasOnly reports whether every event has one of some names.
func (l *Log) HasOnly(names []string) bool {
	for name := range l.Rows() {
		if !slices.Contains(names, name) {
			return false
		}
	}
	return true
}

// HasParam reports whether any event that was read has a value for a param.
func (l *Log) HasParam(name string) bool {
	return slices.ContainsFunc(l.params, func(p *paramColumn) bool { return p.name == name })
}

// Cut returns the events before a time, and the events from that time on. Both share the log's memory.
func (l *Log) Cut(at int64) (before, rest *Log) {
	cut := l.from + sort.Search(l.Len(), func(i int) bool { return l.timeAt(l.rowAt(l.from+i)) >= at })
	return &Log{l.table, l.order, l.from, cut}, &Log{l.table, l.order, cut, l.to}
}

// Where returns the events for which keep is true, which it calls in time order. The result shares the log's memory.
func (l *Log) Where(keep func(Event) bool) *Log {
	rows := []int32{}
	position := l.from
	for e := range l.Events() {
		count := max(len(e.Items), 1)
		if keep(e) {
			for i := range count {
				rows = append(rows, int32(l.rowAt(position+i)))
			}
		}
		position += count
	}
	return &Log{l.table, func() []int32 { return rows }, 0, len(rows)}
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
			e.Scene = l.scenes[l.scene.at(row)]
			e.Weight = float64(l.weightAt(row))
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
	isWatch := func(row int) bool { return wanted[l.name.at(row)] && l.user.at(row) != none && l.item.at(row) != none }
	// These count the watches of each user and item, and then hold their numbers in the collector.
	users := make([]int32, len(l.users))
	items := make([]int32, len(l.items))
	for row := range l.unordered {
		if isWatch(row) {
			users[l.user.at(row)]++
			items[l.item.at(row)]++
		}
	}
	if slices.Max(users) == 0 {
		return nil
	}
	c := watchlog.Collector{Now: l.now}
	for user, watches := range users {
		if watches > 0 {
			users[user] = c.User(l.users[user], int(watches))
		}
	}
	for item, watches := range items {
		if watches > 0 {
			items[item] = c.Item(l.items[item])
		}
	}
	for row := range l.unordered {
		if isWatch(row) {
			c.AddWeighted(users[l.user.at(row)], items[l.item.at(row)], l.time.at(row), l.weightAt(row))
		}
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
func (l *Log) rowAt(position int) int {
	if order := l.order(); order != nil {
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

func (t *table) weightAt(row int) float32 {
	if !t.weighted {
		return 1
	}
	return t.weight.at(row)
}

// timeOrder returns the numbers of the rows in time order, or nil if the rows are in that order.
func (t *table) timeOrder() []int32 {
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
}
