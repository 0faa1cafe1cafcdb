package expression

import "github.com/recod/recod/value"

// The operators here evaluate each operand only at the rows that need it, so a branch that is not
// taken can neither fail nor make the row undecided.

// conditional compiles `condition ? then : otherwise`.
func conditional(condition, then, otherwise node) (node, bool) {
	if condition.typ != value.FlagType || !unify(&then, &otherwise) {
		return node{}, false
	}
	condition = notNil(condition)
	result := node{typ: then.typ, whole: then.whole && otherwise.whole, perRow: align(&condition, &then, &otherwise)}
	result.run = func(m *Machine, rows []int32) value.Column {
		flags := condition.run(m, rows).Nums
		yes, no := m.split(rows, func(r int32) bool { return flags[r] != 0 })
		return m.join(then.run(m, yes), yes, otherwise.run(m, no), no)
	}
	return result, true
}

// coalesce compiles `a ?? b`.
func coalesce(a, b node) (node, bool) {
	if !unify(&a, &b) || !isScalar(a.typ) {
		return node{}, false
	}
	return node{typ: a.typ, whole: a.whole && b.whole, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows)
		if left.Nils == nil {
			return left
		}
		missing, present := m.split(rows, left.IsNil)
		left.Nils = nil
		return m.join(left, present, b.run(m, missing), missing)
	}}, true
}

// unify reports whether a and b have the same known type. It first gives a literal nil the type of the other operand.
func unify(a, b *node) bool {
	if b.isNil() {
		a, b = b, a
	}
	if a.isNil() && isScalar(b.typ) {
		*a = literal(b.typ, value.Value{Nil: true})
		a.whole = b.whole
	}
	return a.typ == b.typ && a.typ != value.AnyType
}

func isScalar(t value.Type) bool {
	return t == value.TextType || t == value.NumberType || t == value.FlagType || t == value.TimeType
}

// split divides rows into those that pass the test and those that do not.
func (m *Machine) split(rows []int32, test func(row int32) bool) (yes, no []int32) {
	yes = m.Arena.Ints(len(rows))[:0]
	no = m.Arena.Ints(len(rows))[:0]
	for _, r := range rows {
		if test(r) {
			yes = append(yes, r)
		} else {
			no = append(no, r)
		}
	}
	return yes, no
}

// join returns a column with the values of a at aRows, and the values of b at bRows.
func (m *Machine) join(a value.Column, aRows []int32, b value.Column, bRows []int32) value.Column {
	switch {
	case len(bRows) == 0:
		return a
	case len(aRows) == 0:
		return b
	}
	out := m.column(a.Type)
	out.Copy(m.Arena, a, aRows)
	out.Copy(m.Arena, b, bRows)
	return out
}
