package plan

import (
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Catalog is the kinds of step, store, plugin and method that rules may use. The loader knows none itself.
type Catalog struct {
	Steps    []StepKind
	Stores   []store.Kind
	Runtimes []host.Kind
	Methods  []MethodKind
	Actions  []ActionKind
	// Plugins starts the plugins that the rules declare. If it is nil none is started, the steps that
	// use them go unchecked, and the plan's scenes cannot be run.
	Plugins *host.Lease
	// Resources watches and pools the files that options name. If it is nil, the files are simply read.
	Resources *resource.Lease
	// Supplied names the stores that an embedding program provides. They need no declaration.
	Supplied []string
	// DraftOf marks the files as a draft of running rules, whose stores and plugins they have.
	DraftOf *Plan
}

// OperatorSections are those that may hold secrets, and differ between nodes.
var OperatorSections = []string{"stores", "plugins", "alarms"}

// StepKind is one kind of step.
type StepKind struct {
	spec.Option // its key in a step
	// Beside are keys of its own that stand beside that one.
	Beside []spec.Option
	// Compile reads the value of the step's key, and emits the stages that it becomes.
	Compile func(n *spec.Node, b StageBuilder)
}

// StageBuilder is the loader's side of compiling a step. Mistakes go to the nodes.
type StageBuilder interface {
	// Beside returns the value of one of the kind's Beside keys, or nil.
	Beside(name string) *spec.Node
	// Expression compiles a per-item expression of one of the given types, or of any if none is given.
	// One whose type is known only when it runs must give the first. It returns nil for a mistake.
	Expression(n *spec.Node, types ...value.Type) *Expr
	// MaybeNil is Expression for a step that has a use for nil.
	MaybeNil(n *spec.Node, t value.Type) *Expr
	// Define makes item.NAME, with the type of e, known to later stages, and returns its slot.
	Define(name *spec.Node, e *Expr) (slot int)
	// Output is Define for a value that the step makes itself, and that has a default where it does not.
	Output(at *spec.Node, f value.Field) (slot int)
	// Plugin returns the plugin that n names, after which the step is named too; or nil if it is not running.
	Plugin(n *spec.Node) (p *host.Plugin, scene string)
	// Literal warns if a value that is taken as it is written looks like an expression.
	Literal(n *spec.Node)
	// RecallEntry returns the position of the recall entry that n names, or -1.
	RecallEntry(n *spec.Node) int
	// Salt returns a number that is the step's own, and stays when steps of other kinds come and go.
	Salt() uint64
	// Emit adds a stage.
	Emit(s Stage)
}

// Reading returns the inputs of a step that reads one expression, and sees the defaults of a
// source that failed.
func Reading(e *Expr) []Input { return []Input{{Expr: e}} }
