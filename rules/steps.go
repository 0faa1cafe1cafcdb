package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/value"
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

func (b *sceneBuilder) steps(list *spec.Node, outer stepContext) {
	kindNames := []string{"use"}
	options := []spec.Option{{Name: "when"}, {Name: "name"}, {Name: "use"}}
	for _, kind := range b.catalog.Steps {
		kindNames, options = append(kindNames, kind.Name), append(options, spec.Option{Name: kind.Name})
	}
	for i, n := range list.List() {
		if b.expanded++; b.expanded > limit.SceneSteps {
			if b.expanded == limit.SceneSteps+1 {
				n.Mistake(fmt.Sprintf("the scene has more than the limit of %d steps", limit.SceneSteps), "look for step lists that repeat each other")
			}
			return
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
		for _, name := range kinds {
			if name == "use" {
				b.use(o[name], context)
				continue
			}
			context.name = cmp.Or(context.name, name)
			b.catalog.Steps[slices.Index(kindNames, name)-1].Compile(o[name], &stageBuilder{b, context})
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
	b.using, b.stepLists[name].used = append(b.using, name), true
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

func (s *stageBuilder) Define(key *spec.Node, e *plan.Expr) int {
	b := s.scene
	name := key.Name("id", "score", "scores", "rank", "source", "sources", "because")
	if e == nil {
		b.unsure = true
		return 0
	}
	v, exists := b.named[name]
	if !exists {
		v = rowVariable(plan.ItemNamed, e.Type, true)
		v.Address.Index, b.Named = b.Named, b.Named+1
	} else if e.Type != v.Type {
		key.Mistake(fmt.Sprintf("item.%s is of type %s, and cannot become %s", name, v.Type, e.Type), "use another name")
	}
	v.Whole = v.Whole && e.Whole
	b.named[name] = v
	return v.Address.Index
}

func (s *stageBuilder) Emit(stage plan.Stage) {
	var reads []*plan.Expr
	for _, input := range stage.Inputs {
		reads = append(reads, input.Expr)
	}
	stage.Gate = s.scene.gate(s.name, s.when, reads...)
	s.scene.Stages = append(s.scene.Stages, &stage)
}
