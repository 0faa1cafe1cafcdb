package value

import (
	"runtime"
	"testing"
	"weak"
)

func TestAResetArenaDoesNotKeepAReleasedNumberingInMemory(t *testing.T) {
	a := new(Arena)
	numbering := NewNumbering(1 << 20)
	numbered := numbering.Number(Heap.Unscored([]string{"a", "b"}))
	table := weak.Make(numbering.table.Load())
	list := a.NumberedList(numbering, numbered.Numbers(), a.ScoresOf(numbered))
	var u Union
	u.Start(a, []*List{list}, 2)
	u.Include(list)
	u.Keys()

	a.Reset()
	numbering.Release()
	runtime.GC()
	if table.Value() != nil {
		t.Error("the numbering's ids are still in memory")
	}
	runtime.KeepAlive(a)
}
