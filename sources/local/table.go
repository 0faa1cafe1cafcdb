package local

import (
	"math/bits"
	"sync"
	"sync/atomic"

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
	hash   uint64
	key    string
	space  uint64
	readAt int64
	used   atomic.Bool
	next   atomic.Pointer[entry]
	cell   value.Cell
	size   int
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
	for e := t.bucket(hash).Load(); e != nil; e = e.next.Load() {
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
	if fresh.size > t.budget/2 {
		t.remove(fresh.space, fresh.key)
		return false
	}
	fresh.hash = value.Hash(fresh.key) ^ fresh.space
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.size+fresh.size > t.budget {
		t.hand = (t.hand + 1) % len(t.buckets)
		t.unlink(&t.buckets[t.hand], func(e *entry) bool { return !e.used.Swap(false) })
	}
	bucket := t.bucket(fresh.hash)
	fresh.next.Store(bucket.Load())
	bucket.Store(fresh)
	t.size += fresh.size
	t.unlink(&fresh.next, func(e *entry) bool { return e.hash == fresh.hash && e.key == fresh.key })
	return true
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
			t.size -= e.size
		} else {
			link = &e.next
		}
	}
}
