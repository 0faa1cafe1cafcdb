package replay

import (
	"math"
	"slices"

	"github.com/recod/recod/rules/plan"
)

// cadence says when a replay adds the summed counts to storage. Each flush costs the length of the lists that it changes, so
// a replay flushes only as often as its actions need.
type cadence struct {
	maxEvents int
	maxSpan   int64 // milliseconds of the log's time

	events int   // since the last flush
	first  int64 // the time of the first of those events
}

func cadenceOf(p *plan.Plan, actions []*plan.Action) cadence {
	const (
		// eventsIfRead bounds the sums that each read of a counter list has to add.
		eventsIfRead = 1000
		// A key's life starts at the flush. This many flushes in each lifetime make it at most 0.1% too long.
		flushesPerLifetime = 1000
	)
	c := cadence{maxEvents: math.MaxInt, maxSpan: math.MaxInt64}
	for _, action := range actions {
		if action.IsCounter() && action.Source.Expires > 0 {
			c.maxSpan = min(c.maxSpan, action.Source.Expires.Milliseconds()/flushesPerLifetime)
		}
		if slices.ContainsFunc(p.WithDependencies(action.Needs), func(s *plan.Source) bool { return s.Schema.HalfLife > 0 }) {
			c.maxEvents = eventsIfRead
		}
	}
	return c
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
