package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/value"
)

// plentyOfServedPages is how many served pages with a label are preferred to any number of pages that would have to be replayed.
const plentyOfServedPages = 1000

// servedPages returns the pages whose features the journal has, with their labels. It returns nil if they are too few, as
// they are just after the features have changed.
func (c *course) servedPages() *examples.Set {
	served := c.Served[c.model]
	if served == nil || len(served.Pages) == 0 {
		return nil
	}
	logged := map[string]*loggedPage{}
	for _, page := range findPages(c.Log, eventlog.Page, c.grades) {
		if page.isOf(c.model.Scene) {
			logged[page.id] = page
		}
	}
	pages := served.Labelled(func(p examples.Page, items []string) []uint8 {
		if logged[p.ID] == nil { // The page is after the part of the log that may be learnt from.
			return nil
		}
		return c.usefulLabels(items, logged[p.ID].chosen)
	})
	// The set may hold only a sample of the served pages, so its share of the log is judged by the pages that it could have held.
	sampled := 0
	for id, page := range logged {
		if served.Wants(id) {
			sampled += min(len(page.chosen), 1)
		}
	}
	if count := countLabelled(pages.Pages); count < 2*fewestPages || count < plentyOfServedPages && 2*count < sampled {
		return nil
	}
	return pages
}

// usefulLabels returns the label of each item, or nil if the model could learn nothing from such a page.
func (c *course) usefulLabels(items []string, answers map[string]answer) []uint8 {
	labels := make([]uint8, len(items))
	for i, id := range items {
		labels[i] = answers[id].grade
	}
	if !c.model.Settings.Objective.LearnsFrom(labels) {
		return nil
	}
	return labels
}

// learnFromServed validates the trial model by comparing its order of each page with the order in which the step got the items.
func (c *course) learnFromServed(ctx context.Context, served *examples.Set) error {
	c.Examples = served
	c.Report.From = "served pages"
	cut := len(served.Pages) - int(validationShare*float64(len(served.Pages)))
	if err := c.trainTrial(ctx, served.Pages[:cut]); err != nil || c.trial == nil {
		return err
	}
	for _, p := range served.Pages[cut:] {
		items := served.Items(p)
		answers := map[string]answer{}
		for i, label := range p.Labels {
			if label > 0 {
				answers[items[i]] = answer{label, p.Positions[i]}
			}
		}
		rows := value.Heap.Sequence(len(items))
		scores := make([]float64, len(items))
		c.trial.Score(scores, c.trial.Columns(value.Heap, served.Columns(p), rows), rows)
		slices.SortStableFunc(rows, func(a, b int32) int { return cmp.Compare(scores[b], scores[a]) })
		reordered := make([]string, len(rows))
		for i, row := range rows {
			reordered[i] = items[row]
		}
		c.with.add(reordered, answers, c.propensities)
		c.without.add(items, answers, c.propensities)
	}
	return nil
}
