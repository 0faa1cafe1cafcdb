package eval

import (
	"cmp"
	"slices"

	"github.com/recod/recod/train/boost"
)

// answer is an item that a user chose.
type answer struct {
	grade uint8
	// position is where the item was shown, from 0. It means nothing if the page was not shown.
	position int32
}

// validation sums the NDCG of some pages. The gain of an item that was shown is divided by its position's propensity. Otherwise
// the order in which the pages were shown would beat almost any other.
type validation struct {
	pages       int
	dcg, utmost float64
}

// add scores the order of one page. It ignores a page that has no answers.
func (v *validation) add(page []string, answers map[string]answer, propensities *boost.Propensities) {
	if len(answers) == 0 {
		return
	}
	gainOf := func(a answer) float64 { return boost.Gain(a.grade) / propensities.At(a.position) }
	var grades []uint8
	var gains []float64
	for _, a := range answers {
		grades = append(grades, a.grade)
		gains = append(gains, gainOf(a))
	}
	slices.SortFunc(gains, func(a, b float64) int { return cmp.Compare(b, a) })
	// Dividing by the page's own corrected ideal would undo the correction of a page that has one answer.
	ideal := boost.IdealDCG(grades, validationRanks)
	for rank := range validationRanks {
		if rank < len(page) {
			v.dcg += gainOf(answers[page[rank]]) * boost.Discount(rank) / ideal
		}
		if rank < len(gains) {
			v.utmost += gains[rank] * boost.Discount(rank) / ideal
		}
	}
	v.pages++
}

func (v *validation) ndcg() float64 {
	if v.pages == 0 {
		return 0
	}
	return v.dcg / v.utmost
}
