package local

import (
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/recod/recod/value"
)

// entry is a cell in the table. Its cell's values follow it in memory, and then its key unless that is long.
type entry struct {
	hash  uint64
	space *Space
	key   string
	since int64
	used  atomic.Bool
	size  int32
	cell  value.Cell
}

// entryTypes are structs of an entry, the values of a cell and room for a key, which grows by keyStep from one to the next.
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

func (s *Space) newEntry(key string, cell *value.Cell, since int64) *entry {
	whole := reflect.New(s.entryTypes[min(max(len(key)-1, 0)/keyStep, len(s.entryTypes)-1)]).Elem()
	e := (*entry)(whole.Field(0).Addr().UnsafePointer())
	size := int(whole.Type().Size()) + slotsPerEntry*int(unsafe.Sizeof(slot{}))
	e.hash = s.hash(key)
	e.space = s
	e.key = key
	e.since = since
	if room := whole.Field(2).Bytes(); len(key) <= len(room) {
		e.key = unsafe.String(&room[0], copy(room, key))
	} else {
		size += len(key)
	}
	e.cell = value.Cell{State: cell.State, Values: unsafe.Slice((*value.Packed)(whole.Field(1).Addr().UnsafePointer()), len(cell.Values))}
	for i, v := range cell.Values {
		e.cell.Values[i] = v
		if cell.State == value.Found {
			size += v.Unpack().Footprint()
			e.cell.Values[i] = s.cache.repeats.share(v)
		}
	}
	e.size = int32(min(size, math.MaxInt32))
	return e
}

func (s *Space) hash(key string) uint64 { return value.Hash(key) ^ s.tag }

// repeats has the short texts and lists that a cache has lately been given. Records that are of the same
// genre or regions then point to the same memory, which stays in the processor's cache.
type repeats [4096]atomic.Pointer[value.Packed]

// share returns an earlier value that equals v, or else v.
func (r *repeats) share(v value.Packed) value.Packed {
	const longestText, longestList = 32, 8
	text, entries := contentOf(v)
	if len(text)+len(entries) == 0 || len(text) > longestText || len(entries) > longestList {
		return v
	}
	hash := value.Hash(text)
	for _, e := range entries {
		hash = hash*31 + e.Hash
	}
	place := &r[hash%uint64(len(r))]
	if earlier := place.Load(); earlier != nil {
		if itsText, itsEntries := contentOf(*earlier); itsText == text && slices.Equal(itsEntries, entries) {
			return *earlier
		}
	}
	place.Store(new(v))
	return v
}

func contentOf(p value.Packed) (text string, entries []value.Entry) {
	v := p.Unpack()
	if list, ok := v.Ref.(*value.List); ok {
		return "", list.Entries
	}
	return v.Text, nil
}
