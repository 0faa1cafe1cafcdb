package expression

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/recod/recod/value"
)

// This file has recod's own functions as column operations, and the cores they share with the VM.

const millisecondsPerDay = 24 * 60 * 60 * 1000

var mathFunctions = map[string]func(float64) float64{"exp": math.Exp, "log": math.Log, "sqrt": math.Sqrt}

func ageInDays(t node) node {
	t = notNil(t)
	return node{typ: value.NumberType, perRow: t.perRow, run: func(m *Machine, rows []int32) value.Column {
		times := t.run(m, rows).Nums
		out := m.column(value.NumberType)
		now := value.OfTime(m.Now).Num
		for _, r := range rows {
			out.Nums[r] = (now - times[r]) / millisecondsPerDay
		}
		return out
	}}
}

// spellNumbers is string, for numbers.
func spellNumbers(x node) (node, bool) {
	return node{typ: value.TextType, perRow: x.perRow, run: func(m *Machine, rows []int32) value.Column {
		numbers := x.run(m, rows)
		out := m.column(value.TextType)
		for _, r := range rows {
			if numbers.IsNil(r) {
				out.Texts[r] = builtin.String(nil).(string)
				continue
			}
			m.scratch = value.AppendNumber(m.scratch[:0], numbers.Nums[r])
			out.Texts[r] = m.Arena.Text(m.scratch)
		}
		return out
	}}, x.typ == value.NumberType
}

func (c *compiler) random(s site) node {
	id := literal(value.TextType, value.Value{})
	if s.rowID >= 0 {
		id = variable(&c.variables[s.rowID])
	}
	return node{typ: value.NumberType, perRow: id.perRow, run: func(m *Machine, rows []int32) value.Column {
		ids := id.run(m, rows).Texts
		out := m.column(value.NumberType)
		for _, r := range rows {
			out.Nums[r] = m.draw(s, ids[r], 0)
		}
		return out
	}}
}

// draw returns the nth number in [0, 1) for an id at a site. It is a function of these and the seed
// alone, so it does not depend on which rows are evaluated, or in what order.
func (m *Machine) draw(s site, id string, n uint64) float64 {
	var generator rand.PCG
	generator.Seed(scramble(m.Seed)+n, scramble(s.salt)^xxhash.Sum64String(id))
	return float64(generator.Uint64()>>11) / (1 << 53)
}

// scramble keeps neighbouring seeds and sites from giving related numbers.
func scramble(x uint64) uint64 {
	var generator rand.PCG
	generator.Seed(x, ^x)
	return generator.Uint64()
}

// sample returns n entries of list in random order, by the first n swaps of a shuffle.
func (m *Machine) sample(a *value.Arena, list *value.List, n int, s site) *value.List {
	positions := a.Sequence(len(list.Entries))
	n = min(n, len(positions))
	for i := range n {
		j := i + int(m.draw(s, "", uint64(i))*float64(len(positions)-i))
		positions[i], positions[j] = positions[j], positions[i]
	}
	return a.Pick(list, positions[:n])
}

// count reads the second argument of take and sample.
func count(n float64) (int, error) {
	if !(n >= 0) { // NaN too
		return 0, fmt.Errorf("cannot take %v entries", n)
	}
	return int(min(n, math.MaxInt32)), nil
}

// cutList is sample, or take if there is no site. Per row it is left to the VM, which minds the
// deadline: its cost is the length of the list for each row.
func cutList(list, n node, s *site) (node, bool) {
	n = notNil(n)
	return node{typ: value.ListType, run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		counts := n.run(m, rows).Nums
		out := m.column(value.ListType)
		for _, r := range rows {
			size, err := count(counts[r])
			if err != nil {
				m.fault(r, Erred, err)
			}
			if s != nil {
				out.Refs[r] = m.sample(m.Arena, lists[r].(*value.List), size, *s)
			} else {
				out.Refs[r] = m.Arena.Take(lists[r].(*value.List), size)
			}
		}
		return out
	}}, n.typ == value.NumberType && !list.perRow && !n.perRow
}

func length(list node) node {
	return node{typ: value.NumberType, whole: true, perRow: list.perRow, run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		out := m.column(value.NumberType)
		for _, r := range rows {
			out.Nums[r] = float64(len(lists[r].(*value.List).Entries))
		}
		return out
	}}
}

// lookUp is `in`, score or rank.
func lookUp(name string, list, id node) (node, bool) {
	result := node{typ: value.NumberType, whole: name == "rank", perRow: align(&list, &id)}
	if name == callIn {
		result.typ = value.FlagType
	}
	answer := answers[name]
	result.run = func(m *Machine, rows []int32) value.Column {
		var ids, lists value.Column
		if name == callIn { // operands run in written order, which decides a row's first fault
			ids = id.run(m, rows)
			lists = list.run(m, rows)
		} else {
			lists = list.run(m, rows)
			ids = id.run(m, rows)
		}
		out := m.column(result.typ)
		for _, r := range rows {
			out.Nums[r] = 0
			if !ids.IsNil(r) {
				out.Nums[r] = answer.of(m.Arena, lists.Refs[r].(*value.List), ids.Texts[r])
			}
		}
		return out
	}
	return result, id.typ == value.TextType
}

// answer is what a look-up makes of the position at which it found an id.
type answer func(list *value.List, position int) float64

var answers = map[string]answer{
	callIn:  func(*value.List, int) float64 { return 1 },
	"score": func(list *value.List, position int) float64 { return list.Entries[position].Score },
	"rank":  func(_ *value.List, position int) float64 { return float64(position + 1) },
}

func (f answer) of(a *value.Arena, list *value.List, id string) float64 {
	a.Index(list)
	if position := list.Find(id, value.Hash(id)); position >= 0 {
		return f(list, position)
	}
	return 0
}

// inArray is `in` before an array of written-out texts.
func inArray(id node, array ast.Node) (node, bool) {
	name, args := intrinsic(array)
	if name != callGuard {
		return node{}, false
	}
	elements, ok := args[0].(*ast.ArrayNode)
	if !ok {
		return node{}, false
	}
	list := value.Heap.NewList(len(elements.Nodes))
	for _, element := range elements.Nodes {
		text, ok := element.(*ast.StringNode)
		if !ok {
			return node{}, false
		}
		list.Add(value.NewEntry(text.Value, 0))
	}
	return lookUp(callIn, literal(value.ListType, value.Value{Ref: list}), id)
}

// listOfOne lets an id stand where a list is wanted. Nil and empty text are the empty list.
func listOfOne(id node) node {
	return node{typ: value.ListType, perRow: id.perRow, run: func(m *Machine, rows []int32) value.Column {
		ids := id.run(m, rows)
		out := m.column(value.ListType)
		for _, r := range rows {
			out.Refs[r] = value.Empty
			if !ids.IsNil(r) {
				out.Refs[r] = m.Arena.Unscored(ids.Texts[r : r+1])
			}
		}
		return out
	}}
}
