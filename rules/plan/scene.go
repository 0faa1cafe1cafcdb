package plan

import (
	"time"

	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/value"
)

// Scene is one kind of page that a request can ask for, such as a home page or a "watch next" panel.
type Scene struct {
	Name string
	// Index is the scene's position in Plan.Scenes.
	Index int
	// Timeout is how long a request may take.
	Timeout time.Duration
	// Limit is the length of a page, unless the request gives a limit of its own.
	Limit int

	// Recall are the lists that are merged into the candidates.
	Recall []*Entry
	// Fallback are the lists that fill the rest of the page, if Recall leaves the page short.
	Fallback []*Entry
	Pins     []*Pin
	// PinEntries has the Entry of each of the Pins, in the same order.
	PinEntries []*Entry
	// EntryNames are the names of the entries in Recall, Fallback and Pinned, each name listed once.
	EntryNames []string
	// MergeBySum merges the lists by adding up their weighted scores. Otherwise the merge is reciprocal rank fusion.
	MergeBySum bool
	// Never are lists of ids that must not be served. They include the `never` of the rules' defaults.
	Never []*Expr
	// Only are conditions that every served item must meet. They include the `only` of the rules' defaults.
	Only []*Expr
	// Stages are the scene's steps, in order, with every `use` expanded.
	Stages []*Stage
	// SlotDefaults has an element for each item.NAME that the scene defines: the value that item.NAME has until a stage sets it.
	// A position in SlotDefaults is called a slot.
	SlotDefaults []value.Value
	// Fields are the values to return with each item.
	Fields []Field
	// Rows is nil if the page is not grouped into rows.
	Rows *Rows
	// SceneRows is set if the scene's rows are other scenes. Such a scene has no entries, stages or fields of its own.
	SceneRows []*SceneRow
	// RowOf names the scenes that have this scene as a row.
	RowOf []string
	// FeedDepth is the number of items, over all pages, after which the feed ends. It is 0 if the scene has no paging.
	FeedDepth int

	// Gates are all the scene's gates: those of the entries and the stages, and the three below.
	Gates []*Gate
	// NeverGate is the gate of Never.
	NeverGate *Gate
	// OnlyGate is the gate of Only.
	OnlyGate *Gate
	// FieldsByName has the indexes of Fields, in the order of their names.
	FieldsByName []int
	// FieldsGate is the gate of Fields and Rows.
	FieldsGate *Gate
	// SourceUses says how the scene depends on each source. It is indexed by Source.Index.
	SourceUses []SourceUse
}

// SourceUse says how a scene depends on one source.
type SourceUse struct {
	// Essential marks a source whose failure fails the request.
	Essential bool
	// MustExist marks a block list whose absence counts as a failure, so that a lost key does not unblock everything.
	MustExist bool
	// MayBeUnknown marks a source that a condition needs, and whose expressions depend on a record. The record can lack a
	// value, so the engine must track whether this source was read or computed from an unknown value.
	MayBeUnknown bool
	// FeedsNever marks a source whose `value` or `when` decides which ids are in `never`. The request fails if such an
	// expression needs a number, flag or time that is blank.
	FeedsNever bool
}

// Gate is one part of a scene, such as an entry or a stage, as the scheduler sees it. The scheduler first evaluates the
// conditions in When. If one is false, the gate is closed and the part is skipped. Otherwise the scheduler reads the
// sources in Needs, and the part can run once they have settled.
type Gate struct {
	// Index is the gate's position in Scene.Gates.
	Index int
	// Name is what the response's `degraded` calls the part.
	Name string
	// Place is the file, line and column of an entry or a stage. It is empty for other parts.
	Place string
	// When are conditions on the whole request: the `when` of each `use` step around the part, and then the part's own.
	When []*Expr
	// Needs are the sources that the part's expressions name, apart from the expressions in When.
	Needs []*Source
	// FallbackOnly marks the gate of a fallback entry, whose sources are read only if the page turns out short.
	FallbackOnly bool
	// MustRun marks a step that keeps forbidden items off the page. Such a step is skipped only if a condition in When is
	// known to be false. It still runs if the condition is undecided, or if the request is out of time.
	MustRun bool
}

// Entry is one list that a scene draws items from: a recall entry, a fallback entry, or the list of a pin.
type Entry struct {
	*Gate
	// NameIndex is the position of the entry's name in Scene.EntryNames.
	NameIndex int
	// From gives the list.
	From *Expr
	// Weight multiplies what the list contributes to the merged scores. A nil Weight means 1.
	Weight *Expr
	// Take is the most ids to use from the front of the list. It counts ids before `never` removes any.
	Take int
}

// Stage is a compiled step: the code that runs, and the expressions that feed that code. One step in the rules can
// compile to several stages.
type Stage struct {
	*Gate
	Step frame.Step
	// Inputs are evaluated for each item before Step runs. Step receives one column for each input.
	Inputs []Input
	// DropsItems marks a step whose purpose is to drop items. The per-item reads of later stages wait for such a step, so
	// that they read fewer keys.
	DropsItems bool
	// MayKeepLater marks a step that may drop an item from this page, and still keep the item on a later page of the feed.
	MayKeepLater bool
	// RecallOnly marks a step that is skipped for the fallback's items.
	RecallOnly bool
	// ByScore marks a step that orders the items by score, and so discards the order that earlier steps gave them.
	ByScore bool
	// NotesKey identifies the notes that a [frame.Remembering] step keeps in a cursor. It is derived from the step's kind
	// and first input, so that a cursor's notes survive other edits to the rules.
	NotesKey uint32
	// Plugin is the plugin that the step calls, or nil.
	Plugin *host.Plugin
	// Model is the model that the step runs, or nil. The Inputs are then its features.
	Model *Model
	// UserCode marks a step that runs code which is not recod's own: a plugin, or a kind that a program has added.
	UserCode bool
	// Essential marks a step whose failure fails the request. Any other step is skipped if it fails.
	Essential bool
	// Prefetch are per-item sources that later stages need. They are read along with this stage's sources, to save round trips.
	Prefetch []*Source
	// Defines are the slots of the item.NAME values that the step sets.
	Defines []int
	// FeedsCondition marks a step that sets an item.NAME which a condition needs. For an item whose inputs are unknown,
	// the engine must mark the values in Defines as unknown too.
	FeedsCondition bool
}

// Input is an expression that a stage evaluates for each item, with the rules for results that cannot be used.
type Input struct {
	*Expr
	Undecided OnUndecided
	// Finite drops each item for which the expression gives an infinite number or NaN.
	Finite bool
}

// OnUndecided says what happens to an item for which an input needs an unknown value, such as a field of an absent record.
type OnUndecided uint8

const (
	// UseDefaults evaluates the input with a default in place of the unknown value. It is for inputs that are not conditions.
	UseDefaults OnUndecided = iota
	// DropItem is for a condition. It drops the item.
	DropItem
	// CountAsTrue is for a condition. It counts the condition as true, and does so too if the condition raises an error.
	CountAsTrue
	// AsMissing is for a feature of a model. The feature is missing, as it also is if it is nil or NaN, or raises an error.
	AsMissing
)

// Field is a value that a scene returns with each item.
type Field struct {
	Name string
	// DegradedName is "fields.NAME", which the response's `degraded` lists if the expression raises an error.
	DegradedName string
	*Expr
}
