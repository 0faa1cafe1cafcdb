package eval

import (
	"cmp"
	"slices"

	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/value"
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
	pages         int
	dcg, idealDCG float64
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
			v.idealDCG += gains[rank] * boost.Discount(rank) / ideal
		}
	}
	v.pages++
}

func (v *validation) ndcg() float64 {
	if v.pages == 0 {
		return 0
	}
	return v.dcg / v.idealDCG
}

// comparison has the scores of the same pages, with a model and without it.
type comparison struct{ with, without validation }

func (c *comparison) isWorse() bool { return c.with.ndcg() < c.without.ndcg() }

// validateStep compares the trial model's order of some pages with the order in which their items came to its step.
func (t *training) validateStep(set *examples.Set, pages []examples.Page) {
	for _, p := range pages {
		items := set.Items(p)
		answers := map[string]answer{}
		for i, label := range p.Labels {
			if label > 0 && p.Positions != nil {
				answers[items[i]] = answer{label, p.Positions[i]}
			} else if label > 0 {
				answers[items[i]] = answer{grade: label}
			}
		}
		rows := value.Heap.Sequence(len(items))
		scores := make([]float64, len(items))
		t.trial.Score(scores, t.trial.Columns(value.Heap, set.Columns(p), rows), rows)
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
		reordered := make([]string, len(rows))
		for i, row := range rows {
			reordered[i] = items[row]
		}
		t.ofStep.with.add(reordered, answers, t.propensities)
		t.ofStep.without.add(items, answers, t.propensities)
	}
}
