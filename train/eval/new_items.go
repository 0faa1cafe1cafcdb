package eval

import (
	"math"
	"slices"

	"github.com/recod/recod/train/eventlog"
)

// NewItems holds a T for each of the two kinds of held-out watch that a list built from the training events cannot predict.
type NewItems[T any] struct {
	// AtCut is for the watches of items that had no event before the cut. Counters may have learnt of such an item since.
	AtCut T `json:"at_cut"`
	// AtVisit is for those whose item still had no event as the visit began. Only the catalogue knows of such an item.
	AtVisit T `json:"at_visit"`
}

// firstEventTimes returns the time of each item's first event, by item. The split must be ByTime.
func (s *Split) firstEventTimes() []int64 {
	times := slices.Repeat([]int64{math.MaxInt64}, s.Items())
	for _, log := range []*eventlog.Log{s.Training, s.later} {
		for e := range log.Events() {
			for _, id := range e.Items {
				if item, isWatched := s.numbers[id]; isWatched {
					times[item] = min(times[item], e.Time)
				}
			}
		}
	}
	return times
}

// newVisits returns the held-out visits twice, each time with only one kind of new item as the right answers.
// It returns nil if no visit has a new item, or the log is not replayed.
func (s *Split) newVisits() *NewItems[[]visit] {
	if s.By != ByTime {
		return nil
	}
	firstEvents := s.firstEventTimes()
	newAt := func(moment int64, v visit) visit {
		v.wanted = slices.DeleteFunc(slices.Clone(v.wanted), func(item int32) bool { return firstEvents[item] < moment })
		return v
	}
	all := &NewItems[[]visit]{}
	for _, v := range s.visits {
		all.AtCut = append(all.AtCut, newAt(s.cut, v))
		all.AtVisit = append(all.AtVisit, newAt(v.at, v))
	}
	if sizeOf(all.AtCut).Held == 0 {
		return nil
	}
	return all
}

// NewSizes counts the held-out watches of new items, with their visits and users. It returns nil if there are none.
func (s *Split) NewSizes() *NewItems[Size] {
	if s.ofNewItems == nil {
		return nil
	}
	size := func(visits []visit) Size { return sizeOf(slices.DeleteFunc(slices.Clone(visits), wantsNothing)) }
	return &NewItems[Size]{size(s.ofNewItems.AtCut), size(s.ofNewItems.AtVisit)}
}

func wantsNothing(v visit) bool { return len(v.wanted) == 0 }

// newRecall measures the pages of the held-out visits by their new items alone. It returns nil if there are none.
func (s *Split) newRecall(pages [][]int32) *NewItems[Estimate] {
	if s.ofNewItems == nil {
		return nil
	}
	return &NewItems[Estimate]{s.recallOf(s.ofNewItems.AtCut, pages), s.recallOf(s.ofNewItems.AtVisit, pages)}
}

// recallOf returns the mean recall over those of some visits that have a right answer.
func (s *Split) recallOf(visits []visit, pages [][]int32) Estimate {
	users := make([]int, len(visits))
	recall := slices.Repeat([]float64{math.NaN()}, len(visits))
	for i, v := range visits {
		users[i] = v.user
		if !wantsNothing(v) {
			recall[i], _ = s.accuracy(pages[i], v.wanted)
		}
	}
	return meanOf(recall, users)
}
