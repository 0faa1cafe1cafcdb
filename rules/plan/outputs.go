package plan

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// BuildOutput marks a storage tier or a model that each build makes anew, under keys that have the build's number. Histories,
// counters and content vectors have none, since live writes keep them up to date.
type BuildOutput struct {
	// ID identifies the outputs in the manifest of builds, and is in their keys.
	ID string
	// Homes are the plan's BuildHomes.
	Homes []*store.Declaration
	// Served is set if requests read the output that is in force, and the tier's own keys only where that has no value.
	Served bool
	// Copied is set if the output that is in force is also copied to the tier's own keys.
	Copied bool
}

// BuildOutput returns the BuildOutput of the source's first storage tier, or nil. The other tiers differ only in their ID.
func (s *Source) BuildOutput() *BuildOutput {
	if len(s.Storage) == 0 {
		return nil
	}
	return s.Storage[0].BuildOutput
}

// AssumingBuilt returns s, unless other rules could have built it although these do not. It then returns a copy whose tiers have the
// BuildOutput that those rules would give them, and which is neither served nor copied.
func (s *Source) AssumingBuilt() *Source {
	if !s.Stored() || s.BuildOutput() != nil || s.QueryTier() != nil || s.Schema.Type != value.ListType && s.Schema.Type != value.RecordType {
		return s
	}
	other := *s
	other.Storage = nil
	for _, t := range s.Storage {
		t = new(*t)
		t.BuildOutput = &BuildOutput{ID: t.OutputID(), Homes: []*store.Declaration{t.Store}}
		other.Storage = append(other.Storage, t)
	}
	return &other
}

// OutputID returns the usual id of the tier's outputs. It leaves out the store, which may be renamed or migrated.
func (t *Tier) OutputID() string { return fmt.Sprintf("%016x", t.Hash()) }

// inBuild returns the tier that holds one build's output for t. Only recod reads it, so it is in the native format.
func (t *Tier) inBuild(number int) *Tier {
	key := &expression.Template{Text: t.Key.Text, Literals: slices.Clone(t.Key.Literals), Placeholders: t.Key.Placeholders}
	key.Literals[0] = t.Store.BuildOutput(t.BuildOutput.ID, number) + key.Literals[0]
	return &Tier{Store: t.Store, Key: key, Column: t.Store.DefaultColumn(), Build: number}
}

// OutputPrefix returns what the keys of every build's output for t start with.
func (t *Tier) OutputPrefix() string { return t.Store.BuildOutputs() + t.BuildOutput.ID + ":" }

// ReadingBuilds returns a copy of the source whose storage is the outputs of some builds, and then its own tiers. numbers chooses the builds
// for a tier that has a BuildOutput. The copy's tiers have none, so nothing is added to it again.
func (s *Source) ReadingBuilds(numbers func(*BuildOutput) []int) *Source {
	var outputs, own []*Tier
	for _, t := range s.Storage {
		if t.BuildOutput != nil {
			for _, number := range numbers(t.BuildOutput) {
				outputs = append(outputs, t.inBuild(number))
			}
			t = new(*t)
			t.BuildOutput = nil
		}
		own = append(own, t)
	}
	other := *s
	other.Storage = slices.Concat(outputs, own)
	return &other
}

// OwnKeys returns a copy of the source that reads and writes no build's output.
func (s *Source) OwnKeys() *Source {
	return s.ReadingBuilds(func(*BuildOutput) []int { return nil })
}

// InBuild returns a copy of the source whose only tiers are those of one build's output. Its Bloom filter stays.
func (s *Source) InBuild(number int) *Source {
	other := s.ReadingBuilds(func(*BuildOutput) []int { return []int{number} })
	other.Storage = slices.DeleteFunc(other.Storage, func(t *Tier) bool { return t.Build == 0 })
	other.LocalCache = nil
	other.SharedCaches = nil
	return other
}
