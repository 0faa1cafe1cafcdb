package local

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/recod/recod/value"
)

// byNumber is a shortcut to the found cells of one space in the table, for keys that are numbered ids. It is an array, and
// using it reads no entry.
//
// A read that finds an entry by its hash links the entry here. The table unlinks an entry that it drops or replaces. The
// eviction hand also unlinks each entry that it passes, so that the next read goes by hash, and marks the entry as used.
type byNumber struct {
	numbering *value.Numbering
	links     []link
}

// link leads to an entry's cell. A reader loads since first, and a writer stores it while cell is nil. So a reader never
// pairs a cell with the timestamp of a later one.
type link struct {
	since atomic.Int64
	cell  atomic.Pointer[value.Cell]
}

const linkBytes = int(unsafe.Sizeof(link{}))

func (l *link) set(cell *value.Cell, since int64) {
	l.cell.Store(nil)
	l.since.Store(since)
	l.cell.Store(cell)
}

// bytes returns the memory of a shortcut, which may be nil.
func (b *byNumber) bytes() int {
	if b == nil {
		return 0
	}
	return len(b.links) * linkBytes
}

// getFresh sets cells[row] for each of rows whose number leads to a cell that is later than after. It appends the other rows
// to others.
func (b *byNumber) getFresh(numbers, rows []int32, after int64, cells []*value.Cell, others []int32) []int32 {
	links := b.links
	for _, row := range rows {
		var cell *value.Cell
		if number := uint(numbers[row]); number < uint(len(links)) && links[number].since.Load() > after { // NoNumber is out of range.
			cell = links[number].cell.Load()
		}
		cells[row] = cell
		if cell == nil {
			others = append(others, row)
		}
	}
	return others
}

// link adds the entries for some rows' keys to their space's shortcut. If a writer is busy, it leaves that to a later read.
func (t *table) link(space *Space, keys *value.Keys, rows []int32, cells []*value.Cell) {
	canLink := func(row int32) bool {
		return keys.Numbers[row] != value.NoNumber && cells[row] != nil && cells[row].State == value.Found
	}
	if !slices.ContainsFunc(rows, canLink) || !t.mu.TryLock() {
		return
	}
	defer t.mu.Unlock()
	slots := *t.slots.Load()
	for _, row := range rows {
		if !canLink(row) {
			continue
		}
		shortcut := t.shortcutFor(space, keys.Numbering, keys.Numbers[row])
		if shortcut == nil {
			continue
		}
		// The entry may have been replaced before the lock was taken.
		if e, _ := slots.find(space, keys.Text(row), keys.Hash(row)^space.tag); e != nil && &e.cell == cells[row] {
			e.number = keys.Numbers[row]
			shortcut.links[e.number].set(&e.cell, e.since)
		}
	}
	t.makeRoom(0) // for a shortcut that has grown
}

// shortcutFor returns a space's shortcut, after making room in it for a number. It returns nil if the space is closed, or if the
// table's shortcuts would then take more than a quarter of its budget. The caller must hold t.mu.
func (t *table) shortcutFor(space *Space, numbering *value.Numbering, number int32) *byNumber {
	old := space.byNumber.Load()
	var kept []link
	if old != nil && old.numbering == numbering {
		kept = old.links
	}
	if int(number) < len(kept) {
		return old
	}
	length := int(number + number/4 + 1)
	if space.closed.Load() || t.shortcutBytes-old.bytes()+length*linkBytes > t.budget/4 {
		return nil
	}
	grown := &byNumber{numbering, make([]link, length)}
	for i := range kept {
		if cell := kept[i].cell.Load(); cell != nil {
			grown.links[i].set(cell, kept[i].since.Load())
		}
	}
	t.setShortcut(space, grown)
	return grown
}

// setShortcut replaces a space's shortcut, and counts the change in size. The caller must hold t.mu.
func (t *table) setShortcut(space *Space, shortcut *byNumber) {
	growth := shortcut.bytes() - space.byNumber.Swap(shortcut).bytes()
	t.shortcutBytes += growth
	t.size += growth
	space.bytes.Add(int64(growth))
}

func (t *table) dropShortcut(space *Space) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setShortcut(space, nil)
}

// unlink takes an entry out of its space's shortcut. The caller must hold the table's lock.
func (e *entry) unlink() {
	if b := e.space.byNumber.Load(); b != nil && int(e.number) < len(b.links) {
		b.links[e.number].cell.CompareAndSwap(&e.cell, nil)
	}
}
