// Package expression compiles and runs the expressions of rule files, which are written in the expr language.
//
// The expr library parses and type-checks an expression. This package then lowers the tree to a form that expr's VM can
// run. Every node that has a column operation, which computes all rows in one loop, is replaced by that operation. The
// remaining subtrees run on the VM, row by row. A property test checks that both ways give the same results.
package expression

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// Address tells an Env where to find a variable. The Scope assigns it, and this package does not interpret it.
type Address struct {
	Space        uint8
	Index, Field int
}

// Variable is a name that an expression can read.
type Variable struct {
	Name    string
	Address Address
	Type    value.Type
	Whole   bool // a number that expr treats as an integer
	PerRow  bool // the value differs between rows
	// OnlyScored marks a list that the expression reads only as score(LIST, ID). Compile sets it.
	OnlyScored bool

	// The remaining fields are used only to warn of comparisons that can never hold.
	NeverNil, NeverEmpty bool
	Choices              []string // every text that the variable can hold, or nil if that is not known
}

// Scope gives meaning to the names in an expression.
type Scope interface {
	// Group reports whether name has members, as params has params.uid.
	Group(name string) bool
	// Lookup resolves a name such as history, params.uid or found(video).
	Lookup(name string) (Variable, *Problem)
	// RowID returns the variable that identifies a row, so that random() can draw a number for each row. It returns
	// false if the expression runs only once per request.
	RowID() (Variable, bool)
}

// Problem is an error or a warning in an expression. A Problem with no Message stands for an error that has been
// reported elsewhere.
type Problem struct {
	Offset        int // into the expression's text, in runes
	Message, Hint string
	Syntax        bool // the text could not be parsed
}

// Options describes the context in which an expression is compiled.
type Options struct {
	Scope Scope
	// Want is the type that the result must have. AnyType accepts every type.
	Want value.Type
	// InferList turns a result that is an array of texts into a list, if Want is AnyType.
	InferList bool
	// KeepNil allows a nil result. Otherwise nil is an error, unless Want is AnyType.
	KeepNil bool
	// Place names the expression's place in the rules, so that each place draws its own random numbers.
	Place string
	// PrefilterMayRead, unless it is nil, asks for the Prefilter of a condition. It says whether a variable may be one of the Inputs.
	PrefilterMayRead func(Variable) bool

	vmOnly bool // for tests
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	Text   string
	Type   value.Type
	Whole  bool
	PerRow bool
	// GivesNumbers marks a program of AnyType whose result is an array of numbers.
	GivesNumbers bool
	Variables    []Variable
	Warnings     []Problem  // about code that is valid but probably wrong
	Prefilter    *Prefilter // nil unless the Options asked for it, and the condition has one

	root op
	lone *Variable // nil unless the result is always this variable's value
}

// Is reports whether the program does nothing but read a variable in the given space.
func (p *Program) Is(space uint8) bool { return p.lone != nil && p.lone.Address.Space == space }

// Tokens returns the expression's text in a form that does not depend on its spaces, comments or kinds of quote.
func (p *Program) Tokens() string {
	tokens, _ := lexer.Lex(file.NewSource(p.Text)) // cannot fail: the text has been parsed
	var text strings.Builder
	for _, token := range tokens {
		if token.Kind == lexer.String {
			token.Value = strconv.Quote(token.Value)
		}
		text.WriteString(token.Value + " ")
	}
	return text.String()
}

// Compile checks and compiles an expression. It returns an error for every unknown name or, if all names are known, the
// first other error.
func Compile(text string, o Options) (*Program, []Problem) {
	config := checkerConfig()
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		if unclosed, found := findUnclosed(text); found {
			return nil, []Problem{unclosed}
		}
		return nil, []Problem{describeError(err, true)}
	}
	budget := limit.ExpressionNodes
	tree.Node = unshare(tree.Node, &budget)
	if budget < 0 {
		return nil, []Problem{tooManyNodes}
	}
	variables, problems := resolve(&tree.Node, o.Scope, config)
	if len(problems) > 0 {
		return nil, problems
	}
	declare(config, variables)
	if _, err := checker.Check(tree, config); err != nil {
		return nil, []Problem{describeError(err, false)}
	}

	warnings := futileTests(&tree.Node, variables)
	isArray := tree.Node.Type().Kind() == reflect.Slice
	ofText := isArray && tree.Node.Nature().Elem(&config.NtCache).Kind == reflect.String
	ofNumbers := isArray && holdsNumbers(tree.Node, config)
	l := lower(&tree.Node, variables, o)
	if o.Want == value.AnyType && o.InferList && isArray && (ofText || len(l.origins(tree.Node)) > 0) {
		o.Want = value.ListType
	}
	c := &compiler{lowered: l, vmOnly: o.vmOnly}
	root, problem := c.root(tree.Node, o.Want, o.KeepNil)
	if problem != nil {
		return nil, []Problem{*problem}
	}
	if c.err != nil {
		return nil, []Problem{describeError(c.err, false)}
	}
	var prefilter *Prefilter
	if o.PrefilterMayRead != nil {
		prefilter = c.prefilter(tree.Node)
	}
	return &Program{
		Text:         text,
		Type:         root.typ,
		Whole:        root.whole,
		PerRow:       root.perRow,
		GivesNumbers: ofNumbers,
		Variables:    l.variables,
		Warnings:     warnings,
		Prefilter:    prefilter,
		root:         broadcast(root).run,
		lone:         root.lone,
	}, nil
}

// holdsNumbers reports whether a checked array is one of numbers.
func holdsNumbers(array ast.Node, config *conf.Config) bool {
	if written, ok := array.(*ast.ArrayNode); ok && len(written.Nodes) > 0 { // The checker gives [1, 0.5] no type of element.
		return scalarType(written.Nodes[0].Type()) == value.NumberType
	}
	return scalarType(array.Nature().Elem(&config.NtCache).Type) == value.NumberType
}

// root compiles a whole expression to the wanted type.
func (c *compiler) root(n ast.Node, want value.Type, keepNil bool) (node, *Problem) {
	typed := notNil
	if keepNil {
		typed = func(n node) node { return n }
	}
	static := c.types[n]
	compiled := c.compile(n)
	unknown := compiled.typ == value.AnyType && static.Kind() == reflect.Interface
	switch {
	case want == value.AnyType:
		return compiled, nil
	case want == value.ListType && compiled.typ == value.TextType:
		return listOfOne(compiled), nil
	case want == value.ListType && (unknown || static.Kind() == reflect.Slice):
		return c.compile(c.asList(n)), nil
	case compiled.typ == want:
		return typed(compiled), nil
	case unknown || want == value.VectorType && static.Kind() == reflect.Slice:
		return typed(c.onVM(n, want)), nil
	}
	got := compiled.typ.String()
	if compiled.typ == value.AnyType {
		got = goNames.Replace(static.String())
	}
	return node{}, wrongType(got, want)
}
