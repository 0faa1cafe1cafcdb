package models

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/value"
)

// Feature is one of a model's features, as the rules declare it.
type Feature struct {
	Name string `json:"name"`
	// IsText marks a category. Any other feature is a number or a flag.
	IsText bool `json:"-"`
	// Definition is a hash of the feature's expression, and of the rules for all that it reads.
	Definition string `json:"definition"`
	// ReadsRank marks a feature that depends on item.rank, and so on which other items are candidates.
	ReadsRank bool `json:"-"`
}

// Signature returns a hash of some features' names and definitions. Their order does not matter.
func Signature(features []Feature) string {
	lines := make([]string, len(features))
	for i, f := range features {
		lines[i] = f.Name + " " + f.Definition
	}
	slices.Sort(lines)
	return fmt.Sprintf("%016x", xxhash.Sum64String(strings.Join(lines, "\n")))
}

// Sample has the features that a model's step saw for some items of one request.
type Sample struct {
	Model string
	// Signature is that of the model's features.
	Signature string
	// Ranks has each item's rank as it came to the step, from 1. It is 0 for an item that did not, such as a pinned item.
	Ranks    []int
	Features []Values
}

// Values has one feature's value for each item of a Sample. A missing number is NaN, and a missing text is empty.
type Values struct {
	Name string
	// Numbers is nil for a text feature, and Texts is nil for any other.
	Numbers []float32
	Texts   []string
}

// Blank makes every value missing.
func (v *Values) Blank() {
	clear(v.Texts)
	for i := range v.Numbers {
		v.Numbers[i] = float32(math.NaN())
	}
}

// NewSample returns a sample with no items yet, and with room for some.
func NewSample(model, signature string, features []Feature, room int) *Sample {
	s := &Sample{Model: model, Signature: signature, Ranks: make([]int, 0, room), Features: make([]Values, len(features))}
	numbers := make([]float32, room*len(features))
	for i, f := range features {
		s.Features[i].Name = f.Name
		if f.IsText {
			s.Features[i].Texts = make([]string, 0, room)
		} else {
			s.Features[i].Numbers = numbers[i*room : i*room : (i+1)*room]
		}
	}
	return s
}

// Add copies an item from a row of the step's inputs. If the rank is 0, every value is missing, and features is not read.
func (s *Sample) Add(rank int, features []value.Column, row int32) {
	s.Ranks = append(s.Ranks, rank)
	for i := range s.Features {
		to := &s.Features[i]
		isMissing := rank == 0 || features[i].IsNil(row)
		switch {
		case to.Texts != nil && isMissing:
			to.Texts = append(to.Texts, "")
		case to.Texts != nil:
			to.Texts = append(to.Texts, strings.Clone(features[i].Texts[row]))
		case isMissing:
			to.Numbers = append(to.Numbers, float32(math.NaN()))
		default:
			to.Numbers = append(to.Numbers, float32(min(max(features[i].Nums[row], -math.MaxFloat32), math.MaxFloat32)))
		}
	}
}
