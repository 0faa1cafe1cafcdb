package plan

import (
	"time"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/value"
)

// Scene is one kind of page.
type Scene struct {
	Name    string
	Index   int // in Plan.Scenes
	Timeout time.Duration
	Limit   int

	Recall, Fallback []*Entry
	Pins             []*Pin
	Pinned           []*Entry // those of the pins
	EntryNames       []string // of all three, each once
	MergeBySum       bool
	Never            []*Expr
	Only             []*Expr
	Stages           []*Stage
	Named            []value.Value // by slot: what item.NAME is until a stage sets it
	Fields           []Field
	Rows             *Rows // nil for none
	Depth            int   // of the feed; 0 for a scene that does not page

	// Gates are all of the scene's gates, by their Index.
	Gates                           []*Gate
	NeverGate, OnlyGate, FieldsGate *Gate
	Uses                            []Use // by source
}

// Use says how a scene depends on one source.
type Use struct {
	// Essential marks a source whose failure fails the request.
	Essential bool
	// MustExist marks a source, such as a block list, whose absence is a failure.
	MustExist bool
	// MayBeUnknown marks a source that a condition needs, and whose key or value may rest on an unknown value.
	MayBeUnknown bool
	// FeedsNever marks a source whose `value` or `when` decides which ids are in `never`.
	FeedsNever bool
}

// Gate is a part of a scene as the scheduler sees it: conditions on the request, and the sources
// that the part needs if they all hold.
type Gate struct {
	Index int
	Name  string // as degraded gives it
	Place string // its file, line and column
	When  []*Expr
	Needs []*Source
	// Late marks a gate whose sources are read only if the page turns out short.
	Late bool
	// MustRun marks a step that keeps forbidden items off the page. Only a When that is known to be false skips it.
	MustRun bool
}

// Entry is one list that a scene draws candidates from.
type Entry struct {
	*Gate
	NameIndex int // in Scene.EntryNames
	From      *Expr
	Weight    *Expr // nil for 1
	Take      int
}

// Stage is a step with the expressions that feed it.
type Stage struct {
	*Gate
	Step   frame.Step
	Inputs []Input
	// Narrows marks a step that is there to drop rows. Per-item reads for later stages wait for it.
	Narrows bool
	// Defers marks a step that may keep on a later page what it drops on this one.
	Defers bool
	// RecallOnly marks a step that the fallback does not go through.
	RecallOnly bool
	// ByScore marks a step that orders by score, whatever the order before it.
	ByScore bool
	// NotesKey is that of a Remembering step's notes in a cursor. It lasts while its kind and first input do.
	NotesKey uint32
	// Plugin is the one that the step calls, if any.
	Plugin *host.Plugin
	// UserCode marks a step that runs a plugin or an added kind.
	UserCode bool
	// Essential marks a step whose failure fails the request.
	Essential bool
	// Ahead are per-item sources of later stages, which are best read along with this stage's.
	Ahead []*Source
	// Defines are the slots of the item.NAME values that the step sets.
	Defines []int
	// FeedsCondition marks a step whose Defines a condition needs. They are unknown where its inputs are.
	FeedsCondition bool
}

// Input is an expression that a step reads for each item.
type Input struct {
	*Expr
	Undecided OnUndecided
	// Finite drops the items for which a number is infinite or NaN.
	Finite bool
}

// OnUndecided says what becomes of an item for which an input needs a value that recod does not have.
type OnUndecided uint8

// The choices. The last two are for conditions.
const (
	UseDefaults OnUndecided = iota
	DropItem
	CountAsTrue // also where the condition errs
)

// Field is one value returned with each item.
type Field struct {
	Name, DegradedName string
	*Expr
}
