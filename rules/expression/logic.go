package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/recod/recod/value"
)

// `and` and `or` follow SQL: an undecided operand does not matter if the other one decides the result.
// False decides `and`, and true decides `or`.

// logic compiles `and` or `or`. deciding is the operand value that decides the result. The right operand runs only at
// the rows that the left operand leaves open.
func logic(a, b node, deciding bool) (node, bool) {
	if a.typ != value.FlagType || b.typ != value.FlagType {
		return node{}, false
	}
	a = notNil(a)
	decidingBit := value.Bit(deciding)
	return node{typ: value.FlagType, perRow: align(&a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := m.runIsolated(a.run, rows)
		closed, open := m.split(rows, func(r int32) bool {
			fault := left.Fault(r)
			return fault == Erred || fault == OK && left.Nums[r] == decidingBit
		})
		right := m.runIsolated(b.run, open)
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

// pushUndecided saves whether the run is undecided so far, and clears that state for the next operand.
func (run *vmRun) pushUndecided() {
	run.savedUndecided = append(run.savedUndecided, run.undecided)
	run.undecided = false
}

func vmLogicBegin(m *Machine, _ []any) (any, error) {
	m.vmRun.pushUndecided()
	return nil, nil
}

// vmLogicLeft returns the left operand. If that operand is undecided, it returns the value that makes the VM evaluate
// the right operand.
func vmLogicLeft(m *Machine, args []any) (any, error) {
	left := args[1]
	deciding := args[2].(bool)
	if m.vmRun.undecided {
		left = !deciding
	}
	m.vmRun.pushUndecided()
	return left, nil
}

// vmLogicEnd returns the result of `and` or `or`. An undecided left operand is forgotten if the right operand decided
// the result.
func vmLogicEnd(m *Machine, args []any) (any, error) {
	run := &m.vmRun
	last := len(run.savedUndecided) - 1
	earlierUndecided := run.savedUndecided[last-1]
	leftUndecided := run.savedUndecided[last]
	run.savedUndecided = run.savedUndecided[:last-1]
	result, isFlag := args[0].(bool)
	decides := isFlag && result == args[1].(bool)
	run.undecided = run.undecided || earlierUndecided || leftUndecided && !decides
	return args[0], nil
}
