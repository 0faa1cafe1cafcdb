package local

import (
	"maps"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/value"
)

// Layout is what makes a Space.
type Layout struct {
	// ID names the space in a saved cache. It changes with the rest, and with anything else that changes what a key's value means.
	ID     uint64
	Source string
	Schema *value.Schema
	// Decoded asks for the table.
	Decoded bool
}

// Space is one source's part of the cache.
type Space struct {
	Layout
	// tag marks its entries in memory. It is new at each Open, so a source that comes back after an edit
	// starts afresh: nothing kept its old entries true meanwhile.
	tag                   uint64
	keepFound, keepAbsent atomic.Int64 // milliseconds
	closed                bool         // guarded by the cache's mu
	cache                 *Cache

	entryTypes entryTypes

	sample         sample       // of what it has in freecache
	entries, bytes atomic.Int64 // of what it has in the table
	evictions      prometheus.Counter
}

// Open returns a space whose entries are counted, and kept on disk, until it is closed.
func (c *Cache) Open(l Layout) *Space {
	s := &Space{Layout: l, tag: rand.Uint64(), cache: c, entryTypes: entryTypesOf(l.Schema), evictions: c.env.Metrics.CacheEvictions.WithLabelValues(c.name, l.Source)}
	s.sample = sample{of: c.bytes, evictions: s.evictions, keys: map[string]sampled{}, stride: 1}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The closed ones are kept until now for the last save, which comes after they have all been closed.
	maps.DeleteFunc(c.spaces, func(_ uint64, s *Space) bool { return s.closed })
	c.spaces[s.tag] = s
	return s
}

// Keep says for how long after their time values and absences can be of use.
func (s *Space) Keep(found, absent time.Duration) {
	s.keepFound.Store(found.Milliseconds())
	s.keepAbsent.Store(absent.Milliseconds())
}

func (s *Space) expiry(since int64, found bool) int64 {
	if found {
		return since + s.keepFound.Load()
	}
	return since + s.keepAbsent.Load()
}

// Retire keeps the entries out of later saves, since writes no longer remove them.
func (s *Space) Retire() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	delete(s.cache.spaces, s.tag)
}

// Close leaves the entries to be evicted.
func (s *Space) Close() error {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.closed = true
	return nil
}

func (c *Cache) knownSpaces() map[uint64]*Space {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.spaces)
}

// report sets the cache's gauges.
func (c *Cache) report() {
	m := c.env.Metrics
	m.CacheSize.WithLabelValues(c.name).Add(float64(c.size))
	if c.saver != nil {
		m.CacheSaved.WithLabelValues(c.name).Set(float64(c.saver.savedAt.Load()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spaces {
		if !s.closed {
			entries, bytes := s.sample.estimate()
			m.CacheEntries.WithLabelValues(c.name, s.Source).Add(float64(entries + s.entries.Load()))
			m.CacheBytes.WithLabelValues(c.name, s.Source).Add(float64(bytes + s.bytes.Load()))
		}
	}
}
