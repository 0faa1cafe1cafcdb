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

// stepList is an entry of the top-level steps. It is compiled anew at each use, since what item
// has depends on the scene.
type stepList struct {
	steps *spec.Node
	used  bool
}

// stepContext is what a step inherits from the `use` steps around it.
type stepContext struct {
	place string
	name  string
	when  []*plan.Expr
}

// StepOptions returns every key that a step can have with this catalog.
func StepOptions(catalog plan.Catalog) []spec.Option {
	_, options := stepOptions(catalog)
	return options
}

// stepOptions returns the keys of a step: its kinds, the keys that go beside some of those, and the keys that any step can have.
func stepOptions(catalog plan.Catalog) (kindNames []string, options []spec.Option) {
	options = []spec.Option{{Name: "use", Is: spec.Name, Doc: "runs a list from the top-level steps"}}
	for _, kind := range catalog.Steps {
		options = append(options, kind.Option)
	}
	for _, option := range options {
		kindNames = append(kindNames, option.Name)
	}
	for _, kind := range catalog.Steps {
		options = append(options, kind.Beside...)
	}
	return kindNames, append(options,
		spec.Option{Name: "when", Is: spec.Expression, Doc: "a condition on the request, without which the step is skipped"},
		spec.Option{Name: "name", Doc: "what degraded and explain call the step"})
}

func (b *sceneBuilder) steps(list *spec.Node, outer stepContext) {
	kindNames, options := stepOptions(b.catalog)
	for i, n := range list.List() {
		b.draftSteps++
		if b.catalog.DraftOf != nil && b.draftSteps > limit.DraftSteps {
			if b.draftSteps == limit.DraftSteps+1 {
				n.Mistake(fmt.Sprintf("the draft has more than the limit of %d steps in all", limit.DraftSteps), "leave out the scenes that you are not trying")
			}
			return
		}
		b.expanded++
		if b.expanded > limit.SceneSteps {
			if b.expanded == limit.SceneSteps+1 {
				n.Mistake(fmt.Sprintf("the scene has more than the limit of %d steps", limit.SceneSteps), "look for step lists that repeat each other")
			}
			return
		}
		if word, _ := n.Scalar(); slices.Contains(kindNames, word) {
			n.Mistake("a step is a map", fmt.Sprintf("write %s: and its options, or {} for none", word))
			continue
		}
		o := n.Options(options...)
		place := fmt.Sprintf("%s.steps.%d", outer.place, i)
		context := stepContext{place, cmp.Or(o["name"].String(), outer.name), b.condition(outer.when, o["when"], place)}
		kinds := slices.DeleteFunc(slices.Clone(kindNames), func(name string) bool { return o[name] == nil })
		switch {
		case len(kinds) > 1:
			n.Mistake("this is more than one step: "+strings.Join(kinds, " and "), `start each on a line of its own, with "- "`)
		case len(kinds) == 0 && (n.IsNull() || n.IsMap() && len(o) == len(n.Pairs())):
			n.Mistake("the step does nothing", "add one of "+strings.Join(kindNames, ", "))
		}
		b.refuseStrayKeys(o, kinds)
		for _, name := range kinds {
			if name == "use" {
				b.use(o[name], context)
				continue
			}
			b.catalog.Steps[slices.Index(kindNames, name)-1].Compile(o[name], &stageBuilder{scene: b, stepContext: context, node: n, options: o, defaultName: name})
		}
	}
}

// refuseStrayKeys reports the keys of a step that go beside another kind than its own.
func (b *sceneBuilder) refuseStrayKeys(o spec.Options, kinds []string) {
	for _, kind := range b.catalog.Steps {
		for _, option := range kind.Beside {
			if len(kinds) == 1 && kinds[0] != kind.Name {
				o[option.Name].Mistake(fmt.Sprintf("only %s takes %s beside it", kind.Name, option.Name),
					fmt.Sprintf("remove it or, if %s has such an option, put it inside its braces", kinds[0]))
			}
		}
	}
}

func (b *sceneBuilder) use(n *spec.Node, context stepContext) {
	known := names(b.stepLists)
	i := n.Choice("step list", known...)
	if i < 0 {
		return
	}
	name := known[i]
	if at := slices.Index(b.using, name); at >= 0 {
		n.Mistake("these step lists use each other: "+strings.Join(b.using[at:], " -> ")+" -> "+name, "break the cycle")
		return
	}
	b.using = append(b.using, name)
	b.stepLists[name].used = true
	b.steps(b.stepLists[name].steps, context)
	b.using = b.using[:len(b.using)-1]
}

// planReadsAhead lets a stage's per-item reads take along those of the stages after it, up to the
// first that drops items: until then the keys would be the same, and only the round trips more.
func (b *sceneBuilder) planReadsAhead() {
	var ahead []*plan.Source
	for _, stage := range slices.Backward(b.Stages) {
		if stage.Narrows {
			ahead = nil
		}
		stage.Ahead = slices.Clone(ahead)
		for _, s := range stage.Needs {
			if s.PerItem && len(stage.When) == 0 {
				ahead = appendNew(ahead, s)
			}
		}
	}
}

// stageBuilder implements plan.StageBuilder for one step.
type stageBuilder struct {
	scene *sceneBuilder
	stepContext
	node        *spec.Node
	options     spec.Options
	defaultName string
	defined     []int // the slots for the next stage
}

func (s *stageBuilder) Beside(name string) *spec.Node { return s.options[name] }

func (s *stageBuilder) define(at *spec.Node, f value.Field, whole bool) int {
	slot := s.scene.define(at, f, whole)
	s.defined = append(s.defined, slot)
	return slot
}

func (s *stageBuilder) Expression(n *spec.Node, types ...value.Type) *plan.Expr {
	s.place += "+"
	if len(types) == 1 {
		return s.scene.perItem().compile(n, s.place, types[0])
	}
	e := s.scene.perItem().compile(n, s.place, value.AnyType)
	if e == nil || len(types) == 0 || slices.Contains(types, e.Type) {
		return e
	}
	return s.scene.perItem().compile(n, s.place, types[0])
}

func (s *stageBuilder) MaybeNil(n *spec.Node, t value.Type) *plan.Expr {
	s.place += "+"
	if t == value.ListType || t == value.VectorType { // to expr, both are arrays
		e := s.scene.perItem().compile(n, s.place, value.AnyType)
		if e != nil && e.Type != t && (e.Type == value.ListType || e.Type == value.VectorType) {
			n.Mistake(fmt.Sprintf("this is of type %s, where a %s is needed", e.Type, t), "a list holds text, and a vector numbers")
		}
	}
	return s.scene.perItem().compileWith(n, expression.Options{Place: s.place, Want: t, KeepNil: true})
}

var builtInMembers = []string{"id", "score", "scores", "rank", "source", "sources", "because"}

func (s *stageBuilder) Define(key *spec.Node, e *plan.Expr) int {
	name := key.Name(builtInMembers...)
	if e == nil {
		s.scene.unsure = true
		return 0
	}
	return s.define(key, value.Field{Name: name, Type: e.Type, Default: value.Missing(e.Type)}, e.Whole)
}

func (s *stageBuilder) Output(at *spec.Node, f value.Field) int {
	if slices.Contains(builtInMembers, f.Name) {
		at.Mistake(fmt.Sprintf("the plugin has the output %q, but item.%[1]s is recod's own", f.Name), "rename the output")
	}
	return s.define(at, f, false)
}

// define returns the slot of item.NAME. Its default is that of the step which names it first.
func (b *sceneBuilder) define(at *spec.Node, f value.Field, whole bool) int {
	v, exists := b.named[f.Name]
	if !exists {
		v = rowVariable(plan.ItemNamed, f.Type, true)
		v.Address.Index = len(b.Named)
		b.Named = append(b.Named, f.Default)
	} else if f.Type != v.Type {
		at.Mistake(fmt.Sprintf("item.%s is of type %s, and cannot become %s", f.Name, v.Type, f.Type), "use another name")
	}
	v.Whole = v.Whole && whole
	b.named[f.Name] = v
	return v.Address.Index
}

func (s *stageBuilder) RecallEntry(n *spec.Node) int {
	var known []string
	for _, entry := range s.scene.Recall {
		known = append(known, entry.Name)
	}
	if s.scene.unsure && !slices.Contains(known, n.String()) {
		return -1
	}
	return n.Choice("recall entry", known...)
}

func (s *stageBuilder) Salt() uint64 { return s.scene.identify(s.scene.Name + " " + s.defaultName) }

// identify returns a number for a step that others do not change, unless they have the same description.
func (b *sceneBuilder) identify(description string) uint64 {
	b.alike[description]++
	return xxhash.Sum64String(fmt.Sprintf("%s %d", description, b.alike[description]))
}

// warnIfBlendIsLost is for a stage that is about to be added.
func (s *stageBuilder) warnIfBlendIsLost(stage plan.Stage) {
	for _, earlier := range slices.Backward(s.scene.Stages) {
		if !stage.ByScore || earlier.Narrows || earlier.ByScore {
			return
		} else if earlier.RecallOnly {
			s.node.WarnAt(0, "this orders by score, which undoes the blend at "+earlier.Place, "put the blend after it; or for diversify, give it relevance: -item.rank")
			return
		}
	}
}

func (s *stageBuilder) Emit(stage plan.Stage) {
	var reads []*plan.Expr
	for _, input := range stage.Inputs {
		reads = append(reads, input.Expr)
	}
	stage.Gate = s.scene.gate(cmp.Or(s.name, s.defaultName), s.when, reads...)
	stage.MustRun = slices.ContainsFunc(stage.Inputs, func(input plan.Input) bool { return input.Undecided == plan.DropItem })
	stage.Defines = s.defined
	s.defined = nil
	description := s.defaultName
	if len(reads) > 0 && reads[0] != nil {
		description += " " + reads[0].Text
	}
	stage.Place = s.node.Place()
	stage.NotesKey = uint32(s.scene.identify(description))
	s.warnIfBlendIsLost(stage)
	s.scene.Stages = append(s.scene.Stages, &stage)
}
