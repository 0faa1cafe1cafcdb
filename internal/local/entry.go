package local

import (
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/recod/recod/internal/value"
)

// entry is a cell in the table. Its cell's values follow it in memory, and so does a key that is short.
type entry struct {
	space    *Space
	key      string
	shortKey [24]byte
	since    int64
	used     atomic.Bool
	size     int32
	cell     value.Cell
}

// entryType returns a struct of an entry and the values of a cell.
func entryType(schema *value.Schema) reflect.Type {
	return reflect.StructOf([]reflect.StructField{
		{Name: "Entry", Type: reflect.TypeFor[entry]()},
		{Name: "Values", Type: reflect.ArrayOf(len(schema.Absent.Values), reflect.TypeFor[value.Packed]())},
	})
}

func (s *Space) newEntry(key string, cell *value.Cell, since int64) *entry {
	both := reflect.New(s.entryType).Elem()
	e := (*entry)(both.Field(0).Addr().UnsafePointer())
	e.space, e.key, e.since = s, key, since
	if len(key) <= len(e.shortKey) {
		e.key = unsafe.String(&e.shortKey[0], copy(e.shortKey[:], key))
	}
	e.cell = value.Cell{State: cell.State, Values: unsafe.Slice((*value.Packed)(both.Field(1).Addr().UnsafePointer()), len(cell.Values))}
	size := int(s.entryType.Size()) + slotsPerEntry*int(unsafe.Sizeof(slot{})) + len(key)
	for i, v := range cell.Values {
		if e.cell.Values[i] = v; cell.State == value.Found {
			size += v.Unpack().Footprint()
			e.cell.Values[i] = s.repeats.share(v)
		}
	}
	e.size = int32(min(size, math.MaxInt32))
	return e
}

func (e *entry) hash() uint64 { return e.space.hash(e.key) }

func (s *Space) hash(key string) uint64 { return value.Hash(key) ^ s.ID }

// repeats has the short texts and lists that a space has lately been given. Records that are of the same
// genre or regions then point to the same memory, which stays in the processor's cache.
type repeats [1024]atomic.Pointer[value.Packed]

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
