package value

import (
	"unsafe"

	"github.com/recod/recod/internal/memory"
)

// Arena is the working memory of one request. Its slices are not zeroed, unless a method says so, and are valid only
// until Reset. Clone any text that must outlive the request.
//
// A method that allocates panics if the request is out of memory. See Recover.
type Arena struct {
	// Allowance is the request's memory budget, which is charged for each chunk. Nil means no limit.
	Allowance *memory.Allowance

	onHeap        bool  // true only for Heap
	refused       error // the error from the first charge that Allowance refused
	uninterrupted bool  // true during a call of Uninterrupted

	bytes    slab[byte]
	ints     slab[int32]
	words    slab[uint64]
	nums     slab[float64]
	flags    slab[bool]
	texts    slab[string]
	refs     slab[any]
	entries  slab[Entry]
	lists    slab[List]
	numbered slab[numberedIDs]
	edits    slab[edits]
	keys     slab[Keys]
	values   slab[Value]
	packed   slab[Packed]
	cells    slab[Cell]
	cellPtr  slab[*Cell]
}

// Heap is the arena for values that outlive a request. It reuses nothing, and is safe for concurrent use.
var Heap = &Arena{onHeap: true}

// Reset frees everything that the arena has allocated, and returns the number of bytes that it keeps for reuse.
func (a *Arena) Reset() (kept int) {
	a.refused = nil
	a.uninterrupted = false
	// These refer to all the ids of a Numbering, which a pooled arena must not keep in memory.
	a.numbered.clear()
	a.keys.clear()
	return a.bytes.reset() + a.ints.reset() + a.words.reset() + a.nums.reset() + a.flags.reset() + a.texts.reset() +
		a.refs.reset() + a.entries.reset() + a.lists.reset() + a.numbered.reset() + a.keys.reset() + a.values.reset() + a.packed.reset() +
		a.edits.reset() + a.cells.reset() + a.cellPtr.reset()
}

// Bytes allocates n bytes.
func (a *Arena) Bytes(n int) []byte { return a.bytes.take(a, n) }

// Words allocates n 64-bit words.
func (a *Arena) Words(n int) []uint64 { return a.words.take(a, n) }

// Nums allocates n numbers.
func (a *Arena) Nums(n int) []float64 { return a.nums.take(a, n) }

// Zeros allocates n numbers, all 0.
func (a *Arena) Zeros(n int) []float64 {
	nums := a.Nums(n)
	clear(nums)
	return nums
}

// Refs allocates n references, as for Column.Refs.
func (a *Arena) Refs(n int) []any { return a.refs.take(a, n) }

// Cells allocates n cell pointers.
func (a *Arena) Cells(n int) []*Cell { return a.cellPtr.take(a, n) }

// Flags allocates n flags, all false.
func (a *Arena) Flags(n int) []bool {
	flags := a.flags.take(a, n)
	clear(flags)
	return flags
}

// Ints allocates n integers.
func (a *Arena) Ints(n int) []int32 { return a.ints.take(a, n) }

func (a *Arena) zeroInts(n int) []int32 {
	ints := a.Ints(n)
	clear(ints)
	return ints
}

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

// Texts allocates n strings.
func (a *Arena) Texts(n int) []string { return a.texts.take(a, n) }

// Entries allocates n list entries.
func (a *Arena) Entries(n int) []Entry { return a.entries.take(a, n) }

// ListOf wraps entries in a List, without copying or indexing them. Their ids must be distinct.
func (a *Arena) ListOf(entries []Entry) *List {
	l := &a.lists.take(a, 1)[0]
	*l = List{entries: entries}
	return l
}

// Text copies b into the arena, and returns the copy as a string.
func (a *Arena) Text(b []byte) string {
	text := a.Bytes(len(b))
	copy(text, b)
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// slab allocates consecutive parts of one chunk. A chunk that runs out is left to the garbage collector and replaced by
// a larger chunk, so after a few requests one chunk serves a whole request.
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

func (s *slab[T]) grow(a *Arena, needed int) {
	const maxDoubledBytes = 4 << 20 // past this size, doubling would waste much of a request's memory
	var element T
	size := int(unsafe.Sizeof(element))
	length := max(min(2*len(s.chunk), maxDoubledBytes/size), needed)
	a.Charge(length * size)
	s.chunk = make([]T, length)
	s.used = 0
}

func (s *slab[T]) clear() { clear(s.chunk[:s.used]) }

func (s *slab[T]) reset() (bytes int) {
	var element T
	s.used = 0
	return len(s.chunk) * int(unsafe.Sizeof(element))
}
