package expression

import (
	"fmt"
	"math"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"

	"github.com/recod/recod/value"
)

// This file has recod's own functions as column operations, and the parts that they share with the VM.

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

// timeParts has the methods of a time that have a column operation.
var timeParts = map[string]func(time.Time) int{
	"Year": time.Time.Year, "YearDay": time.Time.YearDay, "Day": time.Time.Day, "Hour": time.Time.Hour, "Minute": time.Time.Minute,
	"Unix": func(t time.Time) int { return int(t.Unix()) },
}

// timePart compiles a call such as now().Hour().
func (c *compiler) timePart(call *ast.CallNode, method *ast.MemberNode) (node, bool) {
	name, isNamed := method.Property.(*ast.StringNode)
	receiver, _ := intrinsic(method.Node)
	if !isNamed || timeParts[name.Value] == nil || receiver != "now" { // Any other time may be nil, or have a zone of its own.
		return node{}, false
	}
	part := timeParts[name.Value]
	return node{typ: value.NumberType, whole: c.types[call] == wholeType, run: func(m *Machine, rows []int32) value.Column {
		return m.Arena.Repeat(value.NumberType, value.Value{Num: float64(part(m.Now.UTC()))}, m.size, rows)
	}}, true
}

// formatNumbers compiles string(x), where x is a number.
func formatNumbers(x node) (node, bool) {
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

// entryCount converts the second argument of take or sample to an int.
func entryCount(n float64) (int, error) {
	if !(n >= 0) { // NaN too
		return 0, fmt.Errorf("the number of entries must be 0 or more, not %v", n)
	}
	return int(min(n, math.MaxInt32)), nil
}

// takeOrSample compiles sample(list, n), or take(list, n) if s is nil. A per-row call is left to the VM, which checks
// the deadline, because each row can cost as much as the length of the list.
func takeOrSample(list, n node, s *callSite) (node, bool) {
	n = notNil(n)
	return node{typ: value.ListType, run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		counts := n.run(m, rows).Nums
		out := m.column(value.ListType)
		for _, r := range rows {
			size, err := entryCount(counts[r])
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

// length compiles len(list).
func length(list node) node {
	return node{typ: value.NumberType, whole: true, perRow: list.perRow, run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		out := m.column(value.NumberType)
		for _, r := range rows {
			out.Nums[r] = float64(lists[r].(*value.List).Len())
		}
		return out
	}}
}

// firstID compiles first(list), which is nil for an empty list.
func firstID(list node) node {
	return node{typ: value.TextType, perRow: list.perRow, run: func(m *Machine, rows []int32) value.Column {
		lists := list.run(m, rows).Refs
		out := m.column(value.TextType)
		for _, r := range rows {
			id := value.Value{Nil: true}
			if list := lists[r].(*value.List); list.Len() > 0 {
				id = value.Value{Text: list.At(0).ID}
			}
			out.Set(m.Arena, r, id)
		}
		return out
	}}
}

// lookUp compiles `id in list`, score(list, id), relative(list, id) or rank(list, id), as name says.
func lookUp(name string, list, id node) (node, bool) {
	if (name == "score" || name == "relative") && !list.perRow && id.perRow {
		return scoresInOneList(list, id, name == "relative"), id.typ == value.TextType
	}
	result := node{typ: value.NumberType, whole: name == "rank", perRow: align(&list, &id)}
	if name == callIn {
		result.typ = value.FlagType
	}
	find := lookUps[name]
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
				out.Nums[r] = find(lists.Refs[r].(*value.List), m.Arena, ids.Texts[r])
			}
		}
		return out
	}
	return result, id.typ == value.TextType
}

// scoresInOneList compiles score(list, id) or relative(list, id), for a list that is the same for every row.
func scoresInOneList(list, id node, isRelative bool) node {
	return node{typ: value.NumberType, perRow: true, run: func(m *Machine, rows []int32) value.Column {
		if len(rows) == 0 {
			return m.column(value.NumberType)
		}
		one := m.runOnce(list.run, rows).List()
		ids := id.run(m, rows)
		scores := value.Column{Type: value.NumberType}
		if ids.Nils == nil {
			scores.Nums = m.scoresIn(one, ids.Texts, rows)
		} else {
			_, present := m.split(rows, ids.IsNil)
			scores.Nums = one.Scores(m.Arena, m.Arena.KeysOf(ids.Texts, present), present)
		}
		if !isRelative {
			return scores
		}
		top := topScore(one)
		relative := m.column(value.NumberType)
		for _, r := range rows {
			relative.Nums[r] = relativeTo(top, scores.Nums[r])
		}
		return relative
	}}
}

// lookUps has the functions that give the results of `in`, score, relative and rank. Each gives 0 if the list does not have the id.
var lookUps = map[string]func(list *value.List, a *value.Arena, id string) float64{
	callIn:  func(list *value.List, a *value.Arena, id string) float64 { return min(rankIn(list, a, id), 1) },
	"score": (*value.List).Score,
	"rank":  rankIn,
	"relative": func(list *value.List, a *value.Arena, id string) float64 {
		return relativeTo(topScore(list), list.Score(a, id))
	},
}

// topScore returns the score of a list's first entry, or 0 if it has none.
func topScore(list *value.List) float64 {
	if list.Len() == 0 {
		return 0
	}
	return list.At(0).Score
}

// relativeTo divides a score by a list's top score. It returns 0 unless the top score is positive.
func relativeTo(top, score float64) float64 {
	if top <= 0 {
		return 0
	}
	return score / top
}

func rankIn(list *value.List, a *value.Arena, id string) float64 {
	a.Index(list)
	return float64(list.Find(id, value.Hash(id)) + 1)
}

// inArray compiles `id in [...]`, where the array holds only text literals.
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

// listOfOne turns an id into a list, for a place that wants a list. Nil and empty text give the empty list.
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
