package expression

import (
	"errors"
	"math"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/value"
)

var errModulo = errors.New("% needs whole numbers, and a divisor that is not 0")

// kernel fills out from two columns, neither of them nil at the rows.
type kernel func(m *Machine, out, a, b value.Column, rows []int32)

func unary(operator string, x node) (node, bool) {
	switch operator {
	case "not", "!":
		result := mapNumbers(x, func(flag float64) float64 { return 1 - flag })
		return result, x.typ == value.FlagType
	case "-":
		result := mapNumbers(x, func(x float64) float64 { return -x })
		result.whole = x.whole
		return result, x.typ == value.NumberType
	}
	return node{}, false
}

// mapNumbers applies f to each number or flag of x.
func mapNumbers(x node, f func(float64) float64) node {
	x = notNil(x)
	return node{typ: x.typ, perRow: x.perRow, run: func(m *Machine, rows []int32) value.Column {
		in, out := x.run(m, rows).Nums, m.column(x.typ)
		for _, r := range rows {
			out.Nums[r] = f(in[r])
		}
		return out
	}}
}

func binary(operator string, a, b node) (node, bool) {
	switch operator {
	case "and", "&&":
		return shortCircuit(a, b, 0)
	case "or", "||":
		return shortCircuit(a, b, 1)
	case "??":
		return coalesce(a, b)
	case "==", "!=":
		return equal(a, b, operator == "!=")
	}
	if a.typ != b.typ {
		return node{}, false
	}
	result := node{typ: value.FlagType, perRow: align(&a, &b)}
	var k kernel
	switch a.typ {
	case value.TimeType:
		k = compare(operator, numbers)
	case value.TextType:
		if k = compare(operator, texts); operator == "+" {
			k, result.typ = concatenate, value.TextType
		} else if test, ok := textTests[operator]; ok {
			return testTexts(result, a, b, test), true
		}
	case value.NumberType:
		if k = compare(operator, numbers); k == nil {
			result.typ = value.NumberType
			result.whole = a.whole && b.whole && operator != "/" && operator != "**" && operator != "^"
			k = arithmetic(operator, result.whole)
		}
	}
	result.run = func(m *Machine, rows []int32) value.Column {
		left, right, out := a.run(m, rows), b.run(m, rows), m.column(result.typ)
		m.refuseNil(left, rows)
		m.refuseNil(right, rows)
		k(m, out, left, right, rows)
		return out
	}
	return result, k != nil
}

// arithmetic spells out the loops of the common operators: a call per row would triple their cost.
func arithmetic(operator string, whole bool) kernel {
	switch {
	case operator == "+":
		return func(_ *Machine, out, a, b value.Column, rows []int32) {
			for _, r := range rows {
				out.Nums[r] = a.Nums[r] + b.Nums[r]
			}
		}
	case operator == "-":
		return func(_ *Machine, out, a, b value.Column, rows []int32) {
			for _, r := range rows {
				out.Nums[r] = a.Nums[r] - b.Nums[r]
			}
		}
	case operator == "*":
		return func(_ *Machine, out, a, b value.Column, rows []int32) {
			for _, r := range rows {
				out.Nums[r] = a.Nums[r] * b.Nums[r]
			}
		}
	case operator == "/":
		return func(_ *Machine, out, a, b value.Column, rows []int32) {
			for _, r := range rows {
				out.Nums[r] = a.Nums[r] / (b.Nums[r] + 0) // adding 0 turns -0 into 0
			}
		}
	case operator == "%" && whole:
		return modulo
	}
	f, ok := rarerArithmetic[operator]
	if !ok {
		return nil
	}
	return func(_ *Machine, out, a, b value.Column, rows []int32) {
		for _, r := range rows {
			out.Nums[r] = f(a.Nums[r], b.Nums[r])
		}
	}
}

// min and max keep their first argument where either is NaN, as expr's do.
var rarerArithmetic = map[string]func(a, b float64) float64{
	"**": power,
	"^":  power,
	"min": func(a, b float64) float64 {
		if a > b {
			return b
		}
		return a
	},
	"max": func(a, b float64) float64 {
		if a < b {
			return b
		}
		return a
	},
}

func power(a, b float64) float64 { return math.Pow(a+0, b) }

func modulo(m *Machine, out, a, b value.Column, rows []int32) {
	for _, r := range rows {
		x, y := int64(a.Nums[r]), int64(b.Nums[r])
		if y == 0 || float64(x) != a.Nums[r] || float64(y) != b.Nums[r] {
			m.fault(r, Erred, errModulo)
			continue
		}
		out.Nums[r] = float64(x % y)
	}
}

func numbers(c value.Column) []float64 { return c.Nums }

func texts(c value.Column) []string { return c.Texts }

func compare[T float64 | string](operator string, values func(value.Column) []T) kernel {
	swap, orEqual := operator[0] == '>', strings.HasSuffix(operator, "=")
	if !swap && operator[0] != '<' {
		return nil
	}
	return func(_ *Machine, out, left, right value.Column, rows []int32) {
		a, b := values(left), values(right)
		if swap {
			a, b = b, a
		}
		if orEqual {
			for _, r := range rows {
				out.Nums[r] = value.Bit(a[r] <= b[r])
			}
			return
		}
		for _, r := range rows {
			out.Nums[r] = value.Bit(a[r] < b[r])
		}
	}
}

func equal(a, b node, negate bool) (node, bool) {
	if !unify(&a, &b) || !isScalar(a.typ) {
		return node{}, false
	}
	return node{typ: value.FlagType, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left, right, out := a.run(m, rows), b.run(m, rows), m.column(value.FlagType)
		for _, r := range rows {
			var same bool
			switch {
			case left.IsNil(r) || right.IsNil(r):
				same = left.IsNil(r) && right.IsNil(r)
			case left.Nums != nil:
				same = left.Nums[r] == right.Nums[r]
			default:
				same = left.Texts[r] == right.Texts[r]
			}
			out.Nums[r] = value.Bit(same != negate)
		}
		return out
	}}, true
}

var textTests = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

// testTexts is false, and no error, where either text is nil.
func testTexts(result, a, b node, test func(text, part string) bool) node {
	result.run = func(m *Machine, rows []int32) value.Column {
		left, right, out := a.run(m, rows), b.run(m, rows), m.column(value.FlagType)
		for _, r := range rows {
			out.Nums[r] = value.Bit(!left.IsNil(r) && !right.IsNil(r) && test(left.Texts[r], right.Texts[r]))
		}
		return out
	}
	return result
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
