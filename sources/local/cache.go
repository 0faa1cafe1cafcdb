// Package local is the in-process cache.
//
// It has two parts. Values that a request reads a few of, such as a user's lists, are bytes in
// freecache, where millions cost the collector nothing. Values that every request reads, or reads
// hundreds of, are kept decoded in a table that takes no lock to read.
package local

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/coocood/freecache"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Cache holds cells with the time from which the ttl of each runs. How old is too old is for the reader to
// say, so entries stay good when a reload changes a ttl.
type Cache struct {
	bytes   *freecache.Cache
	decoded *table
	repeats repeats

	config
	env    store.Environment
	saver  *saver // nil unless it is kept on disk
	unpoll func()

	mu     sync.Mutex
	spaces map[uint64]*Space // that are open, by tag
}

// A value in freecache is that time, then the native format or, for an absence, nothing.
const headerBytes = 8

func open(c config, env store.Environment) *Cache {
	cache := &Cache{
		bytes: freecache.NewCache(int(c.size - c.decoded)), decoded: newTable(int(c.decoded)),
		config: c, env: env, spaces: map[uint64]*Space{},
	}
	if c.saveEvery > 0 && env.Serving {
		cache.saver = newSaver(cache)
	}
	cache.unpoll = env.Metrics.Poll(cache.report)
	return cache
}

// Get returns the cell for a key, or nil, and its time, by package clock.
func (c *Cache) Get(a *value.Arena, s *Space, key string) (cell *value.Cell, since int64) {
	if !s.Decoded {
		var data string
		var err error
		// The callback runs under freecache's lock, so it only copies, and must not panic.
		a.Uninterrupted(func() {
			err = c.bytes.GetFn(appendKey(a.Bytes(8 + len(key))[:0], s, key), func(stored []byte) error {
				since = sinceOf(stored)
				data = a.Text(stored[headerBytes:])
				return nil
			})
		})
		if err == nil && data == "" {
			return s.Schema.Absent, since
		} else if err == nil {
			cell, _ = native.DecodeOwn(a, s.Schema, data) // nil, a miss, if it cannot be
			return cell, since
		}
	}
	if e := c.decoded.get(s, key); e != nil {
		return &e.cell, e.since
	}
	return nil, 0
}

// Freshness has, by the state of a cell, the time that a fresh one's is later than.
type Freshness [value.Found + 1]int64

// GetFresh sets cells at the rows whose keys it has fresh, and returns the other rows.
func (c *Cache) GetFresh(a *value.Arena, s *Space, keys value.Keys, rows []int32, after Freshness, cells []*value.Cell) (others []int32) {
	others = a.Ints(len(rows))[:0]
	if s.Decoded {
		return c.decoded.getFresh(s, keys, rows, &after, cells, others)
	}
	for _, row := range rows {
		cell, since := c.Get(a, s, keys.Texts[row])
		cells[row] = cell
		if cell == nil || since <= after[cell.State] {
			others = append(others, row)
		}
	}
	return others
}

// Put stores a cell that is found or absent, until its space has no more use for it or room runs out.
// It returns false for one that is too large to cache.
func (c *Cache) Put(s *Space, key string, cell *value.Cell, since int64) bool {
	if !s.Decoded {
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		*buffer = appendEntry((*buffer)[:0], s, cell, since)
		if c.putBytes(s, key, *buffer) {
			c.decoded.remove(s, key)
			return true
		}
	}
	return c.decoded.put(s.newEntry(key, cell, since))
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *Cache) putBytes(s *Space, key string, data []byte) bool {
	// freecache counts whole wall-clock seconds, and may drop an entry almost one early.
	const longest = 365 * 24 * time.Hour
	spacedKey := appendKey(make([]byte, 0, 8+len(key)), s, key)
	expires := s.expiry(sinceOf(data), len(data) > headerBytes)
	left := time.Duration(min(max(expires-clock.Now(), 0), longest.Milliseconds())) * time.Millisecond
	s.sample.check(spacedKey)
	if c.bytes.Set(spacedKey, data, int(left.Seconds())+2) != nil {
		c.removeBytes(s, spacedKey) // a refused Set leaves the older value readable
		return false
	}
	s.sample.add(spacedKey, len(data), expires)
	return true
}

// Remove drops a key.
func (c *Cache) Remove(s *Space, key string) {
	c.removeBytes(s, appendKey(nil, s, key))
	c.decoded.remove(s, key)
}

func (c *Cache) removeBytes(s *Space, spacedKey []byte) {
	s.sample.remove(spacedKey) // first, or it could pass for evicted
	c.bytes.Del(spacedKey)
}

// Close saves the cache, if it is kept on disk.
func (c *Cache) Close() error {
	c.unpoll()
	if c.saver != nil {
		c.saver.close()
	}
	return nil
}

func appendKey(b []byte, s *Space, key string) []byte {
	return append(binary.LittleEndian.AppendUint64(b, s.tag), key...)
}

func appendEntry(data []byte, s *Space, cell *value.Cell, since int64) []byte {
	data = binary.LittleEndian.AppendUint64(data, uint64(since))
	if cell.State == value.Found {
		data = native.Append(data, s.Schema, cell)
	}
	return data
}

func sinceOf(data []byte) int64 { return int64(binary.LittleEndian.Uint64(data)) }

func shiftSince(data []byte, by int64) { binary.LittleEndian.PutUint64(data, uint64(sinceOf(data)+by)) }
