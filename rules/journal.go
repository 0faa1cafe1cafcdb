package rules

import (
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/kafka"
)

var journalOptions = []spec.Option{
	{Name: "keep", Is: spec.Duration, Doc: "how long the journal keeps a page or an event; at least 1h", Default: "90d"},
	{Name: "feature_share", Is: spec.Number, Doc: "the share of pages for which the journal records the features that models saw, from 0 to 1", Default: "1"},
	{Name: "kafka", Is: spec.Object("topic of the journal", kafka.Options), Doc: "the topic to which every node sends its lines; recod creates it if it does not exist"},
}

// loadJournal reads the journal section. pairs is nil if the rules have no such section.
func (l *loader) loadJournal(pairs []spec.Pair) {
	if pairs == nil {
		return
	}
	o := spec.Joined(pairs).Options(journalOptions...)
	l.plan.Journal = &plan.Journal{Keep: o["keep"].Duration(time.Hour), FeatureShare: o["feature_share"].NumberIn(0, 1)}
	if o["kafka"] != nil {
		l.plan.Journal.Kafka = new(kafka.Configure(o["kafka"]))
	}
}

// loadDraftsJournal is loadJournal for a draft, which inherits the running rules' journal unless it has a section of its own.
// A draft writes no line, so it never has a topic.
func (l *loader) loadDraftsJournal(live *plan.Plan, pairs []spec.Pair) {
	if pairs == nil && live.Journal != nil {
		l.plan.Journal = &plan.Journal{Keep: live.Journal.Keep, FeatureShare: live.Journal.FeatureShare}
	}
	at := slices.IndexFunc(pairs, func(pair spec.Pair) bool { return pair.Key.String() == "kafka" })
	if at >= 0 {
		pairs[at].Key.ReportError("a draft cannot declare the journal's topic", "remove the section; a draft inherits it from the running rules")
		pairs = slices.Delete(pairs, at, at+1)
	}
	l.loadJournal(pairs)
}
