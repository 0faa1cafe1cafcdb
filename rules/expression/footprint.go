package expression

import (
	"math"

	"github.com/recod/recod/value"
)

// Footprint estimates the bytes of heap that v refers to. Unlike value.Value.Footprint, it also counts the VM's arrays
// and maps.
func Footprint(v value.Value) int {
	const elementBytes = 64 // the size of one unit of spend's budget
	switch v.Ref.(type) {
	case nil, *value.List, []float64:
		return v.Footprint()
	}
	return elementBytes * (math.MaxInt32 - spend(v.Ref, math.MaxInt32))
}

// charge counts a result of the VM, which is on the heap, against the request's memory. A long value that rows share is
// counted once. The VM catches an arena's out-of-memory panic as an error of one row, and charge raises that panic
// again.
func (m *Machine) charge(v value.Value) {
	if shared := longValue(v.Ref); shared != nil {
		if m.vmRun.charged[shared] {
			return
		}
		if m.vmRun.charged == nil {
			m.vmRun.charged = map[any]bool{}
		}
		m.vmRun.charged[shared] = true
	}
	m.Arena.Charge(Footprint(v))
}

// longValue returns the address of a long list, array of ids or vector, which many rows may share. Otherwise it returns nil.
func longValue(ref any) any {
	const long = 32
	switch ref := ref.(type) {
	case *value.List:
		if ref.Len() >= long {
			return ref
		}
	case []string:
		if len(ref) >= long {
			return &ref[0]
		}
	case []float64:
		if len(ref) >= long {
			return &ref[0]
		}
	}
	return nil
}
