package bloom

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/poller"
	"github.com/recod/recod/sources/store"
)

// Answer is what a filter says of a member.
type Answer uint8

// The answers of a filter. Only No saves a read.
const (
	Unknown Answer = iota // the filter, or the member's shard, cannot be used
	Maybe
	No
)

func (a Answer) String() string { return [...]string{"unknown", "maybe", "no"}[a] }

// pollsPerFullFetch is how many polls it takes to fetch every shard again, changed or not. Fetching keeps the store
// from evicting shards as unused, and finds any that it has evicted.
const pollsPerFullFetch = 64

// Copy is a node's copy of a filter in memory. It stays up to date by polling the filter's header.
type Copy struct {
	*poller.Poller
	filter        *Filter
	current       atomic.Pointer[snapshot]
	logger        *slog.Logger
	built, usable prometheus.Gauge
	// admitted maps each member that this node has just added to the time by which a poll will have fetched it.
	admitted sync.Map
	// admittedAll is the same time for members that were too many to list. It is nil if there have been none.
	admittedAll atomic.Pointer[time.Time]

	// Only the polling goroutine uses the remaining fields.
	fetched   map[int]fetchedShard // by shard number
	fetchedOf string               // the id of the generation that fetched belongs to
	polls     int
	lastError string // the error that was last logged
}

type fetchedShard struct {
	*shard
	changes int64 // the shard's count in generation.Changes when it was fetched
}

// snapshot is a generation with its shards, as one poll found them. It never changes.
type snapshot struct {
	*generation
	shards  []*shard // nil where lost
	expires time.Time
}

// Watch returns a Copy of the filter, which polls until it is closed.
func (f *Filter) Watch(env store.Environment) *Copy {
	c := &Copy{
		filter: f, logger: env.Logger.With("bloom", f.Name), built: env.Metrics.BloomBuilt.WithLabelValues(f.Name),
		usable: env.Metrics.BloomUsable.WithLabelValues(f.Name),
	}
	// There are three polls in each refresh period, so that one can fail without the copy expiring.
	c.Poller = poller.Start(f.Refresh/3, func(ctx context.Context) { c.report(ctx, c.poll(ctx)) })
	return c
}

// Ask says whether a source may have a key with this key part. addresses are those that Addresses returns for the
// source.
func (c *Copy) Ask(addresses []string, keyPart string) Answer {
	s := c.current.Load()
	if s == nil || !time.Now().Before(s.expires) || !s.covers(addresses) {
		return Unknown
	}
	switch shard := s.shards[s.shardOf(keyPart)]; {
	case shard == nil:
		return Unknown
	case shard.TestString(keyPart):
		return Maybe
	}
	if _, ok := c.admitted.Load(keyPart); ok {
		return Maybe
	}
	if until := c.admittedAll.Load(); until != nil && time.Now().Before(*until) {
		return Unknown
	}
	return No
}

// Admit makes the copy answer Maybe for a member that has just been added, without waiting for a poll.
func (c *Copy) Admit(member string) {
	// Two refresh periods, so that the entry outlasts an Ask that still holds a snapshot from before the member was
	// added.
	c.admitted.Store(member, time.Now().Add(2*c.filter.Refresh))
}

// AdmitAll is Admit for any number of members, and takes no memory. The copy rules nothing out until a poll has fetched them.
func (c *Copy) AdmitAll() { c.admittedAll.Store(new(time.Now().Add(2 * c.filter.Refresh))) }

// poll brings the copy up to date. Its error says why the copy, or a part of it, cannot be used.
func (c *Copy) poll(ctx context.Context) error {
	f := c.filter
	began := time.Now()
	for member, until := range c.admitted.Range {
		if began.After(until.(time.Time)) {
			c.admitted.CompareAndDelete(member, until)
		}
	}
	h, _, err := f.readHeader(ctx)
	if err != nil {
		return err
	}
	g := h.Published
	if g == nil {
		c.built.Set(0)
		return c.drop(f.whyUnusable(nil, ""))
	}
	c.built.Set(float64(g.Began.Unix()))
	if err := c.fetch(ctx, g); err != nil {
		return err
	}
	// The epoch is read after the shards, so that it shows any loss of writes before they were read.
	epoch, err := f.home.Epoch(ctx)
	if err != nil {
		return err
	}
	if reason := f.whyUnusable(g, epoch); reason != "" {
		return c.drop(reason)
	}
	s := &snapshot{generation: g, shards: make([]*shard, len(g.Changes)), expires: began.Add(f.Refresh)}
	if end := g.Began.Add(f.MaxAge); f.MaxAge > 0 && end.Before(s.expires) {
		s.expires = end
	}
	for i, fetched := range c.fetched {
		s.shards[i] = fetched.shard
	}
	c.current.Store(s)
	if missing := len(s.shards) - len(c.fetched); missing > 0 {
		return fmt.Errorf("its store has lost %d of its %d shards", missing, len(s.shards))
	}
	return nil
}

// fetch reads the shards that have changed or are missing, and a few others in rotation.
func (c *Copy) fetch(ctx context.Context, g *generation) error {
	c.polls++
	if c.fetchedOf != g.ID {
		c.fetched = map[int]fetchedShard{}
		c.fetchedOf = g.ID
	}
	var due []int
	for i, changes := range g.Changes {
		if fetched, ok := c.fetched[i]; !ok || fetched.changes != changes || i%pollsPerFullFetch == c.polls%pollsPerFullFetch {
			due = append(due, i)
		}
	}
	return c.filter.readShards(ctx, g, due, func(i int, s *shard, _ []byte) {
		c.fetched[i] = fetchedShard{s, g.Changes[i]}
		if s == nil {
			delete(c.fetched, i)
		}
	})
}

// drop stops the copy from answering, and returns the reason as an error.
func (c *Copy) drop(reason string) error {
	c.current.Store(nil)
	return errors.New(reason)
}

// report updates the metrics after a poll. It logs the poll's error when that first appears or changes, and logs when
// it ends.
func (c *Copy) report(ctx context.Context, err error) {
	if s := c.current.Load(); s != nil && time.Now().Before(s.expires) {
		c.usable.Set(float64(len(c.fetched)) / float64(len(s.shards)))
	} else {
		c.usable.Set(0)
	}
	cause := ""
	if err != nil {
		cause = err.Error()
	}
	switch {
	case cause == c.lastError || ctx.Err() != nil:
	case cause == "":
		c.logger.Info("a Bloom filter is in use")
	default:
		c.logger.Warn("a Bloom filter is not fully usable, so it lets reads through to storage; see `recod bloom status`", "cause", cause)
	}
	c.lastError = cause
}
