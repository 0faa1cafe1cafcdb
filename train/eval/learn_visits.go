package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/recod/recod/train/eventlog"
)

// visitRequests returns at most some of the visits of a window, with their labels.
func (t *training) visitRequests(s *Split, most int) []request {
	all := make([]request, 0, len(s.visits))
	starts := s.earlyStarts(t.Log)
	for _, v := range s.visits {
		user := s.userID(v.user)
		start, isEarly := starts[userTime{user, v.at}]
		if isEarly && start < s.cut { // The visit was under way at the cut.
			continue
		}
		if isEarly {
			v.at = start
		}
		all = append(all, request{visit: v, id: fmt.Sprint(user, " ", v.at, " ", len(v.seen))})
	}
	if t.hasOnlyLabels(s.Predict) { // Every visit then has a label, so the sample can be taken first, which saves memory.
		all = sampleOf(all, most)
	}
	t.addAnswers(s, all)
	if !t.learnsWithoutLabels() {
		all = slices.DeleteFunc(all, func(r request) bool { return len(r.answers) == 0 })
	}
	return sampleOf(all, most)
}

// hasOnlyLabels reports whether each of some events is a label, if the log has it.
func (t *training) hasOnlyLabels(events []string) bool {
	rows := t.Log.Rows()
	return !slices.ContainsFunc(events, func(name string) bool { return t.grades[name] == 0 && rows[name] > 0 })
}

// learnsWithoutLabels reports whether the model's method learns anything from a page with no label.
func (t *training) learnsWithoutLabels() bool {
	return t.model.Settings.Objective.LearnsFrom([]uint8{0})
}

// addAnswers grades the items of some visits. An item belongs to the visit with the user's first event on it, so each of its
// labelled events comes at or after that visit.
func (t *training) addAnswers(s *Split, all []request) {
	byWatch := map[userItem]*request{}
	for i, r := range all {
		for _, item := range r.wanted {
			byWatch[userItem{s.userID(r.user), s.watches.Items[item]}] = &all[i]
		}
	}
	for e := range cmp.Or(s.later, t.Log).Events() {
		for _, item := range e.Items {
			if r := byWatch[userItem{e.User, item}]; r != nil && t.grades[e.Name] > r.answers[item].grade {
				if r.answers == nil {
					r.answers = map[string]answer{}
				}
				r.answers[item] = answer{grade: t.grades[e.Name]}
			}
		}
	}
}

type userTime struct {
	user string
	at   int64
}

// earlyStarts finds the watches that other events of the user led up to, such as an impression or a click. It returns the time of
// the first such event, by the watch. A page that was asked for any later could read the label from those events.
func (s *Split) earlyStarts(whole *eventlog.Log) map[userTime]int64 {
	if s.later == nil || whole.HasOnly(s.Predict) {
		return nil
	}
	_, log := whole.Cut(s.cut - visitGap)
	log, _ = log.Cut(s.later.End() + 1)
	type run struct{ first, last int64 }
	runs := map[string]run{} // by user: the events since the last watch, with no long pause between them
	starts := map[userTime]int64{}
	for e := range log.Events() {
		r, isRunning := runs[e.User]
		isRunning = isRunning && e.Time-r.last <= visitGap
		switch {
		case slices.Contains(s.Predict, e.Name):
			if isRunning {
				starts[userTime{e.User, e.Time}] = r.first
			}
			delete(runs, e.User)
		case isRunning:
			runs[e.User] = run{r.first, e.Time}
		default:
			runs[e.User] = run{e.Time, e.Time}
		}
	}
	return starts
}
