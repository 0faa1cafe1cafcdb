package rules

import (
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// planUses works out what a scene's guarantees and filters ask of each source.
func (b *sceneBuilder) planUses() {
	b.Uses = make([]plan.Use, len(b.plan.Sources))
	b.planNever()

	// A block list that is lost must not pass for an empty one, however the rules come to read it.
	guards, _ := b.conditions(func(stage *plan.Stage) bool { return stage.MustRun })
	for _, s := range b.plan.WithDependencies(sourcesOf(slices.Concat(b.Never, guards)...)) {
		if canBeRequired(s) && s.Schema.Type == value.ListType {
			b.Uses[s.Index].MustExist = true
		}
	}

	conditions, feeders := b.conditions(hasCondition)
	for _, stage := range feeders {
		stage.FeedsCondition = true
	}
	// Only a record can lack a value, so only what rests on one can be unknown without having failed.
	isOrRestsOnRecord := func(s *plan.Source) bool {
		return b.Uses[s.Index].MayBeUnknown || s.Schema != nil && s.Schema.Type == value.RecordType
	}
	for _, s := range b.plan.WithDependencies(sourcesOf(conditions...)) {
		b.Uses[s.Index].MayBeUnknown = slices.ContainsFunc(slices.Concat(s.Needs, sourcesOf(s.Gate())), isOrRestsOnRecord)
	}
}

// planNever marks the sources that `never` reads. It leaves out the sources behind a key,
// since an anonymous visitor leaves a key unfilled, and then has no list to block.
func (b *sceneBuilder) planNever() {
	named := b.NeverGate.Needs
	read := slices.Clone(named)     // directly, or through computed sources
	deciding := slices.Clone(named) // or through a when
	for _, s := range slices.Backward(b.plan.Sources) {
		if slices.Contains(read, s) {
			read = appendNew(read, sourcesOf(s.Input())...)
		}
		if slices.Contains(deciding, s) && s.OnError != plan.Degrade {
			deciding = appendNew(deciding, sourcesOf(s.Input(), s.Gate())...)
			b.Uses[s.Index].FeedsNever = true
		}
		b.Uses[s.Index].Essential = s.OnError == plan.Fail || s.OnError == plan.ByUse && slices.Contains(named, s)
		b.Uses[s.Index].MustExist = slices.Contains(read, s) && canBeRequired(s)
	}
	for _, s := range named {
		b.warnIfForgotten(s)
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
// of the feeders, which are the stages that set an item.NAME that a condition reads.
func (b *sceneBuilder) conditions(chosen func(*plan.Stage) bool) (all []*plan.Expr, feeders []*plan.Stage) {
	isRead := func(slot int) bool {
		return slices.ContainsFunc(all, func(e *plan.Expr) bool { return readsSlot(e, slot) })
	}
	for _, stage := range slices.Backward(b.Stages) {
		if slices.ContainsFunc(stage.Defines, isRead) {
			feeders = append(feeders, stage)
		} else if !chosen(stage) {
			continue
		}
		all = append(all, stage.When...)
		for _, input := range stage.Inputs {
			all = append(all, input.Expr)
		}
	}
	return append(all, b.Only...), feeders
}

func readsSlot(e *plan.Expr, slot int) bool {
	return e != nil && slices.ContainsFunc(e.Variables, func(v variable) bool {
		return v.Address.Space == plan.ItemNamed && v.Address.Index == slot
	})
}
