package build

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/train/watchlog"
)

// Trainers holds the trainer that each recipe is made with. A recipe has none if the log has none of its events.
type Trainers map[*plan.Recipe]*model.Trainer

// NewTrainers returns a trainer for each of some built sources, on the events that the source learns from. Sources that
// learn from the same rows share a trainer, and so share its models.
func NewTrainers(p *plan.Plan, sources []*plan.Source, log *eventlog.Log, keep watchlog.Repeats, progress model.Progress) Trainers {
	rows := log.Rows()
	byEvents := map[string]*model.Trainer{}
	trainers := Trainers{}
	for _, s := range sources {
		names := slices.Compact(slices.Sorted(slices.Values(log.EventsFor(p, s))))
		names = slices.DeleteFunc(names, func(name string) bool { return rows[name] == 0 })
		key := fmt.Sprintf("%q", names)
		if byEvents[key] == nil {
			watches := log.Watches(names, keep)
			if watches == nil {
				continue
			}
			byEvents[key] = &model.Trainer{Log: watches, Progress: progress}
		}
		trainers[s.Recipe] = byEvents[key]
	}
	return trainers
}

// Largest returns the watch log with the most watches among those of some sources, or nil if they have none.
func (all Trainers) Largest(sources []*plan.Source) (largest *watchlog.Log) {
	for _, s := range sources {
		if t := all[s.Recipe]; t != nil && (largest == nil || t.Len() > largest.Len()) {
			largest = t.Log
		}
	}
	return largest
}

// Keep drops the trainers' models, and the trainers that none of some sources needs, so that their memory is free.
func (all Trainers) Keep(sources []*plan.Source) {
	for recipe, t := range all {
		if slices.ContainsFunc(sources, func(s *plan.Source) bool { return s.Recipe == recipe }) {
			all[recipe] = &model.Trainer{Log: t.Log, Progress: t.Progress}
		} else {
			delete(all, recipe)
		}
	}
}
