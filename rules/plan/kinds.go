package plan

import (
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/input"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Catalog lists the kinds of step, store, plugin, method, action and input that rules may use. It also has what the loader needs to
// start plugins and open files. The loader has no such kinds built in.
type Catalog struct {
	Steps  []StepKind
	Stores []store.Kind
	// Runtimes are the kinds of plugin, such as WASM modules and processes.
	Runtimes []host.Kind
	Methods  []MethodKind
	Actions  []ActionKind
	Inputs   []input.Kind
	// Plugins starts the plugins that the rules declare. If Plugins is nil, no plugin is started. The steps that use
	// plugins then go unchecked, and the plan's scenes cannot be run.
	Plugins *host.Lease
	// Resources watches and pools the files that options name. If Resources is nil, the files are simply read.
	Resources *resource.Lease
	// Supplied names the stores that an embedding program provides. The rules need not declare these stores.
	Supplied []string
	// DraftOf is the running plan, if the files are a draft: edited rules that are tried out on a running daemon.
	// A draft borrows the running plan's stores, plugins and files, and cannot declare its own.
	DraftOf *Plan
	// Unedited has the paths of a draft's files that are the running rules' own. Their OperatorSections are skipped.
	Unedited map[string]bool
}

// OperatorSections are the top-level sections of the rules that may hold secrets, and may differ between nodes.
var OperatorSections = []string{"stores", "plugins", "alarms", "journal", "inputs"}

// StepKind is one kind of step, such as `filter` or `cap`.
type StepKind struct {
	// Option describes the key that selects this kind in a step.
	spec.Option
	// Siblings are further keys that only a step of this kind may have. They are written next to the kind's key, and not
	// inside its value, as `on_error` is written next to `filter`.
	Siblings []spec.Option
	// Compile reads n, the value of the kind's key, and passes the resulting stages to b.Emit. It reports errors on
	// the nodes.
	Compile func(n *spec.Node, b StageBuilder)
}

// StageBuilder is what the loader gives a [StepKind] to compile one step with. Its methods report errors on the nodes that
// they are given. After an error the plan is discarded, so a kind can carry on with a nil or -1 result.
type StageBuilder interface {
	// Sibling returns the value of one of the kind's Siblings, or nil if the step does not have that key.
	Sibling(name string) *spec.Node
	// Expression compiles an expression that is evaluated for each item. The expression must have one of the given types,
	// or may have any type if none is given. If its type is known only at run time, it must give the first of the types.
	// Expression returns nil if n is nil or has an error.
	Expression(n *spec.Node, types ...value.Type) *Expr
	// MaybeNil is like Expression, for a step that can handle nil: the expression may give nil as well as the type t.
	MaybeNil(n *spec.Node, t value.Type) *Expr
	// Define declares item.NAME, with the type of e, for later expressions. It returns the slot that the step must set.
	Define(name *spec.Node, e *Expr) (slot int)
	// Output is like Define, for a value that the step computes without an expression. f gives the value's name and type,
	// and the default for items that the step does not set. Errors are reported on at.
	Output(at *spec.Node, f value.Field) (slot int)
	// Plugin returns the plugin that n names, and the name of the scene. p is nil if the plugin is not running.
	// Unless the step has a `name`, it takes the plugin's name.
	Plugin(n *spec.Node) (p *host.Plugin, scene string)
	// Model returns the model that n names, with its features compiled for this point in the scene. It returns nil if there is
	// no such model. Unless the step has a `name`, it takes the model's name.
	Model(n *spec.Node) (m *Model, features []*Expr)
	// WarnIfExpression warns if n looks like an expression. Call it for a value that the step takes as written.
	WarnIfExpression(n *spec.Node)
	// RecallEntry returns the position in Scene.Recall of the entry that n names, or -1 if there is no such entry.
	RecallEntry(n *spec.Node) int
	// Salt returns a number for the step to mix into the request's seed, so that two random steps draw differently.
	// The number stays the same when steps of other kinds are added or removed.
	Salt() uint64
	// Emit appends a stage to the scene. It sets the stage's Gate, Defines and NotesKey.
	Emit(s Stage)
}

// OneInput returns the Inputs of a stage that reads one expression, with [UseDefaults] for unknown values.
func OneInput(e *Expr) []Input { return []Input{{Expr: e}} }
