package value

import (
	"unsafe"

	"github.com/recod/recod/internal/memory"
)

// Arena is the working memory of one request. What it hands out is not cleared, and is valid until
// Reset: text that outlives the request must be cloned.
type Arena struct {
	// Allowance pays for the arena's chunks. If it is nil, they have no bound.
	Allowance *memory.Allowance

	onHeap        bool
	refused       error // by the allowance
	uninterrupted bool

	bytes   slab[byte]
	ints    slab[int32]
	words   slab[uint64]
	nums    slab[float64]
	flags   slab[bool]
	texts   slab[string]
	refs    slab[any]
	entries slab[Entry]
	lists   slab[List]
	values  slab[Value]
	packed  slab[Packed]
	cells   slab[Cell]
	cellPtr slab[*Cell]
}

// Heap is the arena for values that outlive a request. It reuses nothing, and is safe for concurrent use.
var Heap = &Arena{onHeap: true}

// Reset takes back everything handed out, and returns the bytes that the arena keeps for reuse.
func (a *Arena) Reset() (kept int) {
	a.refused = nil
	a.uninterrupted = false
	return a.bytes.reset() + a.ints.reset() + a.words.reset() + a.nums.reset() + a.flags.reset() + a.texts.reset() +
		a.refs.reset() + a.entries.reset() + a.lists.reset() + a.values.reset() + a.packed.reset() + a.cells.reset() + a.cellPtr.reset()
}

// Bytes returns n bytes.
func (a *Arena) Bytes(n int) []byte { return a.bytes.take(a, n) }

// Words returns n words.
func (a *Arena) Words(n int) []uint64 { return a.words.take(a, n) }

// Nums returns n numbers.
func (a *Arena) Nums(n int) []float64 { return a.nums.take(a, n) }

// Refs returns n references.
func (a *Arena) Refs(n int) []any { return a.refs.take(a, n) }

// Cells returns n cell pointers.
func (a *Arena) Cells(n int) []*Cell { return a.cellPtr.take(a, n) }

// Flags returns n flags, all false.
func (a *Arena) Flags(n int) []bool {
	flags := a.flags.take(a, n)
	clear(flags)
	return flags
}

// Ints returns n integers.
func (a *Arena) Ints(n int) []int32 { return a.ints.take(a, n) }

// Sequence returns the integers from 0 to n-1.
func (a *Arena) Sequence(n int) []int32 {
	ints := a.Ints(n)
	for i := range ints {
		ints[i] = int32(i)
	}
	return ints
}

// CopyOf returns a copy of rows.
func (a *Arena) CopyOf(rows []int32) []int32 { return append(a.Ints(len(rows))[:0], rows...) }

// Texts returns n texts.
func (a *Arena) Texts(n int) []string { return a.texts.take(a, n) }

// Entries returns n list entries.
func (a *Arena) Entries(n int) []Entry { return a.entries.take(a, n) }

// ListOf returns a list of entries whose ids are known to be distinct.
func (a *Arena) ListOf(entries []Entry) *List {
	l := &a.lists.take(a, 1)[0]
	*l = List{Entries: entries}
	return l
}

// Text returns a copy of b.
func (a *Arena) Text(b []byte) string {
	text := a.Bytes(len(b))
	copy(text, b)
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// slab hands out consecutive parts of one chunk. A chunk that runs out is left to the collector
// and replaced by a larger one, so after a few requests one chunk serves a whole request.
type slab[T any] struct {
	chunk []T
	used  int
}

func (s *slab[T]) take(a *Arena, n int) []T {
	if a.onHeap {
		return make([]T, n)
	}
	if n > len(s.chunk)-s.used {
		s.grow(a, n)
	}
	s.used += n
	return s.chunk[s.used-n : s.used : s.used]
}

func (s *slab[T]) grow(a *Arena, least int) {
	const mostDoubled = 4 << 20 // bytes; past this, doubling would waste much of a request's memory
	var element T
	size := int(unsafe.Sizeof(element))
	length := max(min(2*len(s.chunk), mostDoubled/size), least)
	a.Charge(length * size)
	s.chunk = make([]T, length)
	s.used = 0
}

func (s *slab[T]) reset() (bytes int) {
	var element T
	s.used = 0
	return len(s.chunk) * int(unsafe.Sizeof(element))
}
