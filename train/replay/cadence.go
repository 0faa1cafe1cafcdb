package replay

import (
	"math"
	"slices"

	"github.com/recod/recod/rules/plan"
)

const (
	// eventsIfRead bounds the unwritten sums that an action's read of a counter list has to add.
	eventsIfRead = 1000
	// flushesPerLifetime makes the life of a key, which starts at a flush, at most 0.1% too long.
	flushesPerLifetime = 1000
)

// cadence says when a replay adds one source's summed counts to storage. Each flush costs the length of the lists that it changes,
// so only a source that expires, or that an action reads, has a cadence.
type cadence struct {
	source    *plan.Source
	maxEvents int
	maxSpan   int64 // milliseconds of the log's time

	events int   // since the last flush
	first  int64 // the time of the first of those events
}

func cadencesOf(p *plan.Plan, actions []*plan.Action) (all []*cadence) {
	var read []*plan.Source
	for _, action := range actions {
		read = append(read, p.WithDependencies(action.Needs)...)
	}
	for _, s := range p.Sources {
		if !slices.ContainsFunc(actions, func(a *plan.Action) bool { return a.Source == s && a.IsCounter() }) {
			continue
		}
		c := &cadence{source: s, maxEvents: math.MaxInt, maxSpan: math.MaxInt64}
		if s.Expires > 0 {
			c.maxSpan = s.Expires.Milliseconds() / flushesPerLifetime
		}
		isReadList := s.Schema.HalfLife > 0 && slices.ContainsFunc(read, s.SharesKeysWith)
		if isReadList {
			c.maxEvents = eventsIfRead
		}
		if isReadList || s.Expires > 0 {
			all = append(all, c)
		}
	}
	return all
}

// isDue counts an event, and reports whether a flush must come before it.
func (c *cadence) isDue(at int64) bool {
	due := c.events >= c.maxEvents || c.events > 0 && at-c.first > c.maxSpan
	if due || c.events == 0 {
		c.events = 0
		c.first = at
	}
	c.events++
	return due
}
