package local

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

// table is a hash table bounded in bytes. A request reads hundreds of records from it, so a read
// takes no lock and writes nothing that other cores read: general caches, which keep statistics for
// their eviction policy on each hit, cost several times as much. The price is that a read can miss an
// entry which a write is just moving.
//
// Eviction is CLOCK: a hand goes round the slots, and drops what has not been read since it last passed.
type table struct {
	slots atomic.Pointer[slots]

	mu                    sync.Mutex // held to write
	entries, size, budget int
	hand                  uint64
}

// slots are probed in a row, from that of a key's hash to one that is empty. Their number is a power of two.
type slots []slot

type slot struct {
	hash  atomic.Uint64 // which spares reading the entries of other keys
	entry atomic.Pointer[entry]
}

const (
	slotsPerEntry = 4 // what an entry is charged for; the table has from two to five
	fewestSlots   = 64
)

func newTable(budget int) *table {
	t := &table{budget: budget}
	t.slots.Store(new(make(slots, fewestSlots)))
	return t
}

func (s slots) at(i uint64) *slot { return &s[i&uint64(len(s)-1)] }

// find returns the entry for a key and its place, or else nil and the place for it.
func (s slots) find(space *Space, key string, hash uint64) (_ *entry, place uint64) {
	for place = hash; ; place++ {
		slot := s.at(place)
		if e := slot.entry.Load(); e == nil || slot.hash.Load() == hash && e.is(space, key, hash) {
			return e, place
		}
	}
}

// guess returns the first entry that has a hash, without reading it.
func (s slots) guess(hash uint64) *entry {
	for place := hash; ; place++ {
		slot := s.at(place)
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

func (e *entry) use() {
	if !e.used.Load() {
		e.used.Store(true)
	}
}

func (t *table) get(space *Space, key string) *entry {
	e, _ := t.slots.Load().find(space, key, space.hash(key))
	if e != nil {
		e.use()
	}
	return e
}

// getFresh is Cache.GetFresh, and appends to others. Its cost is waiting for memory, so it goes in passes:
// the loads of one pass do not depend on each other, and the processor waits for many at once.
func (t *table) getFresh(space *Space, keys value.Keys, rows []int32, after *Freshness, cells []*value.Cell, others []int32) []int32 {
	const batch = 128
	var buffer [batch]*entry
	slots := *t.slots.Load()
	for ; len(rows) > 0; rows = rows[min(batch, len(rows)):] {
		entries := buffer[:min(batch, len(rows))]
		slots.guessAll(space.tag, keys.Hashes, rows, entries)
		for i, e := range entries {
			row := rows[i]
			if e == nil || !e.is(space, keys.Texts[row], keys.Hashes[row]^space.tag) || e.since <= after[e.cell.State] {
				others = append(others, row)
				continue
			}
			cells[row] = &e.cell
			e.use()
		}
	}
	return others
}

// guessAll guesses the entries of the first rows, and has the processor fetch them.
func (s slots) guessAll(space uint64, hashes []uint64, rows []int32, entries []*entry) {
	var touched uint64
	for _, row := range rows[:len(entries)] {
		touched += s.at(hashes[row] ^ space).hash.Load()
	}
	for i, row := range rows[:len(entries)] {
		entries[i] = s.guess(hashes[row] ^ space)
	}
	for _, e := range entries {
		if e != nil {
			touched += e.hash + uint64(e.cell.State) // which are a cache line apart
		}
	}
	runtime.KeepAlive(touched)
}

// put adds or replaces an entry. It refuses one that would push out most of the others.
func (t *table) put(fresh *entry) bool {
	if int(fresh.size) > t.budget/2 {
		t.remove(fresh.space, fresh.key)
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.makeRoom(int(fresh.size))
	slots := *t.slots.Load()
	older, place := slots.find(fresh.space, fresh.key, fresh.hash)
	if older != nil {
		t.count(older, -1)
	}
	slots.at(place).set(fresh.hash, fresh)
	t.count(fresh, 1)
	return true
}

func (t *table) makeRoom(size int) {
	// A hand that went slot by slot would leave those behind it empty, and those ahead too full to probe.
	const stride = 0x9e3779b1
	old := *t.slots.Load()
	for t.size+size > t.budget {
		t.hand += stride
		if e := old.at(t.hand).entry.Load(); e != nil && evicted(e) {
			t.vacate(t.hand)
		}
	}
	if t.entries >= len(old)/2 {
		t.slots.Store(new(old.resized(2 * len(old))))
	} else if t.entries < len(old)/5 && len(old) > fewestSlots {
		t.slots.Store(new(old.resized(len(old) / 2)))
	}
}

// resized reads no entry, since writers wait for it and there may be millions.
func (s slots) resized(length int) slots {
	resized := make(slots, length)
	for i := range s {
		if e, hash := s[i].entry.Load(), s[i].hash.Load(); e != nil {
			place := hash
			for resized.at(place).entry.Load() != nil {
				place++
			}
			resized.at(place).set(hash, e)
		}
	}
	return resized
}

// evicted is the verdict of the hand.
func evicted(e *entry) bool {
	if e.used.Swap(false) {
		return false
	}
	if clock.Now() < e.space.expiry(e.since, e.cell.State == value.Found) {
		e.space.evictions.Inc()
	}
	return true
}

func (t *table) count(e *entry, times int) {
	t.entries += times
	t.size += times*int(e.size)
	e.space.entries.Add(int64(times))
	e.space.bytes.Add(int64(times) * int64(e.size))
}

// all yields the entries, but perhaps for some that writes move meanwhile.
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
	if e, place := t.slots.Load().find(space, key, space.hash(key)); e != nil {
		t.vacate(place)
	}
}

// vacate drops the entry in a place, and moves back those that a probe would no longer reach.
func (t *table) vacate(gap uint64) {
	slots := *t.slots.Load()
	t.count(slots.at(gap).entry.Load(), -1)
	for place := gap + 1; slots.at(place).entry.Load() != nil; place++ {
		later := slots.at(place)
		if displacement := (place - later.hash.Load()) % uint64(len(slots)); displacement >= place-gap {
			slots.at(gap).set(later.hash.Load(), later.entry.Load())
			gap = place
		}
	}
	slots.at(gap).set(0, nil)
}
