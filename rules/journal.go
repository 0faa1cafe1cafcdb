package rules

import (
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

var journalOptions = []spec.Option{
	{Name: "keep", Is: spec.Duration, Doc: "how long the journal keeps a page or an event; at least 1h", Default: "90d"},
	{Name: "feature_share", Is: spec.Number, Doc: "the share of pages for which the journal records the features that models saw, from 0 to 1", Default: "1"},
}

// loadJournal reads the journal section. pairs is nil if the rules have no such section.
func (l *loader) loadJournal(pairs []spec.Pair) {
	if pairs == nil {
		return
	}
	o := spec.Joined(pairs).Options(journalOptions...)
	l.plan.Journal = &plan.Journal{Keep: o["keep"].Duration(time.Hour), FeatureShare: o["feature_share"].NumberIn(0, 1)}
}
