package expression

import (
	"strings"

	"github.com/recod/recod/value"
)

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
		in := x.run(m, rows).Nums
		out := m.column(x.typ)
		nums := out.Nums
		for _, r := range rows {
			nums[r] = f(in[r])
		}
		return out
	}}
}

func binary(operator string, a, b node) (node, bool) {
	switch operator {
	case "and", "&&":
		return logic(a, b, false)
	case "or", "||":
		return logic(a, b, true)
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
		k = numberComparisons[operator]
	case value.TextType:
		k = textComparisons[operator]
		if operator == "+" {
			k = concatenate
			result.typ = value.TextType
		} else if test, ok := textTests[operator]; ok {
			return testTexts(result, a, b, test), true
		}
	case value.NumberType:
		k = numberComparisons[operator]
		if k == nil {
			result.typ = value.NumberType
			result.whole = a.whole && b.whole && operator != "/" && operator != "**" && operator != "^"
			k = arithmetic[operator]
			if operator == "%" && result.whole {
				k = modulo
			}
		}
	}
	result.run = func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows)
		right := b.run(m, rows)
		out := m.column(result.typ)
		m.refuseNil(left, rows)
		m.refuseNil(right, rows)
		k(m, out, left, right, rows)
		return out
	}
	return result, k != nil
}

// equal compiles ==, or != if negate is true. Nil equals only nil.
func equal(a, b node, negate bool) (node, bool) {
	if !unify(&a, &b) || !isScalar(a.typ) {
		return node{}, false
	}
	return node{typ: value.FlagType, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows)
		right := b.run(m, rows)
		out := m.column(value.FlagType)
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

// testTexts compiles contains, startsWith or endsWith. Where either text is nil, the result is false and not an error.
func testTexts(result, a, b node, test func(text, part string) bool) node {
	result.run = func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows)
		right := b.run(m, rows)
		out := m.column(value.FlagType)
		for _, r := range rows {
			out.Nums[r] = value.Bit(!left.IsNil(r) && !right.IsNil(r) && test(left.Texts[r], right.Texts[r]))
		}
		return out
	}
	return result
}
