package plan

import "github.com/recod/recod/rules/expression"

// Expr is a compiled expression, with the sources that it names.
type Expr struct {
	*expression.Program
	// Place is the expression's file, line and column.
	Place string
	// Sources are the sources that the expression names directly, each listed once.
	Sources []*Source
}

// These are the values of [expression.Address.Space], which says what sort of thing a variable in an expression refers to.
// Each comment shows how the rules write such a variable, and what the address's Index means if it has a meaning.
const (
	ParamSpace  uint8 = iota // params.NAME; Index is in Plan.Params
	SourceSpace              // SOURCE; Index is in Plan.Sources
	FieldSpace               // SOURCE.FIELD; Index is in Plan.Sources, and Field is in the source's schema
	FoundSpace               // found(SOURCE); Index is in Plan.Sources
	FailedSpace              // failed(SOURCE); Index is in Plan.Sources
	EachID                   // each.id
	EachScore                // each.score
	EachRank                 // each.rank
	ItemID                   // item.id
	ItemScore                // item.score
	ItemRank                 // item.rank
	ItemSource               // item.source
	ItemSources              // item.sources
	ItemBecause              // item.because
	ItemScores               // item.scores.ENTRY; Index is in Scene.EntryNames
	ItemNamed                // item.NAME, which a step sets; Index is the slot, a position in Scene.SlotDefaults
)
