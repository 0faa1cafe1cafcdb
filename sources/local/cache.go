// Package local is the in-process cache.
//
// The cache has two parts. Values of which a request reads only a few, such as a user's lists, are kept encoded in
// freecache, where millions of entries cost the garbage collector nothing. Values that every request reads, or reads
// by the hundred, are kept decoded in a table whose reads take no lock.
//
// The cache gives numbers to the ids in its lists. A request merges lists by those numbers, and finds records by them.
package local

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/coocood/freecache"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Cache holds cells, each with a timestamp, called since, from which the cell's ttl runs. The reader decides how old
// is too old, so entries stay valid when a reload changes a ttl. Timestamps are milliseconds of package clock.
type Cache struct {
	encoded    *freecache.Cache
	lastPut    lastPut
	decoded    *table
	interner   interner
	numberings *numberings

	config
	env store.Environment
	// saver is nil unless the cache is saved to disk.
	saver *saver
	// stopMetrics stops the polling of the cache's gauges.
	stopMetrics func()

	mu sync.Mutex
	// spaces holds, by tag, the spaces whose entries a save includes.
	spaces map[uint64]*Space
}

// lastPut is the second of the latest put, by package clock, and serves as freecache's clock. Only a put evicts, and readers
// check an entry's age themselves. So freecache needs no later time, and a get need not read a clock.
type lastPut struct{ atomic.Uint32 }

// Now implements freecache.Timer.
func (l *lastPut) Now() uint32 { return l.Load() }

func open(c config, env store.Environment) *Cache {
	encoded := int(c.size - c.decoded)
	cache := &Cache{
		numberings: newNumberings(numberingBytes(encoded)),
		decoded:    newTable(int(c.decoded)),
		config:     c,
		env:        env,
		spaces:     map[uint64]*Space{},
	}
	cache.encoded = freecache.NewCacheCustomTimer(encoded-2*numberingBytes(encoded), &cache.lastPut)
	if c.saveEvery > 0 && env.Serving {
		cache.saver = newSaver(cache)
	}
	cache.stopMetrics = env.Metrics.Poll(cache.report)
	return cache
}

// Get returns the cell for a key and the cell's timestamp. The cell is nil on a miss.
func (c *Cache) Get(a *value.Arena, s *Space, key string) (cell *value.Cell, since int64) {
	if !s.Decoded {
		// The callback runs under freecache's lock, so it must not panic.
		a.Uninterrupted(func() {
			_ = c.encoded.GetFn(appendKey(a.Bytes(spaceBytes + len(key))[:0], s, key), func(data []byte) error { // fails only for a miss
				since = sinceOf(data)
				cell = s.decode(a, data)
				return nil
			})
		})
		if cell != nil {
			return cell, since
		}
	}
	if e := c.decoded.get(s, key); e != nil {
		return &e.cell, e.since
	}
	return nil, 0
}

// Freshness holds a cutoff time for each state of a cell. A cell is fresh if its timestamp is after the cutoff.
type Freshness [value.Found + 1]int64

// GetFresh sets cells[row] for each of rows whose key has a fresh entry, and returns the other rows.
func (c *Cache) GetFresh(a *value.Arena, s *Space, keys *value.Keys, rows []int32, after Freshness, cells []*value.Cell) (others []int32) {
	if s.Decoded {
		return c.getFreshDecoded(a, s, keys, rows, &after, cells)
	}
	others = a.Ints(len(rows))[:0]
	for _, row := range rows {
		cell, since := c.Get(a, s, keys.Text(row))
		cells[row] = cell
		if cell == nil || since <= after[cell.State] {
			others = append(others, row)
		}
	}
	return others
}

// getFreshDecoded looks for keys by their numbers, if they have any, and then by their hashes.
func (c *Cache) getFreshDecoded(a *value.Arena, s *Space, keys *value.Keys, rows []int32, after *Freshness, cells []*value.Cell) (others []int32) {
	if shortcut := s.byNumber.Load(); shortcut != nil && shortcut.numbering == keys.Numbering {
		rows = shortcut.getFresh(keys.Numbers, rows, after[value.Found], cells, a.Ints(len(rows))[:0])
	}
	if len(rows) == 0 {
		return nil
	}
	others = c.decoded.getFresh(s, keys, rows, after, cells, a.Ints(len(rows))[:0])
	if len(others) < len(rows) && keys.Numbering == c.numberings.current.Load().Numbering {
		c.decoded.link(s, keys, rows, cells)
	}
	return others
}

// Put stores a found or absent cell, until the cell outlives the times given to Space.SetRetention or is evicted. It returns
// false if the cell is too large to cache.
func (c *Cache) Put(s *Space, key string, cell *value.Cell, since int64) bool {
	if !s.Decoded {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = s.encode((*buffer)[:0], cell, since)
		if c.putEncoded(s, key, *buffer) {
			c.decoded.remove(s, key)
			return true
		}
	}
	return c.decoded.put(s.newEntry(key, cell, since))
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// putEncoded stores an encoded entry in freecache. It returns false if freecache refuses the entry as too large.
func (c *Cache) putEncoded(s *Space, key string, data []byte) bool {
	const maxLifetime = 365 * 24 * time.Hour
	spacedKey := appendKey(make([]byte, 0, spaceBytes+len(key)), s, key)
	expires := s.expiry(sinceOf(data), len(data) > headerBytes)
	now := clock.Now()
	c.lastPut.Store(uint32(now / 1000))
	left := time.Duration(min(max(expires-now, 0), maxLifetime.Milliseconds())) * time.Millisecond
	s.sample.countIfEvicted(spacedKey)
	// freecache counts whole seconds and may drop an entry almost a second early, so 2 seconds are added.
	if c.encoded.Set(spacedKey, data, int(left.Seconds())+2) != nil {
		// A refused Set leaves the older value readable.
		c.removeEncoded(s, spacedKey)
		return false
	}
	s.sample.add(spacedKey, len(data), expires)
	return true
}

// Remove drops a key.
func (c *Cache) Remove(s *Space, key string) {
	c.removeEncoded(s, appendKey(nil, s, key))
	c.decoded.remove(s, key)
}

func (c *Cache) removeEncoded(s *Space, spacedKey []byte) {
	// The sample drops the key first, or it could count the deletion as an eviction.
	s.sample.remove(spacedKey)
	c.encoded.Del(spacedKey)
}

// Close stops the cache's metrics, and saves the cache a last time if KeepSaving started the saves.
func (c *Cache) Close() error {
	c.stopMetrics()
	if c.saver != nil {
		c.saver.close()
	}
	return nil
}
