package eval

import (
	"context"
	"slices"

	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
)

// servedPages returns the pages whose features the journal has, with their labels. It returns nil if they are too few, as
// they are just after the features have changed.
func (t *training) servedPages() *examples.Set {
	served := t.Served[t.model]
	if served == nil || len(served.Pages) == 0 {
		return nil
	}
	logged := map[string]*loggedPage{}
	for _, page := range findPages(t.Log, eventlog.Page, t.grades) {
		// Only served features can teach a row's model, since a replay would have the items and params of the whole page.
		if page.isOf(t.model.Scene) || slices.Contains(t.model.Scene.RowOf, page.scene) {
			logged[page.id] = page
		}
	}
	pages := served.Labelled(func(p examples.Page, items []string) []uint8 {
		if logged[p.ID] == nil { // The page is after the part of the log that may be learnt from.
			return nil
		}
		return t.usefulLabels(items, logged[p.ID].chosen)
	})
	// A full set holds only a sample of the served pages. So it is compared with the same sample of the logged pages.
	sampled := 0
	for id, page := range logged {
		if served.Wants(id) {
			sampled += min(len(page.chosen), 1)
		}
	}
	if count := countLabelled(pages.Pages); count < 2*fewestPages || count < plentyOfPages && 2*count < sampled {
		return nil
	}
	return pages
}

// usefulLabels returns the label of each item, or nil if the model could learn nothing from such a page.
func (t *training) usefulLabels(items []string, answers map[string]answer) []uint8 {
	labels := make([]uint8, len(items))
	for i, id := range items {
		labels[i] = answers[id].grade
	}
	if !t.model.Settings.Objective.LearnsFrom(labels) {
		return nil
	}
	return labels
}

// learnFromServed validates at the model's step, since the journal does not have what the later steps would need.
func (t *training) learnFromServed(ctx context.Context, served *examples.Set) error {
	t.Examples = served
	t.Report.From = registry.ServedPage
	cut := len(served.Pages) - int(validationShare*float64(len(served.Pages)))
	err := t.trainTrial(ctx, served.Pages[:cut])
	if t.trial != nil {
		t.validateStep(served, served.Pages[cut:])
	}
	return err
}
