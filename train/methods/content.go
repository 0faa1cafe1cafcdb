package methods

import (
	"encoding/json"
	"maps"
	"slices"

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
		c := contentMethod{fields: readContentFields(o["from"], b), length: max(o["length"].Int(8, limit.VectorLength), 1)}
		return plan.Recipe{Per: plan.PerItem, VectorLength: c.length, AllRecords: true, Make: c.make, Derive: c.derive}
	},
}

// contentField is the position of a field in the catalogue's records, and its weight.
type contentField struct {
	position int
	weight   float64
}

func readContentFields(n *spec.Node, b plan.RecipeBuilder) (fields []contentField) {
	if n.IsMap() {
		for _, pair := range n.Pairs() {
			fields = append(fields, contentField{b.Field(pair.Key, value.TextType, value.ListType), pair.Value.NumberIn(0.001, 1000)})
		}
	} else {
		for _, name := range n.List() {
			fields = append(fields, contentField{b.Field(name, value.TextType, value.ListType), 1})
		}
	}
	if fields == nil {
		n.ReportError("the vectors need a field to be made from", "name one, as in from: [video.title]")
	}
	return fields
}

type contentMethod struct {
	fields []contentField
	length int
}

func (c contentMethod) contentOf(record *value.Cell) (item []model.Content) {
	for _, field := range c.fields {
		v := record.Field(field.position)
		terms := model.Words(v.Text)
		if tags, isList := v.Ref.(*value.List); isList {
			for _, tag := range tags.Entries {
				terms = append(terms, model.Term(tag.ID))
			}
		}
		slices.Sort(terms)
		item = append(item, model.Content{Terms: slices.Compact(terms), Weight: field.weight})
	}
	return item
}

func (c contentMethod) vectorOf(v model.Vocabulary, record *value.Cell) *value.Cell {
	vector := v.Vector(c.contentOf(record))
	if vector == nil {
		return nil
	}
	return value.Heap.NewCell(value.Value{Ref: vector})
}

func (c contentMethod) make(_ *model.Trainer, catalogue plan.Records) plan.Values {
	vocabulary := model.CountTerms(c.length, func(yield func([]model.Content) bool) {
		for _, record := range catalogue {
			if !yield(c.contentOf(record)) {
				return
			}
		}
	})
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(catalogue)), func(id string) bool { return c.vectorOf(vocabulary, catalogue[id]) == nil })
	learnt, _ := json.Marshal(vocabulary) // It has only numbers and texts.
	return plan.Values{KeyParts: ids, Learnt: learnt, Cell: func(at int) *value.Cell { return c.vectorOf(vocabulary, catalogue[ids[at]]) }}
}

// derive keeps to the length of the last build, even if the rules have changed it, so that new vectors can be compared with stored ones.
func (c contentMethod) derive(learnt []byte) (_ func(*value.Cell) *value.Cell, err error) {
	vocabulary := model.Vocabulary{Length: c.length}
	if learnt != nil {
		vocabulary, err = model.ParseVocabulary(learnt)
	}
	return func(record *value.Cell) *value.Cell { return c.vectorOf(vocabulary, record) }, err
}
