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
	cell value.Cell
}

// entryTypes are the struct types in which entries are allocated. Each has an entry, the values of a cell and room
// for a key. The room grows by keyStep bytes from one type to the next.
type entryTypes [5]reflect.Type

const keyStep = 16

func entryTypesOf(schema *value.Schema) (types entryTypes) {
	for i := range types {
		types[i] = reflect.StructOf([]reflect.StructField{
			{Name: "Entry", Type: reflect.TypeFor[entry]()},
			{Name: "Values", Type: reflect.ArrayOf(len(schema.Absent.Values), reflect.TypeFor[value.Packed]())},
			{Name: "Key", Type: reflect.ArrayOf((i+1)*keyStep, reflect.TypeFor[byte]())},
		})
	}
	return types
}

// newEntry copies a cell and its key into the smallest of the entryTypes that fits the key. A key that fits no type
// stays outside the allocation.
func (s *Space) newEntry(key string, cell *value.Cell, since int64) *entry {
	sizeClass := min(max(len(key)-1, 0)/keyStep, len(s.entryTypes)-1)
	block := reflect.New(s.entryTypes[sizeClass]).Elem()
	e := (*entry)(block.Field(0).Addr().UnsafePointer())
	size := int(block.Type().Size()) + slotsPerEntry*int(unsafe.Sizeof(slot{}))
	e.hash = s.hash(key)
	e.space = s
	e.key = key
	e.since = since
	if room := block.Field(2).Bytes(); len(key) <= len(room) {
		e.key = unsafe.String(&room[0], copy(room, key))
	} else {
		size += len(key)
	}
	e.cell = value.Cell{State: cell.State, Values: unsafe.Slice((*value.Packed)(block.Field(1).Addr().UnsafePointer()), len(cell.Values))}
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
