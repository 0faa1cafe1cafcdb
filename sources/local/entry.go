package local

import (
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/recod/recod/value"
)

// entry is a cell in the table. One allocation holds the entry, the cell's values and, unless it is long, the key. A
// read thus touches few cache lines.
type entry struct {
	hash  uint64
	space *Space
	key   string
	since int64
	// used is set by a read, and cleared by the eviction hand.
	used atomic.Bool
	// size is the bytes that the entry is charged against the table's budget.
	size int32
	// number is where the entry may be linked in its space's byNumber. It is guarded by the table's lock.
	number int32
	cell   value.Cell
}

// entryTypes are the struct types in which entries are allocated. Each has room for a key, an entry, and the values of its
// cell. The room is firstKeyRoom bytes in the first type, and grows by keyStep bytes from one type to the next.
type entryTypes [6]reflect.Type

// With the least room, the cell starts on a cache line.
const firstKeyRoom, keyStep = 8, 16

func entryTypesOf(schema *value.Schema) (types entryTypes) {
	for i := range types {
		types[i] = reflect.StructOf([]reflect.StructField{
			{Name: "Key", Type: reflect.ArrayOf(firstKeyRoom+i*keyStep, reflect.TypeFor[byte]())},
			{Name: "Entry", Type: reflect.TypeFor[entry]()},
			{Name: "Values", Type: reflect.ArrayOf(len(schema.Absent.Values), reflect.TypeFor[value.Packed]())},
		})
	}
	return types
}

// newEntry copies a cell and its key into the smallest of the entryTypes that fits the key. A key that fits no type
// stays outside the allocation.
func (s *Space) newEntry(key string, cell *value.Cell, since int64) *entry {
	cell = s.withNumbers(cell)
	sizeClass := min((len(key)-firstKeyRoom+keyStep-1)/keyStep, len(s.entryTypes)-1)
	block := reflect.New(s.entryTypes[sizeClass]).Elem()
	e := (*entry)(block.Field(1).Addr().UnsafePointer())
	size := int(block.Type().Size()) + slotsPerEntry*int(unsafe.Sizeof(slot{}))
	e.hash = s.hash(key)
	e.space = s
	e.key = key
	e.since = since
	if room := block.Field(0).Bytes(); len(key) <= len(room) {
		e.key = unsafe.String(&room[0], copy(room, key))
	} else {
		size += len(key)
	}
	e.cell = value.Cell{State: cell.State, Values: unsafe.Slice((*value.Packed)(block.Field(2).Addr().UnsafePointer()), len(cell.Values))}
	for i, v := range cell.Values {
		e.cell.Values[i] = v
		if cell.State == value.Found {
			size += v.Unpack().Footprint()
			e.cell.Values[i] = s.cache.interner.intern(v)
		}
	}
	e.size = int32(min(size, math.MaxInt32))
	return e
}

// withNumbers returns a copy of a list's cell in which the ids have numbers. It returns any other cell as it is.
func (s *Space) withNumbers(cell *value.Cell) *value.Cell {
	if !s.holdsList(cell) {
		return cell
	}
	list, _ := s.cache.numberings.number(cell.List(), 0) // The list keeps its ids, so it can outlive the numbers.
	if list == nil {
		return cell
	}
	numbered := value.Heap.NewCell(value.Value{Ref: list})
	numbered.Values = append(numbered.Values, cell.Values[1:]...) // a counter's stamp
	return numbered
}

func (s *Space) hash(key string) uint64 { return value.Hash(key) ^ s.tag }

// interner remembers the short texts and lists that the cache was recently given. Records with the same genre or
// regions then point to the same memory, which stays in the processor's cache.
type interner [4096]atomic.Pointer[value.Packed]

// intern returns a remembered value that equals v, or else v.
func (r *interner) intern(v value.Packed) value.Packed {
	const longestText, longestList = 32, 8
	text, entries := contentOf(v)
	if len(text)+len(entries) == 0 || len(text) > longestText || len(entries) > longestList {
		return v
	}
	hash := value.Hash(text)
	for _, e := range entries {
		hash = hash*31 + e.Hash
	}
	remembered := &r[hash%uint64(len(r))]
	if earlier := remembered.Load(); earlier != nil {
		if earlierText, earlierEntries := contentOf(*earlier); earlierText == text && slices.Equal(earlierEntries, entries) {
			return *earlier
		}
	}
	remembered.Store(new(v))
	return v
}

func contentOf(p value.Packed) (text string, entries []value.Entry) {
	v := p.Unpack()
	if list, ok := v.Ref.(*value.List); ok {
		return "", list.Entries()
	}
	return v.Text, nil
}
