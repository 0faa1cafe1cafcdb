// Package examples holds what a model learns from: the features and the labels of the items of some pages.
package examples

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/models"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/train/internal/numbering"
	"github.com/recod/recod/value"
)

// Page is the examples of one request. They are in the order in which they came to the model's step.
type Page struct {
	boost.Page
	// ID identifies the page, and decides whether a full Set keeps it.
	ID   string
	Time int64 // Unix milliseconds, or 0 if the log was not replayed

	items []int32 // by their numbers in Set.items
}

// Set is some pages, in the order in which they were added. Once it is full, it keeps an even sample of them.
type Set struct {
	Pages []Page

	declared   []models.Feature
	items      numbering.Table
	categories []numbering.Table // by feature
	size, most int
	// highestHash is the highest hash of its ID that a page may have.
	highestHash uint64
}

// NewSet returns an empty set that holds at most a number of examples.
func NewSet(features []models.Feature, most int) *Set {
	return &Set{declared: features, categories: make([]numbering.Table, len(features)), most: most, highestHash: math.MaxUint64}
}

// Wants reports whether the set would keep a page.
func (s *Set) Wants(id string) bool { return xxhash.Sum64String(id) <= s.highestHash }

// Add adds a page, with those of the sample's items that came to the step. The page's Labels and Positions, if it has them,
// have an element for each item of the sample. Add ignores a sample that lacks one of the set's features.
func (s *Set) Add(given Page, items []string, sample *models.Sample) {
	features := s.matchFeatures(sample, len(items))
	if features == nil || !s.Wants(given.ID) {
		return
	}
	arrived := slices.DeleteFunc(value.Heap.Sequence(len(items)), func(i int32) bool { return sample.Ranks[i] <= 0 })
	slices.SortStableFunc(arrived, func(a, b int32) int { return sample.Ranks[a] - sample.Ranks[b] })
	p := Page{ID: given.ID, Time: given.Time, items: make([]int32, len(arrived))}
	p.Values = make([]float32, 0, len(arrived)*len(features))
	p.Labels = make([]uint8, len(arrived))
	for to, from := range arrived {
		p.items[to] = s.items.Of(items[from])
		if given.Labels != nil {
			p.Labels[to] = given.Labels[from]
		}
		if given.Positions != nil {
			p.Positions = append(p.Positions, given.Positions[from])
		}
		for feature, values := range features {
			p.Values = append(p.Values, s.encode(feature, values, from))
		}
	}
	s.Pages = append(s.Pages, p)
	s.size += len(p.Labels)
	for s.size > s.most {
		s.highestHash -= s.highestHash/10 + 1
		s.keep(func(p Page) bool { return s.Wants(p.ID) })
	}
}

// matchFeatures returns a sample's values in the order of the set's features, or nil if some are absent or of the wrong length.
func (s *Set) matchFeatures(sample *models.Sample, items int) []*models.Values {
	matched := make([]*models.Values, len(s.declared))
	for i, f := range s.declared {
		at := slices.IndexFunc(sample.Features, func(v models.Values) bool { return v.Name == f.Name })
		if at < 0 || len(sample.Ranks) != items {
			return nil
		}
		matched[i] = &sample.Features[at]
		if f.IsText && len(matched[i].Texts) != items || !f.IsText && len(matched[i].Numbers) != items {
			return nil
		}
	}
	return matched
}

func (s *Set) encode(feature int, values *models.Values, item int32) float32 {
	switch {
	case !s.declared[feature].IsText:
		return values.Numbers[item]
	case values.Texts[item] == "":
		return float32(math.NaN())
	}
	return float32(s.categories[feature].Of(values.Texts[item]))
}

// keep drops the pages that fail a test.
func (s *Set) keep(test func(Page) bool) {
	s.Pages = slices.DeleteFunc(s.Pages, func(p Page) bool { return !test(p) })
	s.size = 0
	for _, p := range s.Pages {
		s.size += len(p.Labels)
	}
}

// Labelled returns a copy of the set in which each page has the labels that label gives to its items. label returns nil for a page
// that is to be left out. Nothing may be added to either set afterwards.
func (s *Set) Labelled(label func(page Page, items []string) []uint8) *Set {
	labelled := *s
	labelled.Pages = slices.Clone(s.Pages)
	for i, p := range labelled.Pages {
		labelled.Pages[i].Labels = label(p, s.Items(p))
	}
	labelled.keep(func(p Page) bool { return p.Labels != nil })
	return &labelled
}

// Len returns the number of examples.
func (s *Set) Len() int { return s.size }

// HasValues reports whether some example has a value for a feature.
func (s *Set) HasValues(feature int) bool {
	for _, p := range s.Pages {
		for at := feature; at < len(p.Values); at += len(s.declared) {
			if !math.IsNaN(float64(p.Values[at])) {
				return true
			}
		}
	}
	return false
}

// Positions returns the length of the longest page that was shown, or 0 if none was.
func (s *Set) Positions() (count int32) {
	for _, p := range s.Pages {
		for _, position := range p.Positions {
			count = max(count, position+1)
		}
	}
	return count
}

// Items returns the ids of a page's items.
func (s *Set) Items(p Page) []string {
	ids := make([]string, len(p.items))
	for i, number := range p.items {
		ids[i] = s.items.Texts[number]
	}
	return ids
}

// Features returns the features as a trainer takes them.
func (s *Set) Features() []trees.Feature {
	features := make([]trees.Feature, len(s.declared))
	for i, f := range s.declared {
		features[i] = trees.Feature{Name: f.Name, Categorical: f.IsText, Categories: s.categories[i].Texts}
	}
	return features
}

// Columns returns a page's features as a model takes them.
func (s *Set) Columns(p Page) []value.Column {
	columns := make([]value.Column, len(s.declared))
	for feature, f := range s.declared {
		columns[feature] = value.Heap.NewColumn(value.NumberType, len(p.items))
		if f.IsText {
			columns[feature] = value.Heap.NewColumn(value.TextType, len(p.items))
		}
		for item := range p.items {
			columns[feature].Set(value.Heap, int32(item), s.valueAt(p, item, feature))
		}
	}
	return columns
}

func (s *Set) valueAt(p Page, item, feature int) value.Value {
	x := float64(p.Values[item*len(s.declared)+feature])
	switch {
	case math.IsNaN(x):
		return value.Value{Num: x, Nil: true}
	case s.declared[feature].IsText:
		return value.Value{Text: s.categories[feature].Texts[int(x)]}
	}
	return value.Value{Num: x}
}
