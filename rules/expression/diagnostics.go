package expression

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/value"
)

var tooManyNodes = Problem{
	Message: fmt.Sprintf("the expression has more than the limit of %d nodes", limit.ExpressionNodes),
	Hint:    "name parts of it with set, or keep a long list of ids in a source",
}

// goNames replaces the Go types in expr's messages with the type names of the rule language.
var goNames = strings.NewReplacer(
	"[]string", "list", "[]float64", "vector", "[]interface {}", "array", "time.Time", "time",
	"time.Duration", "duration", "map[string]interface {}", "map",
	"float64", "number", "string", "text", "boolean", "flag", "bool", "flag",
)

// typeHints holds hints for the commonest type errors. The first entry whose part occurs in the message applies.
var typeHints = []struct{ part, hint string }{
	{"contains (mismatched types list", "for a list, write X in LIST"},
	{"not (mismatched type", `"not" has high precedence: write X not in LIST, or not (...)`},
	{"types time and text", `write a time as date("2024-01-31"), or use age_days(TIME)`},
	{"+ (mismatched types list", "join lists with concat(A, B)"},
	{"% (mismatched types", "% takes whole numbers: write int(X) % N"},
	{"regexp", "the pattern is in RE2 syntax"},
	{"the form is", "check the order and types of the arguments"},
	{"", "check the types; int(X), float(X) and string(X) convert"},
}

// describeError turns an error from expr's parser (if syntax is true) or checker into a Problem with a hint.
func describeError(err error, syntax bool) Problem {
	m := Problem{Message: err.Error(), Syntax: syntax}
	if located, ok := errors.AsType[*file.Error](err); ok {
		m.Offset = located.From
		m.Message = located.Message
	}
	if strings.Contains(m.Message, "maximum allowed nodes") {
		return tooManyNodes
	}
	if syntax {
		m.Hint = `the syntax is expr's: a == b, a and b, not a, c ? a : b, "text"`
		return m
	}
	m.Message = strings.TrimSpace(goNames.Replace(m.Message))
	for _, h := range typeHints {
		if m.Hint == "" && strings.Contains(m.Message, h.part) {
			m.Hint = h.hint
		}
	}
	return m
}

// wrongType returns the error for an expression whose result is not of the wanted type.
func wrongType(got string, want value.Type) *Problem {
	hint := fmt.Sprintf("write an expression that gives a %s", want)
	switch {
	case want == value.FlagType && got == "list":
		hint = "test the list, as in len(LIST) > 0 or item.id in LIST"
	case want == value.FlagType:
		hint = "compare it with something, as in X != nil or X > 0"
	case want == value.NumberType && got == "flag":
		hint = "choose between numbers, as in 'X ? 2 : 1'"
	case want == value.ListType && got == "number":
		hint = `ids are text: write them as '["318", "7"]', with both kinds of quote`
	}
	return &Problem{Message: fmt.Sprintf("this is of type %s, where a %s is needed", got, want), Hint: hint}
}

// futileTests warns of comparisons in a resolved tree that can never hold, such as a test for nil of a variable that is
// never nil. They are valid expr, so without a warning they would quietly give the wrong page.
func futileTests(root *ast.Node, variables []Variable) (warnings []Problem) {
	ast.Walk(root, visitor(func(slot *ast.Node) {
		n, ok := (*slot).(*ast.BinaryNode)
		if !ok {
			return
		}
		warnings = append(warnings, unknownChoices(n, variables)...)
		name, ok := n.Left.(*ast.IdentifierNode)
		if !ok {
			return
		}
		number, ok := variableNumber(name)
		if !ok {
			return
		}
		v := variables[number]
		compares := n.Operator == "==" || n.Operator == "!="
		_, withNil := n.Right.(*ast.NilNode)
		text, withText := n.Right.(*ast.StringNode)
		warning := Problem{Offset: n.Location().From}
		switch {
		case v.NeverNil && (n.Operator == "??" || compares && withNil):
			warning.Message = v.Name + " is never nil: a missing value reads as empty, false or the field's default"
			warning.Hint = "use found(SOURCE) or len(LIST) > 0, or give the field a default"
		case v.NeverEmpty && compares && withText && text.Value == "":
			warning.Message = v.Name + ` is never "": an empty param is nil`
			warning.Hint = "compare it with nil"
		default:
			return
		}
		warnings = append(warnings, warning)
	}))
	return warnings
}

// unknownChoices warns where a variable is compared with a text that is not among the variable's Choices.
func unknownChoices(n *ast.BinaryNode, variables []Variable) (warnings []Problem) {
	for _, sides := range [][2]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
		name, isName := sides[0].(*ast.IdentifierNode)
		if !isName || !slices.Contains([]string{"==", "!=", "in"}, n.Operator) {
			continue
		}
		number, ok := variableNumber(name)
		if !ok || variables[number].Choices == nil {
			continue
		}
		v := variables[number]
		others := sides[1:]
		if array, isArray := sides[1].(*ast.ArrayNode); isArray {
			others = array.Nodes
		}
		for _, other := range others {
			if text, ok := other.(*ast.StringNode); ok && !slices.Contains(v.Choices, text.Value) {
				warnings = append(warnings, Problem{
					Offset:  text.Location().From,
					Message: fmt.Sprintf("%s is never %q", v.Name, text.Value),
					Hint:    suggest.Hint(text.Value, v.Choices),
				})
			}
		}
	}
	return warnings
}
