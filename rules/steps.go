package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// stepList is an entry of the top-level `steps` section. It is compiled again at each `use`, because the members of `item`
// depend on the scene.
type stepList struct {
	steps *spec.Node
	used  bool
}

// stepContext is what a step inherits from the `use` steps around it.
type stepContext struct {
	place string       // the path in the rules, such as scenes.home.steps.2
	name  string       // the innermost `name`, or empty
	when  []*plan.Expr // every `when`, outermost first
}

// StepOptions returns every key that a step can have with this catalog.
func StepOptions(catalog plan.Catalog) []spec.Option {
	_, options := stepOptions(catalog)
	return options
}

// stepOptions returns the keys that select a kind of step, and every key that a step can have. kindNames starts with "use",
// which the loader handles itself, and continues in the order of catalog.Steps.
func stepOptions(catalog plan.Catalog) (kindNames []string, options []spec.Option) {
	options = []spec.Option{{Name: "use", Is: spec.Name, Doc: "runs the named list of steps from the top-level steps section"}}
	for _, kind := range catalog.Steps {
		options = append(options, kind.Option)
	}
	for _, option := range options {
		kindNames = append(kindNames, option.Name)
	}
	for _, kind := range catalog.Steps {
		options = append(options, kind.Siblings...)
	}
	return kindNames, append(options,
		spec.Option{Name: "when", Is: spec.Expression, Doc: "a condition on the request; if it is false, the step is skipped"},
		spec.Option{Name: "name", Doc: "the step's name in degraded and in explanations; by default the name of its kind, its plugin or its model"})
}

// steps compiles a list of steps, and appends their stages to the scene.
func (b *sceneBuilder) steps(list *spec.Node, outer stepContext) {
	kindNames, options := stepOptions(b.catalog)
	for i, n := range list.List() {
		if !b.countStep(n) {
			return
		}
		if word, _ := n.Scalar(); slices.Contains(kindNames, word) {
			n.ReportError("a step must be a map, not just a name", fmt.Sprintf("write %s: followed by its options, or %[1]s: {} if it has none", word))
			continue
		}
		o := n.Options(options...)
		place := fmt.Sprintf("%s.steps.%d", outer.place, i)
		context := stepContext{
			place: place,
			name:  cmp.Or(o["name"].String(), outer.name),
			when:  b.appendWhen(outer.when, o["when"], place),
		}
		kinds := slices.DeleteFunc(slices.Clone(kindNames), func(name string) bool { return o[name] == nil })
		switch {
		case len(kinds) > 1:
			n.ReportError("this is more than one step: "+strings.Join(kinds, " and "), `start each on a line of its own, with "- "`)
		case len(kinds) == 0 && hasOnlyKnownKeys(n, o):
			n.ReportError("the step does nothing", "add one of "+strings.Join(kindNames, ", "))
		}
		b.refuseStrayKeys(o, kinds)
		for _, name := range kinds {
			if name == "use" {
				b.use(o[name], context)
				continue
			}
			kind := b.catalog.Steps[slices.Index(kindNames, name)-1]
			kind.Compile(o[name], &stageBuilder{scene: b, stepContext: context, node: n, options: o, defaultName: name})
		}
	}
}

// countStep counts the step at n, and reports whether the step is within the limits. Only the first step that is over a
// limit gets an error.
func (b *sceneBuilder) countStep(n *spec.Node) bool {
	b.draftSteps++
	if b.isEdited && b.draftSteps > limit.DraftSteps {
		if b.draftSteps == limit.DraftSteps+1 {
			n.ReportError(fmt.Sprintf("the draft has more than the limit of %d steps in all", limit.DraftSteps), "leave out the scenes that you are not trying")
		}
		return false
	}
	b.stepCount++
	if b.stepCount == limit.SceneSteps+1 {
		n.ReportError(fmt.Sprintf("the scene has more than the limit of %d steps", limit.SceneSteps), "look for step lists that repeat each other")
	}
	return b.stepCount <= limit.SceneSteps
}

// hasOnlyKnownKeys reports whether o, the options read from n, account for everything in n. If they do not, n has had an
// error already, such as a misspelt key, and an error about a missing key would repeat it.
func hasOnlyKnownKeys(n *spec.Node, o spec.Options) bool {
	return n.IsNull() || n.IsMap() && len(o) == len(n.Pairs())
}

// refuseStrayKeys reports each key of a step that belongs beside a different kind of step.
func (b *sceneBuilder) refuseStrayKeys(o spec.Options, kinds []string) {
	for _, kind := range b.catalog.Steps {
		for _, option := range kind.Siblings {
			if len(kinds) == 1 && kinds[0] != kind.Name {
				o[option.Name].ReportError(fmt.Sprintf("only a %s step takes the key %q", kind.Name, option.Name),
					fmt.Sprintf("remove it; or, if it is an option of %s, nest it under %[1]s", kinds[0]))
			}
		}
	}
}

// use compiles the top-level step list that n names, as if its steps were written in place of the `use`.
func (b *sceneBuilder) use(n *spec.Node, context stepContext) {
	known := sortedKeys(b.stepLists)
	i := n.Choice("step list", known...)
	if i < 0 {
		return
	}
	name := known[i]
	if at := slices.Index(b.expanding, name); at >= 0 {
		n.ReportError("these step lists use each other: "+strings.Join(b.expanding[at:], " -> ")+" -> "+name, "break the cycle")
		return
	}
	b.expanding = append(b.expanding, name)
	b.stepLists[name].used = true
	b.steps(b.stepLists[name].steps, context)
	b.expanding = b.expanding[:len(b.expanding)-1]
}

// planReadsAhead sets each stage's Prefetch to the per-item sources of the later stages, as far as the first stage that drops
// items. Until then the items stay the same, so reading those sources early saves round trips and reads no extra keys.
func (b *sceneBuilder) planReadsAhead() {
	var ahead []*plan.Source
	for _, stage := range slices.Backward(b.Stages) {
		if stage.DropsItems {
			ahead = nil
		}
		stage.Prefetch = slices.Clone(ahead)
		for _, s := range stage.Needs {
			if s.PerItem && len(stage.When) == 0 {
				ahead = appendNew(ahead, s)
			}
		}
	}
}

// stageBuilder implements [plan.StageBuilder] for one step.
type stageBuilder struct {
	scene *sceneBuilder
	stepContext
	node        *spec.Node
	options     spec.Options
	defaultName string // the step's name if it has no `name`: that of its kind, its plugin or its model
	defined     []int  // the slots that have been defined since the last Emit
}

// Sibling implements [plan.StageBuilder].
func (s *stageBuilder) Sibling(name string) *spec.Node { return s.options[name] }

func (s *stageBuilder) define(at *spec.Node, f value.Field, whole bool) int {
	slot := s.scene.define(at, f, whole)
	s.defined = append(s.defined, slot)
	return slot
}

// nextPlace gives the step's next expression a place of its own, so that the expression draws its own random numbers.
func (s *stageBuilder) nextPlace() { s.place += "+" }

// Expression implements [plan.StageBuilder].
func (s *stageBuilder) Expression(n *spec.Node, types ...value.Type) *plan.Expr {
	s.nextPlace()
	if len(types) == 1 {
		return s.scene.perItem().compile(n, s.place, types[0])
	}
	e := s.scene.perItem().compile(n, s.place, value.AnyType)
	if e == nil || len(types) == 0 || slices.Contains(types, e.Type) {
		return e
	}
	// The type is wrong, or is known only at run time. Asking for one type reports the error, or adds a check at run time.
	return s.scene.perItem().compile(n, s.place, types[0])
}

// MaybeNil implements [plan.StageBuilder].
func (s *stageBuilder) MaybeNil(n *spec.Node, t value.Type) *plan.Expr {
	s.nextPlace()
	if t == value.ListType || t == value.VectorType {
		// To the expr library, lists and vectors are both arrays, so Want alone would not tell them apart.
		e := s.scene.perItem().compile(n, s.place, value.AnyType)
		if e != nil && e.Type != t && (e.Type == value.ListType || e.Type == value.VectorType) {
			n.ReportError(fmt.Sprintf("this is of type %s, where a %s is needed", e.Type, t), "a list holds text, and a vector holds numbers")
		}
	}
	return s.scene.perItem().compileWith(n, expression.Options{Place: s.place, Want: t, KeepNil: true})
}

// builtInMembers are the members of `item` that a step cannot define.
var builtInMembers = []string{"id", "score", "scores", "rank", "source", "sources", "because"}

// Define implements [plan.StageBuilder].
func (s *stageBuilder) Define(key *spec.Node, e *plan.Expr) int {
	name := key.Name(builtInMembers...)
	if e == nil {
		s.scene.hasUnknownMembers = true
		return 0
	}
	return s.define(key, value.Field{Name: name, Type: e.Type, Default: value.Missing(e.Type)}, e.Whole)
}

// Output implements [plan.StageBuilder].
func (s *stageBuilder) Output(at *spec.Node, f value.Field) int {
	if slices.Contains(builtInMembers, f.Name) {
		at.ReportError(fmt.Sprintf("the step would set item.%s, which is built in", f.Name), "give its output another name")
	}
	return s.define(at, f, false)
}

// define declares item.NAME for the field f, and returns its slot. If several steps define one name, they share the slot,
// and the first step's default applies. whole says that this step's value is always an integer.
func (b *sceneBuilder) define(at *spec.Node, f value.Field, whole bool) int {
	v, exists := b.named[f.Name]
	if !exists {
		v = rowVariable(plan.ItemNamed, f.Type, true)
		v.Address.Index = len(b.SlotDefaults)
		b.SlotDefaults = append(b.SlotDefaults, f.Default)
	} else if f.Type != v.Type {
		at.ReportError(fmt.Sprintf("item.%s is of type %s, and cannot become %s", f.Name, v.Type, f.Type), "use another name")
	}
	v.Whole = v.Whole && whole
	b.named[f.Name] = v
	return v.Address.Index
}

// RecallEntry implements [plan.StageBuilder].
func (s *stageBuilder) RecallEntry(n *spec.Node) int {
	var known []string
	for _, entry := range s.scene.Recall {
		known = append(known, entry.Name)
	}
	if s.scene.hasUnknownMembers && !slices.Contains(known, n.String()) {
		return -1
	}
	return n.Choice("recall entry", known...)
}

// Salt implements [plan.StageBuilder].
func (s *stageBuilder) Salt() uint64 { return s.scene.stableID(s.scene.Name + " " + s.defaultName) }

// stableID returns a number that identifies a step within the scene. The number depends only on the description, and on how
// many earlier calls had the same description. So edits to other steps do not change it.
func (b *sceneBuilder) stableID(description string) uint64 {
	b.timesSeen[description]++
	return xxhash.Sum64String(fmt.Sprintf("%s %d", description, b.timesSeen[description]))
}

// warnIfBlendIsLost warns if a stage that is about to be added orders by score, and so undoes an earlier blend. There is no
// warning if a step in between drops items, because the blend has then decided which items remain.
func (s *stageBuilder) warnIfBlendIsLost(stage plan.Stage) {
	if !stage.ByScore {
		return
	}
	for _, earlier := range slices.Backward(s.scene.Stages) {
		if earlier.DropsItems || earlier.ByScore {
			return
		}
		if earlier.RecallOnly { // Only a blend is RecallOnly.
			s.node.WarnAt(0, "this orders by score, which undoes the blend at "+earlier.Place, "put the blend after it; or for diversify, give it relevance: -item.rank")
			return
		}
	}
}

// Emit implements [plan.StageBuilder].
func (s *stageBuilder) Emit(stage plan.Stage) {
	var reads []*plan.Expr
	for _, input := range stage.Inputs {
		reads = append(reads, input.Expr)
	}
	stage.Gate = s.scene.addGate(cmp.Or(s.name, s.defaultName), s.when, reads...)
	stage.MustRun = slices.ContainsFunc(stage.Inputs, func(input plan.Input) bool { return input.Undecided == plan.DropItem })
	stage.Defines = s.defined
	s.defined = nil
	description := s.defaultName
	if len(reads) > 0 && reads[0] != nil {
		description += " " + reads[0].Text
	}
	stage.Place = s.node.Location()
	stage.NotesKey = uint32(s.scene.stableID(description))
	s.warnIfBlendIsLost(stage)
	s.scene.Stages = append(s.scene.Stages, &stage)
}
