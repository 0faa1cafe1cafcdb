package methods

import (
	"strconv"
	"testing"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

func TestAVocabularyIsParsedOnlyWhenItChanges(t *testing.T) {
	schema := value.NewSchema(value.RecordType, []value.Field{{Name: "title", Type: value.TextType}})
	c := &contentMethod{catalogue: &plan.Source{Schema: schema}}
	for _, length := range []int{8, 16} {
		vocabulary := model.NewVocabulary(length, []model.ContentField{{Name: "title", Weight: 1}})
		vocabulary.Items = 2
		for term := range 1000 {
			vocabulary.Counts[strconv.Itoa(term)] = 2
		}
		learnt := encodeVocabulary(vocabulary)
		allocations := testing.AllocsPerRun(5, func() {
			if got, err := c.parse(learnt); err != nil || got.Length != length {
				t.Fatalf("the length is read as %d, want %d: %v", got.Length, length, err)
			}
		})
		if allocations > 10 {
			t.Errorf("reading the same vocabulary again takes %v allocations", allocations)
		}
	}
}
