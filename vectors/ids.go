package vectors

import (
	"math/bits"
	"strings"

	"github.com/recod/recod/value"
)

// idTable maps rows to ids, and ids to rows. It takes a third of the memory of a slice and a map, and has no pointers for
// the garbage collector to follow.
type idTable struct {
	text   string   // all the ids, one after another
	starts []int    // where each row's id starts in text, and lastly the end of text
	slots  []uint32 // a hash table with open addressing; a slot holds a row + 1, or 0 if free
}

// newIDTable returns the table of some distinct ids.
func newIDTable(ids []string) idTable {
	t := idTable{text: strings.Join(ids, ""), starts: make([]int, len(ids)+1), slots: make([]uint32, 1<<bits.Len(uint(len(ids)*4/3)))}
	for row, id := range ids {
		t.starts[row+1] = t.starts[row] + len(id)
		*t.slot(id) = uint32(row + 1)
	}
	return t
}

func (t *idTable) at(row int) string { return t.text[t.starts[row]:t.starts[row+1]] }

// find returns the row that has an id, or -1.
func (t *idTable) find(id string) int { return int(*t.slot(id)) - 1 }

// slot returns the slot that holds an id, or else the free slot where the id belongs.
func (t *idTable) slot(id string) *uint32 {
	for i := value.Hash(id); ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 || t.at(int(*slot-1)) == id {
			return slot
		}
	}
}

func (t *idTable) bytes() int { return len(t.text) + 8*len(t.starts) + 4*len(t.slots) }
