package expression

import (
	"math"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/recod/recod/value"
)

// op computes a column at the given rows.
type op func(m *Machine, rows []int32) value.Column

// node is a compiled subtree.
//
// Many functions that build a node also return a bool. False means that there is no column operation for those
// operands, so the node must be discarded and the subtree run on the VM.
type node struct {
	run     op
	typ     value.Type
	whole   bool         // the result is a number that expr treats as an integer
	perRow  bool         // if false, the node runs for one row, and broadcast repeats the result where more rows need it
	literal *value.Value // the value, if the subtree is a literal
	lone    *Variable    // the variable, if the subtree does nothing but read it
}

func (n node) isNil() bool { return n.literal != nil && n.literal.Nil }

// compiler turns a lowered tree into nodes.
type compiler struct {
	*lowered
	vmOnly bool  // use no column operations
	err    error // an error from compiling a subtree for the VM
}

// compile compiles n to a column operation if there is one for n, and otherwise to a program for the VM.
func (c *compiler) compile(n ast.Node) node {
	if !c.vmOnly {
		if compiled, ok := c.columns(n); ok {
			return compiled
		}
	}
	if list, ok := listOf(n); ok {
		return c.compile(list)
	}
	if c.types[n] == listPointer {
		return c.onVM(n, value.ListType)
	}
	return c.onVM(n, scalarType(c.types[n]))
}

// columns compiles tree to a column operation, and reports whether there is one.
func (c *compiler) columns(tree ast.Node) (node, bool) {
	switch n := tree.(type) {
	case *ast.NilNode:
		return literal(value.AnyType, value.Value{Nil: true}), true
	case *ast.BoolNode:
		return literal(value.FlagType, value.OfFlag(n.Value)), true
	case *ast.StringNode:
		return literal(value.TextType, value.Value{Text: n.Value}), true
	case *ast.FloatNode:
		return literal(value.NumberType, value.Value{Num: n.Value}), true
	case *ast.IntegerNode:
		whole := literal(value.NumberType, value.Value{Num: float64(n.Value)})
		whole.whole = true
		return whole, true
	case *ast.UnaryNode:
		return unary(n.Operator, c.compile(n.Node))
	case *ast.BinaryNode:
		if n.Operator == "in" {
			return inArray(c.compile(n.Left), n.Right)
		}
		return binary(n.Operator, c.compile(n.Left), c.compile(n.Right))
	case *ast.ConditionalNode:
		return conditional(c.compile(n.Cond), c.compile(n.Exp1), c.compile(n.Exp2))
	case *ast.BuiltinNode:
		return c.builtin(n)
	case *ast.CallNode:
		if method, isMethod := n.Callee.(*ast.MemberNode); isMethod {
			return c.timePart(n, method)
		}
		return c.call(intrinsic(n))
	}
	return node{}, false
}

func (c *compiler) builtin(n *ast.BuiltinNode) (node, bool) {
	if f, ok := mathBuiltins[n.Name]; ok {
		x := c.compile(n.Arguments[0])
		result := mapNumbers(x, f)
		result.whole = x.whole && n.Name == "abs"
		return result, x.typ == value.NumberType
	}
	if n.Name == "first" {
		list, isList := listOf(n.Arguments[0])
		if !isList {
			return node{}, false
		}
		return firstID(c.compile(list)), true
	}
	if n.Name == "string" {
		_, args := intrinsic(n.Arguments[0])
		return formatNumbers(c.compile(args[0]))
	}
	if (n.Name == "min" || n.Name == "max") && len(n.Arguments) == 2 {
		return binary(n.Name, c.compile(n.Arguments[0]), c.compile(n.Arguments[1]))
	}
	return node{}, false
}

var mathBuiltins = map[string]func(float64) float64{
	"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "round": math.Round, "log2": math.Log2,
}

func (c *compiler) call(name string, args []ast.Node) (node, bool) {
	switch name {
	case callGuard, callLogicEnd:
		return c.columns(args[0])
	case callLogicLeft:
		return c.compile(args[1]), true
	case callPlainZero: // the kernels of / and ** turn -0 into 0 themselves
		return c.compile(args[0]), true
	case callVariable:
		return variable(&c.variables[constant[int](args[0])]), true
	case callIn:
		return lookUp(name, c.compile(args[1]), c.compile(args[0]))
	case "score", "relative", "rank":
		return lookUp(name, c.compile(args[0]), c.compile(args[1]))
	case callLen:
		return length(c.compile(args[0])), true
	case callTakeList:
		return takeOrSample(c.compile(args[0]), c.compile(args[1]), nil)
	case "sample":
		return takeOrSample(c.compile(args[0]), c.compile(args[1]), new(constant[callSite](args[2])))
	case "random":
		return c.random(constant[callSite](args[0])), true
	case "beta":
		return c.beta(constant[callSite](args[0]), c.compile(args[1]), c.compile(args[2]))
	case "dot", "cosine":
		return vectorFunction(name, c.compile(args[0]), c.compile(args[1]))
	case "overlap":
		return overlapOf(c.compile(args[0]), c.idsOf(args[1]))
	case "now":
		return node{typ: value.TimeType, run: func(m *Machine, rows []int32) value.Column {
			return m.Arena.Repeat(value.TimeType, value.OfTime(m.Now), m.size, rows)
		}}, true
	case "age_days":
		t := c.compile(args[0])
		return ageInDays(t), t.typ == value.TimeType
	}
	if f, ok := mathFunctions[name]; ok {
		x := c.compile(args[0])
		return mapNumbers(x, f), x.typ == value.NumberType
	}
	return node{}, false
}

// idsOf compiles a list. If the list is made of a single text, it does without the VM.
func (c *compiler) idsOf(list ast.Node) node {
	if name, args := intrinsic(list); name == callList && scalarType(c.types[args[0]]) == value.TextType && len(constant[[]int](args[1])) == 0 {
		return listOfOne(c.compile(args[0]))
	}
	return c.compile(list)
}

func literal(t value.Type, v value.Value) node {
	return node{typ: t, literal: &v, run: func(m *Machine, rows []int32) value.Column {
		return m.Arena.Repeat(t, v, m.size, rows)
	}}
}

// variable compiles a read of v. A row at which v is unknown becomes Undecided.
func variable(v *Variable) node {
	return node{typ: v.Type, whole: v.Whole, perRow: v.PerRow, lone: v, run: func(m *Machine, rows []int32) value.Column {
		if !v.PerRow {
			if len(rows) > 0 && m.unknown(v, OneRow) != nil {
				m.fault(0, Undecided, nil)
			}
			return m.Arena.Repeat(v.Type, m.env.Scalar(v), m.size, rows)
		}
		if reader, isReader := m.env.(knownReader); isReader && m.need != NeedNothing {
			if column, ok := reader.KnownColumn(v, rows); ok {
				return column
			}
		}
		if unknown := m.unknown(v, rows); unknown != nil {
			for _, r := range rows {
				if unknown[r] {
					m.fault(r, Undecided, nil)
				}
			}
		}
		return m.env.Column(v, rows)
	}}
}

// broadcast makes a node that is the same for every row run only once, and repeats its result and any fault at each
// row.
func broadcast(n node) node {
	if n.perRow || n.literal != nil {
		return n
	}
	once := n.run
	n.run = func(m *Machine, rows []int32) value.Column {
		if len(rows) == 0 {
			return m.column(n.typ)
		}
		if m.size == 1 {
			return once(m, rows)
		}
		return m.Arena.Repeat(n.typ, m.runOnce(once, rows), m.size, rows)
	}
	return n
}

// runOnce returns the value of an operand that is the same for every row. It repeats any fault at each of the rows.
func (m *Machine) runOnce(operand op, rows []int32) value.Value {
	size := m.size
	m.size = 1
	result := m.runIsolated(operand, OneRow)
	m.size = size
	if fault := result.Fault(0); fault != OK {
		for _, r := range rows {
			m.fault(r, fault, result.Err)
		}
	}
	return result.At(0)
}

// align reports whether any operand of an operation is per row. If so, it broadcasts the other operands.
func align(operands ...*node) (perRow bool) {
	perRow = slices.ContainsFunc(operands, func(n *node) bool { return n.perRow })
	if perRow {
		for _, n := range operands {
			*n = broadcast(*n)
		}
	}
	return perRow
}

// notNil returns a node that reports an error at each row where n is nil.
func notNil(n node) node {
	run := n.run
	n.literal = nil
	if n.typ != value.ListType { // A list is never nil.
		n.lone = nil
	}
	n.run = func(m *Machine, rows []int32) value.Column {
		column := run(m, rows)
		m.refuseNil(column, rows)
		column.Nils = nil
		return column
	}
	return n
}
