package plan

import (
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

// MethodKind is one way of making a source from a watch log.
type MethodKind struct {
	Name    string
	Options []spec.Option
	// Configure reads the options. Mistakes go to the nodes.
	Configure func(o spec.Options, b RecipeBuilder) Recipe
}

// RecipeBuilder is the loader's side of configuring a method.
type RecipeBuilder interface {
	// Field returns the position of the field that n names, as in video.genre, and makes its source
	// the recipe's catalogue. It returns -1 if there is none, or for a mistake.
	Field(n *spec.Node, types ...value.Type) int
}

// Per says what fills the key of a source that is built.
type Per uint8

// The choices. A source that is built PerSite has one key, with no placeholder.
const (
	PerSite Per = iota
	PerUser
	PerItem
	PerGroup
)

func (p Per) String() string {
	return [...]string{"the whole site", "each user", "each item", "each group"}[p]
}

// Recipe says how a source is made from a watch log.
type Recipe struct {
	Method string
	Per    Per
	// Vector marks a recipe for a record of one vector. Any other is for a list.
	Vector bool
	// History is the length of a list of the user's own watches, which is what events add to; otherwise 0.
	History int
	// NeedsTime marks a recipe that makes nothing true from a log with no times.
	NeedsTime bool
	// Catalogue is the source of the records that Make is given, if it needs any. They are those of
	// the log's items or, with AllRecords, all that there are.
	Catalogue  *Source
	AllRecords bool

	Make func(t *model.Trainer, catalogue Records) Values
}

// RecipeOf returns the recipe of the keys that a source reads, which may be that of another source, or nil.
func (p *Plan) RecipeOf(s *Source) *Recipe {
	for _, other := range p.Sources {
		if other.Recipe != nil && other.SharesKeysWith(s) {
			return other.Recipe
		}
	}
	return nil
}

// Records are those that were found, by the id of their item.
type Records map[string]*value.Cell

// Values are what a recipe makes.
type Values struct {
	KeyParts []string
	// Cell returns the value for one of them, which lasts until it is called again.
	Cell func(at int) *value.Cell
}
