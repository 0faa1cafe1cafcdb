package expression

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"

	"github.com/recod/recod/internal/suggest"
)

// variablePrefix starts the name of a resolved variable, as in @0. Users cannot write such a name, so a source may have
// the same name as a function.
const variablePrefix = "@"

type visitor func(*ast.Node)

func (v visitor) Visit(n *ast.Node) { v(n) }

type resolver struct {
	scope     Scope
	config    *conf.Config
	callees   map[ast.Node]bool // the identifiers that name functions
	scored    map[ast.Node]bool // the first arguments of score
	lets      map[string]bool   // the names that let declares
	variables []Variable
	problems  []Problem
}

// resolve replaces each name in the tree by the number of its variable.
func resolve(root *ast.Node, scope Scope, config *conf.Config) ([]Variable, []Problem) {
	r := &resolver{scope: scope, config: config, callees: map[ast.Node]bool{}, scored: map[ast.Node]bool{}, lets: map[string]bool{}}
	ast.Walk(root, visitor(r.joinNames))
	ast.Walk(root, visitor(r.lookUp))
	return r.variables, r.problems
}

// joinNames turns params.uid, or found(video), into a single identifier. It also rejects a let that hides a name, and a
// pattern that is not a literal.
func (r *resolver) joinNames(slot *ast.Node) {
	switch n := (*slot).(type) {
	case *ast.MemberNode:
		group, isName := n.Node.(*ast.IdentifierNode)
		member, isText := n.Property.(*ast.StringNode)
		if isName && isText && r.scope.Group(group.Value) {
			group.Value += "." + member.Value
			*slot = group
		}
	case *ast.CallNode:
		r.joinCall(slot, n)
	case *ast.VariableDeclaratorNode:
		if _, problem := r.scope.Lookup(n.Name); problem == nil || r.scope.Group(n.Name) {
			r.report(n, fmt.Sprintf("the name %q is already in use", n.Name), "give the variable another name")
		}
		r.lets[n.Name] = true
	case *ast.BinaryNode:
		if _, constant := n.Right.(*ast.StringNode); n.Operator == "matches" && !constant {
			r.report(n.Right, "the pattern must be a string literal, so that a request cannot supply one",
				"for text that varies, use contains, startsWith or endsWith")
		}
	}
}

// joinCall turns found(SOURCE) or failed(SOURCE) into a single identifier, and reports a call of an unknown function.
func (r *resolver) joinCall(slot *ast.Node, n *ast.CallNode) {
	callee, ok := n.Callee.(*ast.IdentifierNode)
	if !ok {
		return
	}
	r.callees[callee] = true
	if callee.Value == "score" && len(n.Arguments) > 0 {
		r.scored[n.Arguments[0]] = true
	}
	if callee.Value == "found" || callee.Value == "failed" {
		if len(n.Arguments) == 1 {
			if source, ok := n.Arguments[0].(*ast.IdentifierNode); ok {
				source.Value = callee.Value + "(" + source.Value + ")"
				*slot = source
				return
			}
		}
		r.report(n, callee.Value+" takes the name of one source", "write "+callee.Value+"(SOURCE)")
		return
	}
	if r.config.Functions[callee.Value] == nil {
		known := slices.AppendSeq([]string{"found", "failed"}, maps.Keys(r.config.Functions))
		hint := suggest.Hint(callee.Value, slices.AppendSeq(known, maps.Keys(r.config.Builtins)))
		if callee.Value == "pow" {
			hint = "write A ** B"
		}
		r.report(n, fmt.Sprintf("unknown function %q", callee.Value), hint)
	}
}

// lookUp renames an identifier to variablePrefix and the number of its variable.
func (r *resolver) lookUp(slot *ast.Node) {
	n, ok := (*slot).(*ast.IdentifierNode)
	if !ok || r.callees[n] || r.lets[n.Value] {
		return
	}
	v, problem := r.scope.Lookup(n.Value)
	if problem != nil {
		problem.Offset += n.Location().From
		r.problems = append(r.problems, *problem)
		return
	}
	v.OnlyScored = true // until a use shows otherwise
	number := intern(&r.variables, v)
	if !r.scored[n] {
		r.variables[number].OnlyScored = false
	}
	n.Value = variablePrefix + strconv.Itoa(number)
}

func (r *resolver) report(n ast.Node, message, hint string) {
	r.problems = append(r.problems, Problem{Offset: n.Location().From, Message: message, Hint: hint})
}

// intern returns the number of v, adding it to variables if it is new.
func intern(variables *[]Variable, v Variable) int {
	if i := slices.IndexFunc(*variables, func(known Variable) bool { return known.Name == v.Name }); i >= 0 {
		return i
	}
	*variables = append(*variables, v)
	return len(*variables) - 1
}

// variableNumber returns the number in an identifier that resolver.lookUp has renamed.
func variableNumber(n *ast.IdentifierNode) (int, bool) {
	digits, ok := strings.CutPrefix(n.Value, variablePrefix)
	i, err := strconv.Atoi(digits)
	return i, ok && err == nil
}
