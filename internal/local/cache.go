// Package local is the in-process cache.
//
// It has two parts. Values that a request reads a few of, such as a user's lists, are bytes in
// freecache, where millions cost the collector nothing. Values that every request reads, or reads
// hundreds of, are kept decoded in a table that takes no lock to read.
package local

import (
	"encoding/binary"
	"time"

	"github.com/coocood/freecache"

	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/value"
)

// Cache holds cells with the time from which the ttl of each runs. How old is too old is for the reader to
// say, so entries stay good when a reload changes a ttl.
type Cache struct {
	bytes   *freecache.Cache
	decoded *table
}

// Space is one source's part of the cache.
type Space struct {
	// ID changes with anything that changes what a key's value means.
	ID     uint64
	Schema *value.Schema
	// Decoded asks for the table.
	Decoded bool
}

// A value in freecache is that time, then the native format or, for an absence, nothing.
const headerBytes = 8

func newCache(bytes, decoded int) *Cache {
	return &Cache{bytes: freecache.NewCache(bytes), decoded: newTable(decoded)}
}

// Get returns the cell for a key, or nil, and its time, in Unix milliseconds.
func (c *Cache) Get(a *value.Arena, s *Space, key string) (cell *value.Cell, since int64) {
	if !s.Decoded {
		var data string
		// The callback runs under freecache's lock, so it only copies.
		err := c.bytes.GetFn(appendKey(a.Bytes(8 + len(key))[:0], s, key), func(stored []byte) error {
			since, data = int64(binary.LittleEndian.Uint64(stored)), a.Text(stored[headerBytes:])
			return nil
		})
		if err == nil && data == "" {
			return s.Schema.Absent, since
		} else if err == nil {
			cell, _ = native.DecodeOwn(a, s.Schema, data) // nil, a miss, if it cannot be
			return cell, since
		}
	}
	if e := c.decoded.get(s.ID, key); e != nil {
		return &e.cell, e.since
	}
	return nil, 0
}

// GetAll is Get for the keys at the given rows.
func (c *Cache) GetAll(a *value.Arena, s *Space, keys []string, rows []int32, cells []*value.Cell, since []int64) {
	if s.Decoded {
		c.decoded.getAll(s.ID, keys, rows, cells, since)
		return
	}
	for _, row := range rows {
		cells[row], since[row] = c.Get(a, s, keys[row])
	}
}

// Put stores a cell that is found or absent, for at least keep unless space runs out.
// It returns false for one that is too large to cache.
func (c *Cache) Put(s *Space, key string, cell *value.Cell, since int64, keep time.Duration) bool {
	if !s.Decoded {
		data := binary.LittleEndian.AppendUint64(nil, uint64(since))
		if cell.State == value.Found {
			data = native.Append(data, s.Schema, cell)
		}
		// freecache counts whole wall-clock seconds, and may drop an entry almost one early.
		const longest = 365 * 24 * time.Hour
		spacedKey := appendKey(nil, s, key)
		if c.bytes.Set(spacedKey, data, int(min(keep, longest).Seconds())+2) == nil {
			c.decoded.remove(s.ID, key)
			return true
		}
		c.bytes.Del(spacedKey) // a refused Set leaves the older value readable
	}
	return c.decoded.put(newEntry(s.ID, key, cell, since))
}

// Remove drops a key.
func (c *Cache) Remove(s *Space, key string) {
	c.bytes.Del(appendKey(nil, s, key))
	c.decoded.remove(s.ID, key)
}

// Close does nothing: the cache is only memory.
func (c *Cache) Close() error { return nil }

func appendKey(b []byte, s *Space, key string) []byte {
	return append(binary.LittleEndian.AppendUint64(b, s.ID), key...)
}
