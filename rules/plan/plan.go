package plan

import (
	"slices"
	"strings"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/sources/store"
)

// Plan is a whole rule set, checked and compiled.
type Plan struct {
	// Digest is a short hash that identifies the rules. It covers the rule files, the files that they name, and the
	// environment variables that they read outside [OperatorSections].
	Digest string
	// Environment has the value of each environment variable that the rules use outside [OperatorSections], and that is set.
	Environment map[VariableUse]string
	Params      []*Param
	// Stores are sorted by name. They include the built-in stores, and stores that no source uses.
	Stores []*store.Declaration
	// Plugins are the declared plugins, by name. A plugin is nil if the rules were loaded without [Catalog.Plugins].
	Plugins map[string]*host.Plugin
	// Files are the files that the options of kinds name, such as a model.
	Files map[FileKey]resource.File
	// Sources are in dependency order: each source comes after the sources that it depends on.
	Sources []*Source
	// Experiments are the members of Sources that have an Experiment.
	Experiments []*Source
	Blooms      []*Bloom
	Indexes     []*VectorIndex
	Models      []*Model
	Scenes      []*Scene
	Events      []*Event
	Inputs      []*EventInput
	Tests       []*Test
	Monitors    []*Monitor
	Alarms      Alarms
	// BuildHomes are the stores that hold the outputs of builds, sorted by name.
	BuildHomes []*store.Declaration
	// Journal is nil if the rules have no journal.
	Journal *Journal
}

// VariableUse is the use of an environment variable in one option of the rules.
type VariableUse struct{ Option, Name string }

// FileKey identifies a file that was loaded in one format.
type FileKey struct{ Format, Path string }

// Source returns the source with the given name, or an error that suggests a similar name.
func (p *Plan) Source(name string) (*Source, error) {
	return find("source", name, p.Sources, func(s *Source) string { return s.Name })
}

// Scene returns the scene with the given name, or an error that suggests a similar name.
func (p *Plan) Scene(name string) (*Scene, error) {
	return find("scene", name, p.Scenes, func(s *Scene) string { return s.Name })
}

// Param returns the param with the given name, or an error that suggests a similar name.
func (p *Plan) Param(name string) (*Param, error) {
	return find("param", name, p.Params, func(p *Param) string { return p.Name })
}

// Bloom returns the Bloom filter with the given name, or an error that suggests a similar name.
func (p *Plan) Bloom(name string) (*Bloom, error) {
	return find("Bloom filter", name, p.Blooms, func(b *Bloom) string { return b.Name })
}

// Experiment returns the source of the experiment with the given name, or an error that suggests a similar name.
func (p *Plan) Experiment(name string) (*Source, error) {
	return find("experiment", name, p.Experiments, func(s *Source) string { return s.Experiment.Name })
}

// KeyParam returns the param that is the only placeholder in a source's key, as uid is in his_{params.uid}, or else nil.
func (p *Plan) KeyParam(s *Source) *Param {
	if !s.Stored() || len(s.Key.Placeholders) != 1 {
		return nil
	}
	name, isParam := strings.CutPrefix(strings.TrimSpace(s.Key.Placeholders[0].Text), "params.")
	if param, err := p.Param(name); isParam && err == nil {
		return param
	}
	return nil
}

// WithTiers returns a copy of the plan whose sources have other tiers. It calls change with a
// shallow copy of each source, so change must replace tiers and not modify them. Each source keeps its Index, so a
// reader that is made from the copy can serve requests for the original plan. The scenes and events still point to the
// original sources.
func (p *Plan) WithTiers(change func(s *Source)) *Plan {
	other := *p
	other.Sources = make([]*Source, len(p.Sources))
	for i, s := range p.Sources {
		other.Sources[i] = new(*s)
		change(other.Sources[i])
	}
	return &other
}

// find returns the element of all that has the given name. noun is what the error calls such an element.
func find[T any](noun, name string, all []*T, nameOf func(*T) string) (*T, error) {
	if i := slices.IndexFunc(all, func(t *T) bool { return nameOf(t) == name }); i >= 0 {
		return all[i], nil
	}
	names := make([]string, len(all))
	for i, t := range all {
		names[i] = nameOf(t)
	}
	return nil, suggest.Errorf(suggest.Hint(name, names), "unknown %s %.100q", noun, name)
}

// WithOptionalParams returns a copy of the plan that requires no param.
func (p *Plan) WithOptionalParams() *Plan {
	optional := *p
	optional.Params = nil
	for _, param := range p.Params {
		copied := *param
		copied.Required = false
		optional.Params = append(optional.Params, &copied)
	}
	return &optional
}
