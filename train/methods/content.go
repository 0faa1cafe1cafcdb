package methods

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

var contentVectors = plan.MethodKind{
	Name: "content_vectors",
	Options: []spec.Option{
		{
			Name: "from", Is: spec.Either(spec.ListOf(fieldForm), spec.MapOf(spec.Number)), Required: true,
			Doc: "the catalogue's text and list fields, such as [video.title, video.tags]; or with weights, {video.title: 1, video.tags: 2}",
		},
		{Name: "length", Is: spec.Whole, Doc: "the length of each vector; longer vectors have less noise", Default: "128"},
	},
	Configure: func(o spec.Options, b plan.RecipeBuilder) plan.Recipe {
		c := &contentMethod{length: max(o["length"].Int(8, limit.VectorLength), 1)}
		c.fields = readContentFields(o["from"], b)
		c.catalogue = b.Catalogue()
		return plan.Recipe{Per: plan.PerItem, VectorLength: c.length, AllRecords: true, Make: c.make, Derive: c}
	},
}

// readContentFields returns the fields sorted by name, since their order in the rules means nothing.
func readContentFields(n *spec.Node, b plan.RecipeBuilder) (fields []model.ContentField) {
	add := func(name *spec.Node, weight float64) {
		field := model.ContentField{Weight: weight}
		if at := b.Field(name, value.TextType, value.ListType); at >= 0 {
			field.Name = b.Catalogue().Schema.Fields[at].Name
		}
		fields = append(fields, field)
	}
	if n.IsMap() {
		for _, pair := range n.Pairs() {
			add(pair.Key, pair.Value.NumberIn(model.LeastFieldWeight, model.HighestFieldWeight))
		}
	} else {
		for _, name := range n.List() {
			add(name, 1)
		}
	}
	if fields == nil {
		n.ReportError("the vectors need a field to be made from", "name one, as in from: [video.title]")
	}
	slices.SortStableFunc(fields, func(a, b model.ContentField) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// contentMethod has the options that the rules give content_vectors. It implements [plan.Deriver].
type contentMethod struct {
	catalogue *plan.Source
	fields    []model.ContentField
	length    int
	// parsed is the vocabulary that was last read. Every write of a record needs it, and it changes only with a build.
	parsed atomic.Pointer[parsedVocabulary]
}

type parsedVocabulary struct {
	learnt     []byte
	vocabulary model.Vocabulary
}

// contentOf returns the terms of some fields, which the catalogue must have.
func (c *contentMethod) contentOf(fields []model.ContentField, record *value.Cell) (item []model.Content) {
	for _, field := range fields {
		v := record.Field(c.catalogue.Schema.FieldIndex(field.Name))
		terms := model.Words(v.Text)
		if tags, isList := v.Ref.(*value.List); isList {
			for _, tag := range tags.Entries() {
				terms = append(terms, model.Term(tag.ID))
			}
		}
		slices.Sort(terms)
		item = append(item, model.Content{Terms: slices.Compact(terms), Weight: field.Weight})
	}
	return item
}

func (c *contentMethod) vectorOf(v model.Vocabulary, record *value.Cell) *value.Cell {
	vector := v.Vector(c.contentOf(v.Fields, record))
	if vector == nil {
		return nil
	}
	return value.Heap.NewCell(value.Value{Ref: vector})
}

func (c *contentMethod) make(_ *model.Trainer, catalogue plan.Records) plan.Values {
	vocabulary := model.CountTerms(c.length, c.fields, func(yield func([]model.Content) bool) {
		for _, record := range catalogue {
			if !yield(c.contentOf(c.fields, record)) {
				return
			}
		}
	})
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(catalogue)), func(id string) bool { return c.vectorOf(vocabulary, catalogue[id]) == nil })
	cell := func(at int) *value.Cell { return c.vectorOf(vocabulary, catalogue[ids[at]]) }
	return plan.Values{KeyParts: ids, Learnt: encodeVocabulary(vocabulary), Cell: cell}
}

func encodeVocabulary(v model.Vocabulary) []byte {
	encoded, _ := json.Marshal(v) // It has only finite numbers and texts.
	return encoded
}

// Initial implements [plan.Deriver].
func (c *contentMethod) Initial() []byte {
	return encodeVocabulary(model.NewVocabulary(c.length, c.fields))
}

// Using implements [plan.Deriver].
func (c *contentMethod) Using(learnt []byte) (func(*value.Cell) *value.Cell, error) {
	vocabulary, err := c.parse(learnt)
	if err != nil {
		return nil, err
	}
	return func(record *value.Cell) *value.Cell { return c.vectorOf(vocabulary, record) }, nil
}

// parse reads a stored vocabulary, and checks that the catalogue still has its fields.
func (c *contentMethod) parse(learnt []byte) (model.Vocabulary, error) {
	if last := c.parsed.Load(); last != nil && bytes.Equal(last.learnt, learnt) {
		return last.vocabulary, nil
	}
	vocabulary, err := model.ParseVocabulary(learnt)
	if err != nil {
		return vocabulary, err
	}
	schema := c.catalogue.Schema
	for _, field := range vocabulary.Fields {
		at := schema.FieldIndex(field.Name)
		if at < 0 || schema.Fields[at].Type != value.TextType && schema.Fields[at].Type != value.ListType {
			reason := fmt.Sprintf("the stored vectors were made from %s.%s, which is no longer a text or list field", c.catalogue.Name, field.Name)
			return vocabulary, plan.NeedsBuildError{Reason: reason}
		}
	}
	c.parsed.Store(&parsedVocabulary{learnt: bytes.Clone(learnt), vocabulary: vocabulary})
	return vocabulary, nil
}

// Difference implements [plan.Deriver].
func (c *contentMethod) Difference(learnt []byte) (string, error) {
	stored, err := c.parse(learnt)
	if err != nil || stored.Length == c.length && slices.Equal(stored.Fields, c.fields) {
		return "", err
	}
	return fmt.Sprintf("the stored vectors were made with %s, and the rules have %s",
		c.describe(stored.Fields, stored.Length), c.describe(c.fields, c.length)), nil
}

// describe returns the options as the rules would have them.
func (c *contentMethod) describe(fields []model.ContentField, length int) string {
	weights := make([]string, len(fields))
	for i, field := range fields {
		weights[i] = fmt.Sprintf("%s.%s: %v", c.catalogue.Name, field.Name, field.Weight)
	}
	return fmt.Sprintf("{from: {%s}, length: %d}", strings.Join(weights, ", "), length)
}
