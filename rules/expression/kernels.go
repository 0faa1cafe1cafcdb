package expression

import (
	"errors"
	"math"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

var errModulo = errors.New("% needs whole numbers, and a divisor that is not 0")

// kernel computes a binary operator into out, at the given rows. Neither a nor b may be nil at those rows.
type kernel func(m *Machine, out, a, b value.Column, rows []int32)

// overNumbers wraps a loop over plain slices as a kernel. Plain slices stay in registers. The slices of a Column would
// be loaded again for every row, at three times the cost.
func overNumbers(loop func(out, a, b []float64, rows []int32)) kernel {
	return func(_ *Machine, out, a, b value.Column, rows []int32) { loop(out.Nums, a.Nums, b.Nums, rows) }
}

// overAllRows wraps a loop over whole slices as a kernel, for an operation that is cheap and cannot fail. To compute the other
// rows too is quicker than to pick out the wanted rows, unless those are few.
func overAllRows(loop func(out, a, b []float64)) kernel {
	return func(m *Machine, out, a, b value.Column, rows []int32) {
		const sparse = 8
		if len(rows)*sparse >= m.size {
			loop(out.Nums, a.Nums, b.Nums)
			return
		}
		for _, r := range rows {
			loop(out.Nums[r:r+1], a.Nums[r:], b.Nums[r:])
		}
	}
}

func overTexts(loop func(out []float64, a, b []string, rows []int32)) kernel {
	return func(_ *Machine, out, a, b value.Column, rows []int32) { loop(out.Nums, a.Texts, b.Texts, rows) }
}

func swapped(k kernel) kernel {
	return func(m *Machine, out, a, b value.Column, rows []int32) { k(m, out, b, a, rows) }
}

// The kernels, by operator.
var (
	arithmetic = map[string]kernel{
		"+": overAllRows(add), "-": overAllRows(subtract), "*": overAllRows(multiply), "/": overAllRows(divide),
		"**": overNumbers(power), "^": overNumbers(power), "min": overNumbers(smaller), "max": overNumbers(larger),
	}
	numberComparisons = comparisons(overNumbers(below), overNumbers(atMost))
	textComparisons   = comparisons(overTexts(below), overTexts(atMost))
)

func comparisons(below, atMost kernel) map[string]kernel {
	return map[string]kernel{"<": below, "<=": atMost, ">": swapped(below), ">=": swapped(atMost)}
}

func add(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for r := range out {
		out[r] = a[r] + b[r]
	}
}

func subtract(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for r := range out {
		out[r] = a[r] - b[r]
	}
}

func multiply(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for r := range out {
		out[r] = a[r] * b[r]
	}
}

func divide(out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	for r := range out {
		out[r] = a[r] / (b[r] + 0) // adding 0 turns -0 into 0
	}
}

func power(out, a, b []float64, rows []int32) {
	for _, r := range rows {
		out[r] = math.Pow(a[r]+0, b[r])
	}
}

// smaller and larger keep their first argument where either is NaN, as expr's min and max do.
func smaller(out, a, b []float64, rows []int32) {
	for _, r := range rows {
		out[r] = a[r]
		if a[r] > b[r] {
			out[r] = b[r]
		}
	}
}

func larger(out, a, b []float64, rows []int32) {
	for _, r := range rows {
		out[r] = a[r]
		if a[r] < b[r] {
			out[r] = b[r]
		}
	}
}

func below[T float64 | string](out []float64, a, b []T, rows []int32) {
	for _, r := range rows {
		out[r] = value.Bit(a[r] < b[r])
	}
}

func atMost[T float64 | string](out []float64, a, b []T, rows []int32) {
	for _, r := range rows {
		out[r] = value.Bit(a[r] <= b[r])
	}
}

func modulo(m *Machine, out, a, b value.Column, rows []int32) {
	for _, r := range rows {
		x := int64(a.Nums[r])
		y := int64(b.Nums[r])
		if y == 0 || float64(x) != a.Nums[r] || float64(y) != b.Nums[r] {
			m.fault(r, Erred, errModulo)
			continue
		}
		out.Nums[r] = float64(x % y)
	}
}

func concatenate(m *Machine, out, a, b value.Column, rows []int32) {
	built := 0
	for _, r := range rows {
		out.Texts[r] = ""
		size := len(a.Texts[r]) + len(b.Texts[r])
		built += size
		switch {
		case size > limit.ExpressionValue:
			m.fault(r, Erred, errTooLarge)
		case built > limit.ExpressionValue && m.outOfTime():
			m.fault(r, Erred, ErrOutOfTime)
		default:
			m.scratch = append(append(m.scratch[:0], a.Texts[r]...), b.Texts[r]...)
			out.Texts[r] = m.Arena.Text(m.scratch)
		}
	}
}
