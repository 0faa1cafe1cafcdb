package rules

import (
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// planUses works out how the scene's `never`, `only`, filters and essential steps depend on each source. It sets
// Scene.SourceUses, and each stage's FeedsCondition.
func (b *sceneBuilder) planUses() {
	b.SourceUses = make([]plan.SourceUse, len(b.plan.Sources))
	b.planNever()
	b.planEssentialSteps()

	// A lost block list must not be taken for an empty list, even if the rules read it only through other sources.
	guards, _ := b.stageExpressions(func(stage *plan.Stage) bool { return stage.MustRun })
	var wheres []*plan.Expr
	for _, s := range b.plan.SourcesOf(b.Scene) {
		wheres = append(wheres, s.Where())
	}
	for _, s := range b.plan.WithDependencies(sourcesOf(slices.Concat(b.Never, b.Only, guards, wheres)...)) {
		if canBeRequired(s) && s.Schema.Type == value.ListType {
			b.SourceUses[s.Index].MustExist = true
		}
	}

	conditions, feeders := b.stageExpressions(tracksUnknowns)
	for _, stage := range feeders {
		stage.FeedsCondition = true
	}
	// Only a record can lack a value. So a source that has not failed can be unknown only if it depends on a record.
	isOrDependsOnRecord := func(s *plan.Source) bool {
		return b.SourceUses[s.Index].MayBeUnknown || s.Schema != nil && s.Schema.Type == value.RecordType
	}
	for _, s := range b.plan.WithDependencies(sourcesOf(slices.Concat(b.Only, conditions, wheres)...)) {
		b.SourceUses[s.Index].MayBeUnknown = slices.ContainsFunc(slices.Concat(s.Needs, sourcesOf(s.RequestWhen())), isOrDependsOnRecord)
	}
}

// planNever sets the SourceUses of the sources that `never` reads. It does not follow the sources in a key's placeholders. Those
// have no value for an anonymous visitor, who rightly has no list to block.
func (b *sceneBuilder) planNever() {
	named := b.NeverGate.Needs
	// read grows to include the inputs of computed sources. deciding also includes the sources in each `when`.
	read := slices.Clone(named)
	deciding := slices.Clone(named)
	for _, s := range slices.Backward(b.plan.Sources) {
		if slices.Contains(read, s) {
			read = appendNew(read, sourcesOf(s.Input())...)
		}
		if slices.Contains(deciding, s) && s.OnError != plan.Degrade {
			deciding = appendNew(deciding, sourcesOf(s.Input(), s.RequestWhen())...)
			b.SourceUses[s.Index].FeedsNever = true
		}
		b.SourceUses[s.Index].Essential = s.OnError == plan.Fail || s.OnError == plan.DefaultOnError && slices.Contains(named, s)
		b.SourceUses[s.Index].MustExist = slices.Contains(read, s) && canBeRequired(s)
	}
	for _, s := range named {
		b.warnIfEvictable(s)
	}
}

// planEssentialSteps makes the sources that an essential step reads essential too. Such a step may be what keeps forbidden
// items off the page, and it would let them through if it saw zero values in place of a failed read.
func (b *sceneBuilder) planEssentialSteps() {
	read, _ := b.stageExpressions(func(stage *plan.Stage) bool { return stage.Essential })
	for _, s := range sourcesOf(read...) {
		if s.OnError == plan.DefaultOnError {
			b.SourceUses[s.Index].Essential = true
		}
	}
}

// canBeRequired reports whether a source can be marked MustExist: it reads one fixed key, and is not `optional`.
func canBeRequired(s *plan.Source) bool {
	return s.Stored() && s.Schema != nil && len(s.Key.Placeholders) == 0 && !s.PerItem && !s.Optional
}

// tracksUnknowns reports whether one of a stage's inputs must know which values are unknown, as a filter's condition and a
// model's features must.
func tracksUnknowns(stage *plan.Stage) bool {
	return slices.ContainsFunc(stage.Inputs, func(input plan.Input) bool { return input.Undecided != plan.UseDefaults })
}

// stageExpressions returns the expressions of the stages that chosen accepts. It also returns the feeders, which are the
// stages that set an item.NAME that those stages read. The feeders' expressions are included in all.
func (b *sceneBuilder) stageExpressions(chosen func(*plan.Stage) bool) (all []*plan.Expr, feeders []*plan.Stage) {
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
	return all, feeders
}

// readsSlot reports whether e reads the item.NAME that has the given slot. e may be nil.
func readsSlot(e *plan.Expr, slot int) bool {
	return e != nil && slices.ContainsFunc(e.Variables, func(v variable) bool {
		return v.Address.Space == plan.ItemNamed && v.Address.Index == slot
	})
}
