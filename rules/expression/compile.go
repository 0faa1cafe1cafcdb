// Package expression compiles and runs the expr expressions of rule files.
//
// expr parses and type-checks. The tree is then lowered to one that expr's VM can run as it stands,
// and every node of it that has a column operation is replaced by that; the subtrees that are left
// run on the VM, row by row. A property test holds the two to the same answers.
package expression

import (
	"reflect"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/parser"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// Address tells an Env where a variable is. Its meaning is between the Scope and the Env.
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
	PerRow  bool
	// These are only for warnings.
	NeverNil, NeverEmpty bool
	Choices              []string // all that it can be, if that is known
}

// Scope gives meaning to the names in an expression.
type Scope interface {
	// Group reports whether name has members, as params has params.uid.
	Group(name string) bool
	// Lookup resolves a name such as history, params.uid or found(video).
	Lookup(name string) (Variable, *Mistake)
	// RowID returns the variable that random() draws by, if the expression runs once per row.
	RowID() (Variable, bool)
}

// Mistake is something wrong with an expression. One with no Message stands for a mistake that was
// reported elsewhere.
type Mistake struct {
	Offset        int // in runes
	Message, Hint string
	Syntax        bool
}

// Options say where an expression stands.
type Options struct {
	Scope Scope
	// Want is the type that the result must have; AnyType takes what comes.
	Want value.Type
	// InferList makes a result that is an array of text a list, where Want is AnyType.
	InferList bool
	// KeepNil lets a result of a wanted type be nil, which is otherwise an error.
	KeepNil bool
	// Place names the expression's place in the rules, so that each place draws its own random numbers.
	Place string

	vmOnly bool // for tests
}

// Program is a compiled expression. It is safe for concurrent use.
type Program struct {
	Text      string
	Type      value.Type
	Whole     bool
	PerRow    bool
	Variables []Variable
	Warnings  []Mistake // about what is allowed, but can hardly be meant

	root op
}

// Compile checks and compiles text. It reports every unknown name, or else the first other mistake.
func Compile(text string, o Options) (*Program, []Mistake) {
	config := checkerConfig()
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return nil, []Mistake{explain(err, true)}
	}
	budget := limit.ExpressionNodes
	tree.Node = unshare(tree.Node, &budget)
	if budget < 0 {
		return nil, []Mistake{tooManyNodes}
	}
	variables, mistakes := resolve(&tree.Node, o.Scope, config)
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	declare(config, variables)
	if _, err := checker.Check(tree, config); err != nil {
		return nil, []Mistake{explain(err, false)}
	}

	warnings := futileTests(&tree.Node, variables)
	isArray := tree.Node.Type().Kind() == reflect.Slice
	ofText := isArray && tree.Node.Nature().Elem(&config.NtCache).Kind == reflect.String
	l := lower(&tree.Node, variables, o)
	if o.Want == value.AnyType && o.InferList && isArray && (ofText || len(l.origins(tree.Node)) > 0) {
		o.Want = value.ListType
	}
	c := &compiler{lowered: l, vmOnly: o.vmOnly}
	root, mistake := c.root(tree.Node, o.Want, o.KeepNil)
	if mistake != nil {
		return nil, []Mistake{*mistake}
	}
	if c.err != nil {
		return nil, []Mistake{explain(c.err, false)}
	}
	return &Program{
		Text: text, Type: root.typ, Whole: root.whole, PerRow: root.perRow,
		Variables: l.variables, Warnings: warnings, root: broadcast(root).run,
	}, nil
}

// root compiles a whole expression to the wanted type.
func (c *compiler) root(n ast.Node, want value.Type, keepNil bool) (node, *Mistake) {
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
