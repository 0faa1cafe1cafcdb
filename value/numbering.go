package value

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// Numbering gives ids the numbers 0, 1, 2 and so on, so that a request can index arrays by an id instead of hashing it.
// An id keeps its number for as long as the Numbering lasts. To reclaim numbers, release the Numbering and start another.
//
// A Numbering is safe for concurrent use, and its readers take no lock.
type Numbering struct {
	table atomic.Pointer[idTable] // nil once the Numbering is released

	mu        sync.Mutex // held by writers
	bytesLeft int
	text      []byte // the chunk that new ids are copied into
}

// idTable is a Numbering as it was at some moment. Later tables may share its arrays, but never change its ids.
type idTable struct {
	ids []hashedID // by number
	// slots is a hash table with open addressing. A slot holds a number + 1, or 0 if it is free.
	slots []atomic.Int32
}

type hashedID struct {
	id   string
	hash uint64
}

// NoNumber stands for the number of an id that has none.
const NoNumber = -1

// bytesPerNumber estimates the memory of a number, apart from its id's text.
const bytesPerNumber = 64

// NewNumbering returns a Numbering that may take about the given bytes.
func NewNumbering(bytes int) *Numbering {
	const firstSlots = 64
	n := &Numbering{bytesLeft: bytes}
	n.table.Store(&idTable{slots: make([]atomic.Int32, firstSlots)})
	return n
}

// Release frees the Numbering's memory, as soon as the requests that are using it have ended.
func (n *Numbering) Release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.table.Store(nil)
	n.text = nil
}

// Number returns a copy of l that also has the number of each id, and gives numbers to the ids that are new. It returns
// nil if there is no room for them, or the Numbering has been released. The copy shares the entries and index of l.
func (n *Numbering) Number(l *List) *List {
	table := n.table.Load()
	if table == nil {
		return nil
	}
	entries := l.Entries()
	numbers := make([]int32, len(entries))
	isComplete := true
	for i, e := range entries {
		numbers[i] = table.find(e.ID, e.Hash)
		isComplete = isComplete && numbers[i] != NoNumber
	}
	if !isComplete && !n.add(entries, numbers) {
		return nil
	}
	numbered := *l
	numbered.numbered = &numberedIDs{numbering: n, numbers: numbers}
	return &numbered
}

// add replaces each NoNumber in numbers by a number for its entry. It returns false if they do not all fit.
func (n *Numbering) add(entries []Entry, numbers []int32) (ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	published := n.table.Load()
	if published == nil {
		return false
	}
	table := *published
	defer n.table.Store(&table)
	for i, e := range entries {
		if numbers[i] == NoNumber { // Another writer may have added the id meanwhile.
			numbers[i] = table.find(e.ID, e.Hash)
		}
		if numbers[i] != NoNumber {
			continue
		}
		if n.bytesLeft < bytesPerNumber+len(e.ID) {
			return false
		}
		n.bytesLeft -= bytesPerNumber + len(e.ID)
		numbers[i] = table.add(hashedID{n.copyOf(e.ID), e.Hash})
	}
	return true
}

// copyOf copies an id next to the others, so that it does not keep its whole list in memory.
func (n *Numbering) copyOf(id string) string {
	const chunkBytes = 4 << 10
	if len(id) > cap(n.text)-len(n.text) {
		n.text = make([]byte, 0, max(chunkBytes, len(id)))
	}
	start := len(n.text)
	n.text = append(n.text, id...)
	return unsafe.String(unsafe.SliceData(n.text[start:]), len(id))
}

// find returns the number of an id, or NoNumber.
func (t *idTable) find(id string, hash uint64) int32 {
	mask := uint64(len(t.slots) - 1)
	for i := hash; ; i++ {
		number := t.slots[i&mask].Load() - 1
		if number < 0 || int(number) >= len(t.ids) { // The slot is free, or was when this table was made.
			return NoNumber
		}
		if known := &t.ids[number]; known.hash == hash && Same(known.id, id) {
			return number
		}
	}
}

// add gives the next number to an id that has none. The table must not have been published yet.
func (t *idTable) add(id hashedID) int32 {
	if 2*len(t.ids) >= len(t.slots) {
		t.slots = make([]atomic.Int32, 2*len(t.slots))
		for number := range t.ids {
			t.index(number)
		}
	}
	number := len(t.ids)
	t.ids = append(t.ids, id)
	t.index(number)
	return int32(number)
}

func (t *idTable) index(number int) {
	mask := uint64(len(t.slots) - 1)
	i := t.ids[number].hash
	for t.slots[i&mask].Load() != 0 {
		i++
	}
	t.slots[i&mask].Store(int32(number + 1))
}
