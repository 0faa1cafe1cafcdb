package replay

import (
	"math"
	"slices"

	"github.com/recod/recod/rules/plan"
)

const (
	// eventsIfRead bounds the unwritten sums that an action's read of a counter list has to add.
	eventsIfRead = 1000
	// sumsBeforePage is how many unwritten sums a page may be left to add by itself, as it does on a daemon.
	sumsBeforePage = 64
	// flushesPerLifetime makes the life of a key, which starts at a flush, at most 0.1% too long.
	flushesPerLifetime = 1000
	// leastRoom and mostRoom bound how many unwritten sums a source may have. Each takes about 100 bytes.
	leastRoom, mostRoom = 1 << 20, 4 << 20
)

// cadence says when a replay adds one source's summed counts to storage. Each flush costs the length of the lists that it changes,
// so only a source that expires, or that an action reads, is flushed often.
type cadence struct {
	source    *plan.Source
	maxEvents int
	maxSpan   int64 // milliseconds of the log's time
	// room is how many unwritten sums the source may have. It doubles each time that they fill it, because the flushes
	// of a longer log cost more.
	room int

	events int   // since the last flush
	first  int64 // the time of the first of those events
}

func cadencesOf(p *plan.Plan, actions []*plan.Action) (all []*cadence) {
	read := p.SourcesReadBy(actions)
	for _, s := range p.Sources {
		if !slices.ContainsFunc(actions, func(a *plan.Action) bool { return a.Source == s && a.IsCounter() }) {
			continue
		}
		c := &cadence{source: s, maxEvents: math.MaxInt, maxSpan: math.MaxInt64, room: leastRoom}
		if s.Expires > 0 {
			c.maxSpan = s.Expires.Milliseconds() / flushesPerLifetime
		}
		if s.Schema.HalfLife > 0 && slices.ContainsFunc(read, s.SharesKeysWith) {
			c.maxEvents = eventsIfRead
		}
		all = append(all, c)
	}
	return all
}

// isDue counts an event, and reports whether a flush must come before it. pending is the number of the source's unwritten sums.
func (c *cadence) isDue(at int64, pending int) bool {
	isFull := pending >= c.room
	if isFull {
		c.room = min(2*c.room, mostRoom)
	}
	due := isFull || c.events >= c.maxEvents || c.events > 0 && at-c.first > c.maxSpan
	if due || c.events == 0 {
		c.events = 0
		c.first = at
	}
	c.events++
	return due
}

// isDueBeforePage reports whether a flush must come before pages are made. A key that expires must be stored to expire.
func (c *cadence) isDueBeforePage(pending int) bool {
	return pending > sumsBeforePage || pending > 0 && c.source.Expires > 0
}
