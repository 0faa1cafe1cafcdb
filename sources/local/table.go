package local

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

// table is a hash table of decoded entries, bounded in bytes. A request reads hundreds of records from the table, so
// a read takes no lock and writes nothing that other cores read. General-purpose caches update their eviction
// statistics on each hit, and cost several times as much. The price is that a read can miss an entry that a write is
// moving.
//
// Eviction uses the CLOCK algorithm: a hand goes round the slots, and drops each entry that has not been read since
// the hand last passed.
type table struct {
	slots atomic.Pointer[slots]

	mu sync.Mutex // held by writers
	// entries counts the entries, size is the bytes of the entries and the shortcuts, and budget is the limit on size.
	entries, size, budget int
	shortcutBytes         int // the part of size that is the spaces' shortcuts
	hand                  uint64
}

// slots is the table's array. It uses linear probing, from the slot of a key's hash to the first empty slot. Its
// length is a power of two.
type slots []slot

type slot struct {
	// hash is a copy of the entry's hash, so that a probe need not read the entries of other keys.
	hash  atomic.Uint64
	entry atomic.Pointer[entry]
}

const (
	// slotsPerEntry is how many slots an entry is charged for. The table has from two to five slots per entry.
	slotsPerEntry = 4
	minSlots      = 64
)

func newTable(budget int) *table {
	t := &table{budget: budget}
	t.slots.Store(new(make(slots, minSlots)))
	return t
}

func (s slots) at(i uint64) *slot { return &s[i&uint64(len(s)-1)] }

// find returns the entry for a key and the entry's position. For a missing key, it returns nil and the position at
// which to insert the key.
func (s slots) find(space *Space, key string, hash uint64) (_ *entry, position uint64) {
	for position = hash; ; position++ {
		slot := s.at(position)
		if e := slot.entry.Load(); e == nil || slot.hash.Load() == hash && e.is(space, key, hash) {
			return e, position
		}
	}
}

// firstWithHash returns the first entry whose slot has the hash, or nil. It does not read the entry, so the caller
// must check the key.
func (s slots) firstWithHash(hash uint64) *entry {
	for position := hash; ; position++ {
		slot := s.at(position)
		if e := slot.entry.Load(); slot.hash.Load() == hash || e == nil {
			return e
		}
	}
}

func (s *slot) set(hash uint64, e *entry) {
	s.hash.Store(hash)
	s.entry.Store(e)
}

func (e *entry) is(space *Space, key string, hash uint64) bool {
	return e.hash == hash && value.Same(e.key, key) && e.space == space
}

// markUsed protects the entry from the next pass of the hand. It writes only on a change, to keep the cache line
// shared between cores.
func (e *entry) markUsed() {
	if !e.used.Load() {
		e.used.Store(true)
	}
}

func (t *table) get(space *Space, key string) *entry {
	e, _ := t.slots.Load().find(space, key, space.hash(key))
	if e != nil {
		e.markUsed()
	}
	return e
}

// getFresh implements Cache.GetFresh for the table, and appends the rows without a fresh entry to others. Most of its
// time goes in waiting for memory, so it works in passes. The loads within a pass are independent, which lets the
// processor wait for many at once.
func (t *table) getFresh(space *Space, keys *value.Keys, rows []int32, after *Freshness, cells []*value.Cell, others []int32) []int32 {
	const batch = 128
	var buffer [batch]*entry
	texts := keys.Texts()
	hashes := keys.Hashes()
	slots := *t.slots.Load()
	for ; len(rows) > 0; rows = rows[min(batch, len(rows)):] {
		entries := buffer[:min(batch, len(rows))]
		slots.prefetch(space.tag, hashes, rows, entries)
		for i, e := range entries {
			row := rows[i]
			if e == nil || !e.is(space, texts[row], hashes[row]^space.tag) || e.since <= after[e.cell.State] {
				cells[row] = nil
				others = append(others, row)
				continue
			}
			cells[row] = &e.cell
			e.markUsed()
		}
	}
	return others
}

// prefetch sets entries[i] to the likely entry for rows[i], and loads the entries into the processor's cache.
func (s slots) prefetch(space uint64, hashes []uint64, rows []int32, entries []*entry) {
	var touched uint64
	for _, row := range rows[:len(entries)] {
		touched += s.at(hashes[row] ^ space).hash.Load()
	}
	for i, row := range rows[:len(entries)] {
		entries[i] = s.firstWithHash(hashes[row] ^ space)
	}
	for _, e := range entries {
		if e != nil {
			// The two fields are a cache line apart.
			touched += e.hash + uint64(e.cell.State)
		}
	}
	runtime.KeepAlive(touched)
}

// put adds or replaces an entry. It refuses an entry larger than half the budget, and then removes the key's older
// entry.
func (t *table) put(fresh *entry) bool {
	if int(fresh.size) > t.budget/2 {
		t.remove(fresh.space, fresh.key)
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.makeRoom(int(fresh.size))
	slots := *t.slots.Load()
	older, position := slots.find(fresh.space, fresh.key, fresh.hash)
	if older != nil {
		t.count(older, -1)
		older.unlink()
	}
	slots.at(position).set(fresh.hash, fresh)
	t.count(fresh, 1)
	return true
}

// makeRoom evicts entries until size more bytes fit, and resizes the slots if they are too full or too empty. The
// caller must hold t.mu.
func (t *table) makeRoom(size int) {
	// The hand jumps. Going slot by slot would leave the slots behind it empty, and the slots ahead too full to
	// probe.
	const stride = 0x9e3779b1
	old := *t.slots.Load()
	for t.size+size > t.budget {
		t.hand += stride
		if e := old.at(t.hand).entry.Load(); e != nil && shouldEvict(e) {
			t.removeAt(t.hand)
		}
	}
	if t.entries >= len(old)/2 {
		t.slots.Store(new(old.resized(2 * len(old))))
	} else if t.entries < len(old)/5 && len(old) > minSlots {
		t.slots.Store(new(old.resized(len(old) / 2)))
	}
}

// resized returns a copy of the slots with a new length. It reads no entry, because there may be millions and writers
// are waiting.
func (s slots) resized(length int) slots {
	resized := make(slots, length)
	for i := range s {
		if e := s[i].entry.Load(); e != nil {
			hash := s[i].hash.Load()
			position := hash
			for resized.at(position).entry.Load() != nil {
				position++
			}
			resized.at(position).set(hash, e)
		}
	}
	return resized
}

// shouldEvict decides on the entry under the hand. It spares an entry that was read since the hand last passed. It
// counts an eviction in the metric unless the entry has expired.
func shouldEvict(e *entry) bool {
	if e.used.Swap(false) {
		e.unlink()
		return false
	}
	if clock.Now() < e.space.expiry(e.since, e.cell.State == value.Found) {
		e.space.evictions.Inc()
	}
	return true
}

// count adds an entry to the totals if times is 1, and subtracts the entry if times is -1.
func (t *table) count(e *entry, times int) {
	t.entries += times
	t.size += times * int(e.size)
	e.space.entries.Add(int64(times))
	e.space.bytes.Add(int64(times) * int64(e.size))
}

// all yields the entries. It may miss an entry that a concurrent write moves.
func (t *table) all(yield func(*entry) bool) {
	slots := *t.slots.Load()
	for i := range slots {
		if e := slots[i].entry.Load(); e != nil && !yield(e) {
			return
		}
	}
}

func (t *table) remove(space *Space, key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e, position := t.slots.Load().find(space, key, space.hash(key)); e != nil {
		t.removeAt(position)
	}
}

// removeAt drops the entry at position gap, and moves back the later entries that a probe would no longer reach. The
// caller must hold t.mu.
func (t *table) removeAt(gap uint64) {
	slots := *t.slots.Load()
	removed := slots.at(gap).entry.Load()
	t.count(removed, -1)
	removed.unlink()
	for position := gap + 1; slots.at(position).entry.Load() != nil; position++ {
		later := slots.at(position)
		if displacement := (position - later.hash.Load()) % uint64(len(slots)); displacement >= position-gap {
			slots.at(gap).set(later.hash.Load(), later.entry.Load())
			gap = position
		}
	}
	slots.at(gap).set(0, nil)
}
