package expression

import (
	"reflect"
	"regexp/syntax"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker/nature"

	"github.com/recod/recod/value"
)

// Lowering turns variables and recod's functions into calls of intrinsics, whose names are below. Each intrinsic takes
// the Machine as its first argument. To expr, a list is an array of ids. Between intrinsics a list stays a *value.List,
// with its scores and its index, and it is converted to an array only where expr itself must read it.
const (
	callVariable = "$variable" // (number)
	callIDs      = "$ids"      // (list): the array that expr sees
	callList     = "$list"     // (array, origins): the array as a list
	callTakeList = "$head"     // (list, n): take, for a list
	callLen      = "$len"      // (list)
	callIn       = "$in"       // (id, list)
	callGuard    = "$guard"    // (x): x, if the deadline has not passed and x is not too large
	callShort    = "$short"    // (text, n): text, if it has at most n bytes
	// callPlainZero (x) returns x, with -0 turned into 0. expr mixes floats with integers, which have no -0. So the
	// sign of a zero is an accident, and must not decide the sign of 1 / x.
	callPlainZero = "$plainZero"
	// callDigits (x) formats a number as in a key, and returns any other x unchanged. expr's string would write 1234567
	// with an exponent, which would match no id.
	callDigits = "$digits"
	// These three surround the operands of `and` and `or`: see lowerLogic.
	callLogicBegin = "$logicBegin" // ()
	callLogicLeft  = "$logicLeft"  // (begin, left operand, deciding)
	callLogicEnd   = "$logicEnd"   // (result, deciding)
)

var listPointer = reflect.TypeFor[*value.List]()

// callSite identifies one call of random, beta or sample in the rules.
type callSite struct {
	salt  uint64
	copy  int // tells apart the copies that unshare made, which draw the same numbers
	rowID int // the number of the variable that identifies a row, or -1
}

// lowered holds what lowering has learnt about a tree, for the compiler.
type lowered struct {
	variables []Variable
	types     map[ast.Node]reflect.Type // from the checker
	options   Options
	sites     []int            // the offset in the text of each call site
	lets      map[string][]int // for each let variable, the result of origins
}

// lower rewrites a checked tree in place, so that variables and recod's functions become calls of intrinsics.
func lower(root *ast.Node, variables []Variable, o Options) *lowered {
	l := &lowered{variables: variables, types: map[ast.Node]reflect.Type{}, options: o, lets: map[string][]int{}}
	letValues := map[*ast.Node]string{}
	ast.Walk(root, visitor(func(slot *ast.Node) {
		if let, ok := (*slot).(*ast.VariableDeclaratorNode); ok {
			letValues[&let.Value] = let.Name
		}
	}))
	ast.Walk(root, visitor(func(slot *ast.Node) {
		static := (*slot).Type()
		// With types, expr picks instructions that fail on the nil of an absent param.
		(*slot).SetNature(nature.Nature{})
		l.types[*slot] = static
		*slot = l.rewrite(*slot)
		l.types[*slot] = static
		if name, ok := letValues[slot]; ok {
			l.lets[name] = l.origins(*slot)
		}
	}))
	return l
}

func (l *lowered) rewrite(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if i, ok := variableNumber(n); ok {
			read := call(callVariable, &ast.ConstantNode{Value: i})
			if l.variables[i].Type == value.ListType {
				return l.ids(read)
			}
			return read
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return l.function(callee.Value, n.Arguments, n.Location().From)
		}
		return call(callGuard, n)
	case *ast.BinaryNode:
		if n.Operator == "in" && l.isIDLookUp(n) {
			return call(callIn, n.Left, l.asList(n.Right))
		}
		switch n.Operator {
		case "and", "&&":
			return lowerLogic(n, false)
		case "or", "||":
			return lowerLogic(n, true)
		case "/":
			n.Right = l.plainZero(n.Right)
		case "**", "^":
			n.Left = l.plainZero(n.Left)
		case "matches":
			n.Left = call(callShort, n.Left, &ast.ConstantNode{Value: maxMatchedLength(n.Right.(*ast.StringNode).Value)})
			return call(callGuard, n)
		case "in", "..", "==", "!=": // these walk their operands
			return call(callGuard, n)
		}
	case *ast.ConditionalNode:
		then, thenOK := listOf(n.Exp1)
		otherwise, otherwiseOK := listOf(n.Exp2)
		if thenOK && otherwiseOK {
			n.Exp1 = then
			n.Exp2 = otherwise
			return l.ids(n)
		}
	case *ast.BuiltinNode:
		if n.Name == "len" {
			if list, ok := listOf(n.Arguments[0]); ok {
				return call(callLen, list)
			}
		}
		if n.Name == "string" {
			n.Arguments[0] = call(callDigits, n.Arguments[0])
		}
		return call(callGuard, n)
	case *ast.ArrayNode, *ast.MapNode:
		return call(callGuard, n)
	case *ast.PredicateNode:
		n.Node = call(callGuard, n.Node)
	}
	return node
}

// isIDLookUp reports whether an `in` should look its left side up as an id. That is so if the right side is a list. It
// is also so if the right side is an array derived from lists and the left side is not text, because expr would never
// find a number among ids.
func (l *lowered) isIDLookUp(in *ast.BinaryNode) bool {
	_, isList := listOf(in.Right)
	return isList || scalarType(l.types[in.Left]) != value.TextType && len(l.origins(in.Right)) > 0
}

func (l *lowered) function(name string, args []ast.Node, offset int) ast.Node {
	switch name {
	case "score", "relative", "rank":
		return call(name, l.asList(args[0]), args[1])
	case "sample":
		return l.ids(call(name, l.asList(args[0]), args[1], l.newSite(offset, false)))
	case "random":
		return call(name, l.newSite(offset, true))
	case "beta":
		return call(name, l.newSite(offset, true), args[0], args[1])
	case "overlap":
		return call(name, l.asList(args[0]), l.asList(args[1]))
	case "take":
		if list, ok := listOf(args[0]); ok {
			return l.ids(call(callTakeList, list, args[1]))
		}
	}
	return call(name, args...)
}

func (l *lowered) newSite(offset int, perRow bool) ast.Node {
	l.sites = append(l.sites, offset)
	s := callSite{salt: xxhash.Sum64String(l.options.Place) + uint64(slices.Index(l.sites, offset)), copy: len(l.sites), rowID: -1}
	if v, ok := l.options.Scope.RowID(); ok && perRow {
		s.rowID = intern(&l.variables, v)
	}
	return &ast.ConstantNode{Value: s}
}

// maxMatchedLength returns the longest text, in bytes, that a pattern may be tried on. A match cannot be interrupted,
// and each byte can cost as many steps as the pattern has instructions.
func maxMatchedLength(pattern string) int {
	const maxSteps = 1 << 20
	parsed, _ := syntax.Parse(pattern, syntax.Perl) // cannot fail: the checker has compiled the pattern
	program, _ := syntax.Compile(parsed.Simplify())
	return maxSteps / len(program.Inst)
}

func (l *lowered) plainZero(x ast.Node) ast.Node {
	plain := call(callPlainZero, x)
	l.types[plain] = l.types[x]
	return plain
}

// ids returns a node that gives list as the array of ids that expr sees.
func (l *lowered) ids(list ast.Node) ast.Node {
	l.types[list] = listPointer
	return call(callIDs, list)
}

// asList returns a node that gives n as a *value.List.
func (l *lowered) asList(n ast.Node) ast.Node {
	list, ok := listOf(n)
	if !ok {
		list = call(callList, n, &ast.ConstantNode{Value: l.origins(n)})
		l.types[list] = listPointer
	}
	return list
}

// origins returns the numbers of the list variables that node's ids come from. The ids keep the scores that they have
// in those lists.
func (l *lowered) origins(node ast.Node) []int {
	var from []ast.Node
	switch n := node.(type) {
	case *ast.CallNode:
		switch name, args := intrinsic(n); name {
		case callVariable:
			if i := constant[int](args[0]); l.variables[i].Type == value.ListType {
				return []int{i}
			}
		case callIDs, callList, callTakeList, callGuard, "sample", "take", "uniq":
			from = args[:1]
		}
	case *ast.BuiltinNode:
		switch n.Name {
		case "filter", "sort", "sortBy", "reverse":
			from = n.Arguments[:1]
		case "concat":
			from = n.Arguments
		}
	case *ast.IdentifierNode:
		return l.lets[n.Value]
	case *ast.VariableDeclaratorNode:
		from = []ast.Node{n.Expr}
	case *ast.SliceNode:
		from = []ast.Node{n.Node}
	case *ast.ConditionalNode:
		from = []ast.Node{n.Exp1, n.Exp2}
	}
	var variables []int
	for _, n := range from {
		for _, i := range l.origins(n) {
			if !slices.Contains(variables, i) {
				variables = append(variables, i)
			}
		}
	}
	return variables
}

// call returns a node that calls an intrinsic, with the Machine as its first argument.
func call(name string, args ...ast.Node) ast.Node {
	machine := ast.Node(&ast.IdentifierNode{Value: "$env"})
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: append([]ast.Node{machine}, args...)}
}

// intrinsic returns the name and arguments of a node that call built. For any other node, the name is empty.
func intrinsic(node ast.Node) (name string, args []ast.Node) {
	if n, ok := node.(*ast.CallNode); ok {
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return callee.Value, n.Arguments[1:]
		}
	}
	return "", nil
}

// listOf undoes lowered.ids: if n only converts a list to an array, listOf returns the node of that list.
func listOf(n ast.Node) (ast.Node, bool) {
	if name, args := intrinsic(n); name == callIDs {
		return args[0], true
	}
	return nil, false
}

func constant[T any](n ast.Node) T { return n.(*ast.ConstantNode).Value.(T) }
