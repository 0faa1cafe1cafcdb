package expression

import (
	"fmt"
	"testing"

	"github.com/recod/recod/value"
)

// In SQL's logic, `and` is the least of its operands and `or` the greatest, where false < undecided < true.
func TestLogicFollowsSQL(t *testing.T) {
	names := []string{"no", "maybe", "yes"}
	w := &world{size: 1}
	w.add("no", value.FlagType, true, value.OfFlag(false))
	w.add("yes", value.FlagType, true, value.OfFlag(true))
	w.failed[w.add("maybe", value.FlagType, true, value.OfFlag(false))][0] = true
	forms := map[string]func(a, b, c int) int{
		"%s and %s and %s":             func(a, b, c int) int { return min(a, b, c) },
		"%s or (%s and not %s)":        func(a, b, c int) int { return max(a, min(b, 2-c)) },
		"not (%s || %s) && %s":         func(a, b, c int) int { return min(2-max(a, b), c) },
		"any(1..2, (%s and %s) or %s)": func(a, b, c int) int { return max(min(a, b), c) },
		"%s == (%s or %s or true)":     func(a, _, _ int) int { return a },
	}
	for form, truth := range forms {
		for i := range 27 {
			a, b, c := i%3, i/3%3, i/9
			source := fmt.Sprintf(form, names[a], names[b], names[c])
			for _, vmOnly := range []bool{false, true} {
				result := w.machine().Eval(w.compile(t, source, Options{vmOnly: vmOnly}), w, 1, OneRow, NeedValues)
				got := 2 * int(result.Nums[0])
				if result.Fault(0) == Undecided {
					got = 1
				}
				if want := truth(a, b, c); got != want || result.Err != nil {
					t.Errorf("%s is %s (%v), want %s; VM only: %v", source, names[got], result.Err, names[want], vmOnly)
				}
			}
		}
	}
}
