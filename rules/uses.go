package rules

import (
	"slices"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/value"
)

// planUses works out what a scene's guarantees and filters ask of each source.
func (b *sceneBuilder) planUses() {
	b.Uses = make([]plan.Use, len(b.plan.Sources))
	for i, s := range b.plan.Sources {
		inNever := slices.Contains(b.NeverGate.Needs, s)
		b.Uses[i].Essential = s.OnError == plan.Fail || s.OnError == plan.ByUse && inNever
		b.Uses[i].MustExist = inNever && canBeRequired(s)
	}
	for _, s := range b.NeverGate.Needs {
		b.warnIfForgotten(s)
	}

	// A block list that is lost must not pass for an empty one, however the rules come to read it.
	guards := b.conditions((*plan.Stage).MustRun)
	for _, s := range b.plan.WithDependencies(sourcesOf(slices.Concat(b.Never, guards)...)) {
		if canBeRequired(s) && s.Schema.Type == value.ListType {
			b.Uses[s.Index].MustExist = true
		}
	}

	// Only a record can lack a value, so only what rests on one needs tracking.
	isOrRestsOnRecord := func(s *plan.Source) bool {
		return b.Uses[s.Index].Tracked || s.Schema != nil && s.Schema.Type == value.RecordType
	}
	for _, s := range b.plan.WithDependencies(sourcesOf(b.conditions(hasCondition)...)) {
		b.Uses[s.Index].Tracked = slices.ContainsFunc(slices.Concat(s.Needs, sourcesOf(s.Gate())), isOrRestsOnRecord)
	}
}

// canBeRequired reports whether a source reads one fixed key, and has not said that it may be absent.
func canBeRequired(s *plan.Source) bool {
	return s.Key != nil && s.Schema != nil && len(s.Key.Placeholders) == 0 && !s.PerItem && !s.Optional
}

func hasCondition(stage *plan.Stage) bool {
	return slices.ContainsFunc(stage.Inputs, func(input plan.Input) bool { return input.Undecided != plan.UseDefaults })
}

// conditions returns the expressions that decide the scene's only and its chosen filters. They include those
// behind each item.NAME that a condition reads, whose stages it marks as tracked.
func (b *sceneBuilder) conditions(chosen func(*plan.Stage) bool) []*plan.Expr {
	var all []*plan.Expr
	isRead := func(slot int) bool {
		return slices.ContainsFunc(all, func(e *plan.Expr) bool { return readsSlot(e, slot) })
	}
	for _, stage := range slices.Backward(b.Stages) {
		feedsCondition := slices.ContainsFunc(stage.Defines, isRead)
		if !feedsCondition && !chosen(stage) {
			continue
		}
		stage.Tracked = stage.Tracked || feedsCondition
		all = append(all, stage.When...)
		for _, input := range stage.Inputs {
			all = append(all, input.Expr)
		}
	}
	return append(all, b.Only...)
}

func readsSlot(e *plan.Expr, slot int) bool {
	return e != nil && slices.ContainsFunc(e.Variables, func(v variable) bool {
		return v.Address.Space == plan.ItemNamed && v.Address.Index == slot
	})
}
