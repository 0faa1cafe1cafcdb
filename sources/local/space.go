package local

import (
	"maps"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/value"
)

// Layout describes the entries of a Space.
type Layout struct {
	// ID identifies the space in a saved cache. It must change with the other fields, and with anything else that
	// changes the meaning of a key's value.
	ID uint64
	// Source is the name of the source, for metrics.
	Source string
	Schema *value.Schema
	// Decoded keeps the entries in the table of decoded values, and not in freecache.
	Decoded bool
}

// Space is one source's part of the cache.
type Space struct {
	Layout
	// tag marks the space's entries in memory. Each Open picks a new tag, so a source that is removed and later
	// restored starts empty: no write invalidated its old entries meanwhile.
	tag                   uint64
	keepFound, keepAbsent atomic.Int64 // milliseconds
	closed                atomic.Bool
	cache                 *Cache

	entryTypes entryTypes
	byNumber   atomic.Pointer[byNumber] // nil until a key with a number has been read

	// sample estimates what the space has in freecache.
	sample sample
	// entries and bytes count what the space has in the table.
	entries, bytes atomic.Int64
	evictions      prometheus.Counter
}

// Open returns a new, empty space. Until the space is closed, its entries are counted in the metrics and included in
// saves.
func (c *Cache) Open(l Layout) *Space {
	s := &Space{
		Layout:     l,
		tag:        rand.Uint64(),
		cache:      c,
		entryTypes: entryTypesOf(l.Schema),
		evictions:  c.env.Metrics.CacheEvictions.WithLabelValues(c.name, l.Source),
	}
	s.sample = sample{cache: c.encoded, evictions: s.evictions, keys: map[string]sampled{}, stride: 1}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Closed spaces are dropped here and not in Close, because the save at shutdown comes after every space is
	// closed.
	maps.DeleteFunc(c.spaces, func(_ uint64, s *Space) bool { return s.closed.Load() })
	c.spaces[s.tag] = s
	return s
}

// SetRetention sets how long after its timestamp a found entry, and an absent entry, can still be of use.
func (s *Space) SetRetention(found, absent time.Duration) {
	s.keepFound.Store(found.Milliseconds())
	s.keepAbsent.Store(absent.Milliseconds())
}

func (s *Space) expiry(since int64, found bool) int64 {
	if found {
		return since + s.keepFound.Load()
	}
	return since + s.keepAbsent.Load()
}

func (s *Space) holdsList(cell *value.Cell) bool {
	return s.Schema.Type == value.ListType && cell.State == value.Found
}

// Retire excludes the space's entries from later saves, because writes no longer invalidate those entries.
func (s *Space) Retire() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	delete(s.cache.spaces, s.tag)
}

// Close stops counting the space in the metrics. Its entries stay in memory until they are evicted.
func (s *Space) Close() error {
	s.closed.Store(true)
	s.cache.decoded.dropShortcut(s)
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
		if !s.closed.Load() {
			entries, bytes := s.sample.estimate()
			m.CacheEntries.WithLabelValues(c.name, s.Source).Add(float64(entries + s.entries.Load()))
			m.CacheBytes.WithLabelValues(c.name, s.Source).Add(float64(bytes + s.bytes.Load()))
		}
	}
}
