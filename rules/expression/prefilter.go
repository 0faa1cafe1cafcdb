package expression

import (
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/recod/recod/value"
)

// Prefilter is the first operands of a condition's `and`, or else the whole condition. Where it is false, the condition is false
// and raises no error. Its result at a row depends only on the row's variables and on Inputs, so it can be remembered.
type Prefilter struct {
	*Program
	// Inputs are the variables that it reads and that are not PerRow.
	Inputs []*Variable
}

// prefilter compiles the longest Prefilter of a condition. It returns nil if there is none.
func (c *compiler) prefilter(condition ast.Node) *Prefilter {
	inputs, isRepeatable := c.inputsOf(condition)
	if !isRepeatable {
		if left := leftOfAnd(condition); left != nil {
			return c.prefilter(left)
		}
		return nil
	}
	root, problem := c.root(condition, value.FlagType, false)
	if problem != nil {
		return nil
	}
	return &Prefilter{&Program{Type: root.typ, PerRow: root.perRow, Variables: c.variables, root: broadcast(root).run}, inputs}
}

// unrepeatable has the functions that read the request's time or seed.
var unrepeatable = []string{"now", "age_days", "random", "beta", "sample"}

// inputsOf returns the variables of a subtree that are not PerRow, and whether a Prefilter may have the subtree.
func (c *compiler) inputsOf(n ast.Node) (inputs []*Variable, isRepeatable bool) {
	isRepeatable = true
	ast.Walk(&n, visitor(func(slot *ast.Node) {
		name, args := intrinsic(*slot)
		if slices.Contains(unrepeatable, name) {
			isRepeatable = false
		}
		if name != callVariable {
			return
		}
		if v := &c.variables[constant[int](args[0])]; !v.PerRow && !slices.Contains(inputs, v) {
			inputs = append(inputs, v)
			isRepeatable = isRepeatable && c.options.PrefilterMayRead(*v)
		}
	}))
	return inputs, isRepeatable
}

// leftOfAnd returns the left operand of a lowered `and`, or nil for any other node.
func leftOfAnd(n ast.Node) ast.Node {
	name, args := intrinsic(n)
	if name != callLogicEnd || constant[bool](args[1]) {
		return nil
	}
	_, args = intrinsic(args[0].(*ast.BinaryNode).Left)
	return args[1]
}
