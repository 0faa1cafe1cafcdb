// Package methods defines the methods by which `recod build` makes a source: each method's options, and the keys and
// values that it writes. The algorithms are in package model.
package methods

import (
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

// Kinds lists every build method.
var Kinds = []plan.MethodKind{
	history, hot, hotGroups, cosine, ease, next, previous, personalCosine, personalEASE, personalALS, alsVectors, contentVectors, nextEpisode,
}

var fieldForm = spec.Form{Scalar: "field of a record"}

var keepOption = spec.Option{Name: "keep", Is: spec.Whole, Doc: "the most entries in each list", Default: "100"}

func readKeep(o spec.Options) int { return o["keep"].Int(1, limit.ListEntries) }

var recencyOptions = []spec.Option{
	{Name: "recent", Is: spec.Whole, Doc: "how many of a user's latest watches to use", Default: "100"},
	{Name: "decay", Is: spec.Number, Doc: "the weight of each watch relative to the next newer watch, from 0.01 to 1", Default: "0.95"},
}

func readRecency(o spec.Options) model.Recency {
	return model.Recency{Count: o["recent"].Int(1, limit.ListEntries), Decay: o["decay"].NumberIn(0.01, 1)}
}

// listsOf returns a list for each key part. fill appends the entries for the key part at a position. All the lists
// share one buffer, so each is valid only until the next is asked for.
func listsOf(keyParts []string, fill func(to []value.Entry, at int) []value.Entry) plan.Values {
	var buffer []value.Entry
	return plan.Values{KeyParts: keyParts, Cell: func(at int) *value.Cell {
		buffer = fill(buffer[:0], at)
		return value.Heap.NewCell(value.Value{Ref: value.Heap.ListOf(buffer)})
	}}
}

// scoredLists returns lists[i] as the value for keyParts[i], with ids in place of item numbers.
func scoredLists(t *model.Trainer, keyParts []string, lists [][]model.Scored) plan.Values {
	return listsOf(keyParts, func(to []value.Entry, at int) []value.Entry {
		for _, s := range lists[at] {
			to = append(to, value.Entry{ID: t.Items[s.Item], Score: float64(s.Score)})
		}
		return to
	})
}

// perItem returns the recipe of a method that ranks items for each item.
func perItem(rank func(*model.Trainer) [][]model.Scored) plan.Recipe {
	return plan.Recipe{Per: plan.PerItem, Make: func(t *model.Trainer, _ plan.Records) plan.Values {
		return scoredLists(t, t.Items, rank(t))
	}}
}

// perUser returns the recipe of a method that ranks items for each user.
func perUser(rank func(*model.Trainer) [][]model.Scored) plan.Recipe {
	return plan.Recipe{Per: plan.PerUser, Make: func(t *model.Trainer, _ plan.Records) plan.Values {
		return scoredLists(t, t.Users, rank(t))
	}}
}
