package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/recod/recod/value"
)

// `and` and `or` follow SQL: an undecided operand does not matter if the other one decides the result.
// False decides `and`, and true decides `or`.

// logic is `and` or `or` over columns. The right operand runs only at the rows that the left leaves open.
func logic(a, b node, deciding bool) (node, bool) {
	if a.typ != value.FlagType || b.typ != value.FlagType {
		return node{}, false
	}
	a = notNil(a)
	decidingBit := value.Bit(deciding)
	return node{typ: value.FlagType, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := m.runApart(a.run, rows)
		closed, open := m.split(rows, func(r int32) bool {
			fault := left.Fault(r)
			return fault == Erred || fault == OK && left.Nums[r] == decidingBit
		})
		right := m.runApart(b.run, open)
		for i := 0; left.ByRow != nil && i < len(closed); i++ {
			m.fault(closed[i], left.Fault(closed[i]), left.Err)
		}
		for i := 0; (left.ByRow != nil || right.ByRow != nil) && i < len(open); i++ {
			r := open[i]
			rightDecides := right.Fault(r) == OK && !right.IsNil(r) && right.Nums[r] == decidingBit
			if left.Fault(r) == Undecided && !rightDecides {
				m.fault(r, Undecided, nil)
			}
			m.fault(r, right.Fault(r), right.Err)
		}
		return m.join(left.Column, closed, right.Column, open)
	}}, true
}

// lowerLogic wraps `and` or `or` in the calls that let the VM tell which operand was undecided.
func lowerLogic(n *ast.BinaryNode, deciding bool) ast.Node {
	n.Left = call(callLogicLeft, call(callLogicBegin), n.Left, &ast.ConstantNode{Value: deciding})
	return call(callLogicEnd, n, &ast.ConstantNode{Value: deciding})
}

// setAside saves whether the run is undecided so far, and starts the next operand afresh.
func (run *vmRun) setAside() {
	run.aside = append(run.aside, run.undecided)
	run.undecided = false
}

func vmLogicBegin(m *Machine, _ []any) (any, error) {
	m.vmRun.setAside()
	return nil, nil
}

// vmLogicLeft passes on the left operand. For one that is undecided, it has the VM go on to the right.
func vmLogicLeft(m *Machine, args []any) (any, error) {
	left := args[1]
	deciding := args[2].(bool)
	if m.vmRun.undecided {
		left = !deciding
	}
	m.vmRun.setAside()
	return left, nil
}

func vmLogicEnd(m *Machine, args []any) (any, error) {
	run := &m.vmRun
	last := len(run.aside) - 1
	earlierUndecided := run.aside[last-1]
	leftUndecided := run.aside[last]
	run.aside = run.aside[:last-1]
	result, isFlag := args[0].(bool)
	decides := isFlag && result == args[1].(bool)
	run.undecided = run.undecided || earlierUndecided || leftUndecided && !decides
	return args[0], nil
}
