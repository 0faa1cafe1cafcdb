package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/models"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/train/boost"
)

// Model is a declared model. It comes from a file, or else is built and kept in a store.
type Model struct {
	Name string
	// Features are in the order of the rules. The inputs of a stage that runs the model are in the same order.
	Features []models.Feature
	// Signature is the [models.Signature] of the Features.
	Signature string
	// FromFile is nil for a model that is built.
	FromFile *models.Model
	// Store is nil for a model that comes from a file.
	Store *store.Declaration
	// BuildOutput is nil unless the model is built, and a scene runs it.
	BuildOutput *BuildOutput

	// Scene is the scene that gives the model's examples. It is nil if no scene runs the model.
	Scene *Scene
	// Labels has the grade of each event that marks an item as good. It is nil if the rules leave that to the default.
	Labels map[string]uint8
	// Examples is the most examples to learn from.
	Examples int
	// Method names the objective in Settings.
	Method   string
	Settings boost.Settings
}

// IsBuilt reports whether `recod build` trains the model.
func (m *Model) IsBuilt() bool { return m.Store != nil }

// Output says what the score of a built model means. Labels decide what a chance is the chance of.
func (m *Model) Output() string {
	if _, isChance := m.Settings.Objective.(boost.Logistic); isChance && m.Labels != nil {
		return m.Method + " of " + strings.Join(slices.Sorted(maps.Keys(m.Labels)), ", ")
	}
	return m.Method
}

// KeyPrefix returns the start of the keys in which a build stores the model. Build 0 stands for the builds that had no numbers.
func (m *Model) KeyPrefix(build int) string {
	if build == 0 {
		return m.Store.OwnKey("model."+m.Name, "")
	}
	return m.Store.BuildOutput(m.BuildOutput.ID, build)
}

// Model returns the model with the given name, or an error that suggests a similar name.
func (p *Plan) Model(name string) (*Model, error) {
	return find("model", name, p.Models, func(m *Model) string { return m.Name })
}

// StageOf returns the position of the first stage that runs a model, or -1.
func (s *Scene) StageOf(m *Model) int {
	return slices.IndexFunc(s.Stages, func(stage *Stage) bool { return stage.Model == m })
}

// BuiltModels returns the built models that some stages run, each once.
func BuiltModels(stages []*Stage) (built []*Model) {
	for _, stage := range stages {
		if m := stage.Model; m != nil && m.IsBuilt() && !slices.Contains(built, m) {
			built = append(built, m)
		}
	}
	return built
}
