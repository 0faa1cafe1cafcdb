package local

import (
	"math"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/recod/recod/internal/value"
)

// table is a hash table bounded in bytes. A request reads hundreds of records from it, so a read
// takes no lock and writes nothing that other cores read: general caches, which keep statistics for
// their eviction policy on each hit, cost several times as much.
//
// Eviction is CLOCK: a hand sweeps the buckets, and drops what has not been read since it last passed.
type table struct {
	buckets []atomic.Pointer[entry]

	mu           sync.Mutex // held to write
	size, budget int
	hand         int
}

// entry is a link in a bucket's chain. One that is unlinked keeps its next, for readers that are on it.
type entry struct {
	hash  uint64 // of the key and its space
	key   string
	since int64
	next  atomic.Pointer[entry]
	used  atomic.Bool
	size  int32
	cell  value.Cell
	// shortKey holds the bytes of a key that fits, which saves a read from elsewhere in memory.
	shortKey [24]byte
	space    *Space
}

func newEntry(space *Space, key string, cell *value.Cell, since int64) *entry {
	e := &entry{hash: value.Hash(key) ^ space.ID, key: key, since: since, cell: *cell, space: space}
	if len(key) <= len(e.shortKey) {
		e.key = unsafe.String(&e.shortKey[0], copy(e.shortKey[:], key))
	}
	size := int(unsafe.Sizeof(*e)) + len(key)
	if cell.State == value.Found {
		size += cell.Footprint()
		for _, field := range cell.Fields {
			size += int(unsafe.Sizeof(field)) + field.Footprint()
		}
	}
	e.size = int32(min(size, math.MaxInt32))
	return e
}

func newTable(budget int) *table {
	const typicalEntry, bucketBytes = 512, 8
	buckets := 1 << bits.Len(uint(budget/typicalEntry))
	return &table{buckets: make([]atomic.Pointer[entry], buckets), budget: budget - buckets*bucketBytes}
}

func (t *table) bucket(hash uint64) *atomic.Pointer[entry] {
	return &t.buckets[hash&uint64(len(t.buckets)-1)]
}

func (t *table) get(space uint64, key string) *entry {
	hash := value.Hash(key) ^ space
	return t.bucket(hash).Load().find(hash, key)
}

// getAll is get for the keys at many rows. Its cost is waiting for memory, so it goes in passes:
// the loads of one pass do not depend on each other, and the processor waits for many at once.
func (t *table) getAll(space uint64, keys []string, rows []int32, cells []*value.Cell, since []int64) {
	const batch = 64
	var hashes [batch]uint64
	var entries [batch]*entry
	for rows := range slices.Chunk(rows, batch) {
		for i, row := range rows {
			hashes[i] = value.Hash(keys[row]) ^ space
		}
		for i := range rows {
			entries[i] = t.bucket(hashes[i]).Load()
		}
		var touched uint64
		for _, e := range entries[:len(rows)] {
			if e != nil {
				touched += e.hash + uint64(e.cell.State) + uint64(e.shortKey[0])
			}
		}
		for i, row := range rows {
			cells[row] = nil
			if e := entries[i].find(hashes[i], keys[row]); e != nil {
				cells[row], since[row] = &e.cell, e.since
				if len(e.cell.Fields) > 0 { // which a step is about to read
					touched += uint64(len(e.cell.Fields[0].Text) + len(e.cell.Fields[len(e.cell.Fields)-1].Text))
				}
			}
		}
		runtime.KeepAlive(touched)
	}
}

// find looks for a key in the chain that starts at e.
func (e *entry) find(hash uint64, key string) *entry {
	for ; e != nil; e = e.next.Load() {
		if e.hash == hash && e.key == key { // then the spaces are equal too
			if !e.used.Load() {
				e.used.Store(true)
			}
			return e
		}
	}
	return nil
}

// put adds or replaces an entry. It refuses one that would push out most of the others.
func (t *table) put(fresh *entry) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	bucket, size := t.bucket(fresh.hash), int(fresh.size)
	older := func(e *entry) bool { return e.hash == fresh.hash && e.key == fresh.key }
	if size > t.budget/2 {
		t.unlink(bucket, older)
		return false
	}
	for t.size+size > t.budget {
		t.hand = (t.hand + 1) % len(t.buckets)
		t.unlink(&t.buckets[t.hand], evicted)
	}
	fresh.next.Store(bucket.Load())
	bucket.Store(fresh)
	t.count(fresh, 1)
	t.unlink(&fresh.next, older)
	return true
}

// evicted is the verdict of the hand.
func evicted(e *entry) bool {
	if e.used.Swap(false) {
		return false
	}
	if time.Now().UnixMilli() < e.space.expiry(e.since, e.cell.State == value.Found) {
		e.space.evictions.Inc()
	}
	return true
}

func (t *table) count(e *entry, times int64) {
	t.size += int(times) * int(e.size)
	e.space.entries.Add(times)
	e.space.bytes.Add(times * int64(e.size))
}

// all yields the entries that stay throughout, and perhaps others.
func (t *table) all(yield func(*entry) bool) {
	for i := range t.buckets {
		for e := t.buckets[i].Load(); e != nil; e = e.next.Load() {
			if !yield(e) {
				return
			}
		}
	}
}

func (t *table) remove(space uint64, key string) {
	if old := t.get(space, key); old != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.unlink(t.bucket(old.hash), func(e *entry) bool { return e == old })
	}
}

// unlink drops the entries of a chain that are doomed.
func (t *table) unlink(link *atomic.Pointer[entry], doomed func(*entry) bool) {
	for e := link.Load(); e != nil; e = link.Load() {
		if doomed(e) {
			link.Store(e.next.Load())
			t.count(e, -1)
		} else {
			link = &e.next
		}
	}
}
