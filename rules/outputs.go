package rules

import (
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
)

// markBuildOutputs gives a [plan.BuildOutput] to each tier and model that builds make anew. It needs a plan that has no errors.
func markBuildOutputs(p *plan.Plan) {
	remade := slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		return s.Recipe == nil || s.Recipe.HistoryLength > 0 || s.Derived()
	})
	models := slices.DeleteFunc(slices.Clone(p.Models), func(m *plan.Model) bool { return !m.IsBuilt() || m.Scene == nil })
	for _, s := range remade {
		for _, t := range s.Storage {
			p.BuildHomes = append(p.BuildHomes, t.Store)
		}
	}
	for _, m := range models {
		p.BuildHomes = append(p.BuildHomes, m.Store)
	}
	slices.SortFunc(p.BuildHomes, func(a, b *store.Declaration) int { return strings.Compare(a.Name, b.Name) })
	p.BuildHomes = slices.Compact(p.BuildHomes)

	for _, s := range remade {
		isServed := !isWrittenByOthers(p, s)
		isCopied := !isServed || isReadByOthers(p, s)
		for _, t := range s.Storage {
			t.BuildOutput = &plan.BuildOutput{ID: outputID(remade, s, t), Homes: p.BuildHomes, Served: isServed, Copied: isCopied}
			if isServed {
				shareOutput(p, t)
			}
		}
	}
	for _, m := range models {
		m.BuildOutput = &plan.BuildOutput{ID: "model." + m.Name, Homes: p.BuildHomes, Served: true}
	}
}

// outputID returns the id of a tier's outputs. The source's name is part of it only if another built source has the same keys in
// another store. Stored keys have the id, so it must never change.
func outputID(remade []*plan.Source, s *plan.Source, t *plan.Tier) string {
	hasSameKeys := func(other *plan.Source) bool {
		return other != s && slices.ContainsFunc(other.Storage, func(theirs *plan.Tier) bool { return theirs.Hash() == t.Hash() })
	}
	if slices.ContainsFunc(remade, hasSameKeys) {
		return t.OutputID() + "-" + s.Name
	}
	return t.OutputID()
}

// isWrittenByOthers reports whether a built source's values change between builds: events edit them, or they are fields in
// the records of a source that is loaded.
func isWrittenByOthers(p *plan.Plan, s *plan.Source) bool {
	return p.ActionsOn(s) != nil || p.OwnerOfRecords(s) != nil
}

// isReadByOthers reports whether something may read a built source's own keys: another program, for which a tier has a format,
// or a source with another key template.
func isReadByOthers(p *plan.Plan, s *plan.Source) bool {
	readsSomeKeys := func(other *plan.Source) bool {
		return other.Stored() && other.Recipe == nil && other.Schema.Type == s.Schema.Type && other.MayShareKeysWith(s) && !other.SharesKeysWith(s)
	}
	hasFormat := func(t *plan.Tier) bool { return t.Format.Kind != format.Native }
	return slices.ContainsFunc(s.Storage, hasFormat) || slices.ContainsFunc(p.Sources, readsSomeKeys)
}

// shareOutput has every tier with the same keys as a built tier read the same outputs.
func shareOutput(p *plan.Plan, built *plan.Tier) {
	for _, s := range p.Sources {
		for _, t := range s.Storage {
			if t.Location() == built.Location() {
				t.BuildOutput = built.BuildOutput
			}
		}
	}
}
