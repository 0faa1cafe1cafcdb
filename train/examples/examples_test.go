package examples_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/recod/recod/models"
	"github.com/recod/recod/train/examples"
)

var features = []models.Feature{{Name: "x"}}

func sample(ranks []int, numbers ...float32) *models.Sample {
	return &models.Sample{Ranks: ranks, Features: []models.Values{{Name: "x", Numbers: numbers}}}
}

func TestAFullSetKeepsAnEvenSample(t *testing.T) {
	set := examples.NewSet(features, 1000)
	for page := range 10_000 {
		set.Add(examples.Page{ID: strconv.Itoa(page), Time: int64(page)}, []string{"a", "b"}, sample([]int{1, 2}, 0, 0))
	}
	middle := set.Pages[len(set.Pages)/2].Time
	if set.Len() > 1000 || set.Len() < 850 || middle < 4400 || middle > 5600 {
		t.Errorf("the set has %d examples, and its middle page is number %d", set.Len(), middle)
	}
}

func TestExamplesAreInTheOrderOfTheStepAndIDsStayText(t *testing.T) {
	set := examples.NewSet(features, 1000)
	page := examples.Page{Time: 1000}
	page.Labels = []uint8{2, 1, 0}
	page.Positions = []int32{0, 1, 2}
	items := []string{"=cmd", "pinned", "-7"}
	set.Add(page, items, sample([]int{9, 0, 4}, 0.1, 0, -2))
	set.Add(page, items, sample([]int{9, 0, 4}, 0.1)) // as a damaged line of a journal might be
	var text strings.Builder
	const want = "page,time,item,position,label,x\n0,1970-01-01T00:00:01Z,-7,2,0,-2\n0,1970-01-01T00:00:01Z,'=cmd,0,2,0.1\n"
	if err := set.WriteCSV(&text); err != nil || text.String() != want {
		t.Errorf("got %s%v", text.String(), err)
	}
}
