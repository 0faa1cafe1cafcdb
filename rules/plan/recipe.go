package plan

import (
	"slices"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

// MethodKind is one way of building a source from a watch log, such as `hot` or `als`. A source chooses its method
// under `build`.
type MethodKind struct {
	Name    string
	Options []spec.Option
	// Configure reads the method's options, and returns a recipe. It reports errors on the nodes. The loader then sets
	// the recipe's Method, Written, Events and Catalogue.
	Configure func(o spec.Options, b RecipeBuilder) Recipe
}

// RecipeBuilder is what the loader gives a [MethodKind] to configure one recipe with.
type RecipeBuilder interface {
	// Field returns the position in its record of the field that n names, such as video.genre. The field must have one of
	// the given types, and its source becomes the recipe's Catalogue. Field returns -1 if n is nil or has an error.
	Field(n *spec.Node, types ...value.Type) int
	// Catalogue returns the source of the fields that Field has returned, or nil.
	Catalogue() *Source
}

// Per says what a recipe makes one value for, and so what the key part of the source's key is.
type Per uint8

const (
	// PerSite makes a single value. The source's key has no placeholder.
	PerSite Per = iota
	// PerUser makes a value for each user. The key part is the user's id.
	PerUser
	// PerItem makes a value for each item. The key part is the item's id.
	PerItem
	// PerGroup makes a value for each group of items, such as a genre. The key part is the value that the group shares.
	PerGroup
)

// String returns a phrase for messages, such as "each user".
func (p Per) String() string {
	return [...]string{"the whole site", "each user", "each item", "each group"}[p]
}

// Recipe says how a source is built from a watch log. It is a [MethodKind] with its options applied.
type Recipe struct {
	// Method is the name of the recipe's MethodKind.
	Method string
	// Written has the method and the options that the rules give it, as text.
	Written string
	Per     Per
	// Events are the names of the events that the recipe learns from, or nil if the rules leave that to the default.
	Events []string
	// VectorLength is set for a recipe that makes records with a single vector field. Every other recipe makes lists.
	VectorLength int
	// HistoryLength is the most entries in a list, if the recipe makes lists of each user's own watches. Events can add to
	// such lists. HistoryLength is 0 for every other recipe.
	HistoryLength int
	// NeedsTime marks a recipe whose result is meaningless if the log has no times.
	NeedsTime bool
	// Catalogue is the source of the item records that Make is given, or nil if Make needs no records.
	Catalogue *Source
	// AllRecords asks for every record in Catalogue. Otherwise Make needs only the records of the items in the log.
	AllRecords bool

	// Make computes the source's values from the log that t holds. t can be nil unless the recipe needs a log.
	Make func(t *model.Trainer, catalogue Records) Values
	// Derive is set for a recipe that can make an item's value from its record alone, so that each write of a record updates the value.
	Derive Deriver
}

// Deriver makes values from single records. It goes by what is stored as learnt, and not by the rules, so that new values can be
// compared with stored ones even after the rules have changed. It is safe for concurrent use.
type Deriver interface {
	// Initial returns what to store as learnt if values are derived before the first build.
	Initial() []byte
	// Using returns the function that makes a record's value, which is nil for an item that has none.
	// The error is a [NeedsBuildError] if the rules no longer have what learnt refers to.
	Using(learnt []byte) (func(record *value.Cell) *value.Cell, error)
	// Difference says how the rules differ from those that learnt was made by. It is empty if they do not.
	Difference(learnt []byte) (string, error)
}

// NeedsBuildError is the reason why no value can be derived until its source is built again.
type NeedsBuildError struct{ Reason string }

func (e NeedsBuildError) Error() string { return e.Reason }

// NeedsLog reports whether the recipe learns from a log. One that does not makes its values from the catalogue alone.
func (r *Recipe) NeedsLog() bool { return r.Derive == nil }

// RecipeOf returns the recipe that builds the keys which s reads, or nil if no recipe does. The recipe may belong to
// another source that has the same keys.
func (p *Plan) RecipeOf(s *Source) *Recipe {
	for _, other := range p.Sources {
		if other.Recipe != nil && other.SharesKeysWith(s) {
			return other.Recipe
		}
	}
	return nil
}

// OwnerOfRecords returns the loaded source in whose records a built source keeps its field, or nil.
func (p *Plan) OwnerOfRecords(built *Source) *Source {
	isAnothersField := func(f value.Field) bool { return built.Schema.FieldIndex(f.Name) < 0 }
	for _, s := range p.Sources {
		if s.Recipe == nil && built.Schema.Type == value.RecordType && s.SharesKeysWith(built) && slices.ContainsFunc(s.Schema.Fields, isAnothersField) {
			return s
		}
	}
	return nil
}

// Records are the records of a recipe's Catalogue, by item id. An item that has no record is not in the map.
type Records map[string]*value.Cell

// Values are the values that a recipe makes, one for each key part.
type Values struct {
	KeyParts []string
	// Cell returns the value for KeyParts[at]. The result is valid only until the next call.
	Cell func(at int) *value.Cell
	// Learnt is what the recipe's Derive needs.
	Learnt []byte
}
