package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	// examplesPerRequest turns a model's limit on examples into a limit on the pages to ask for.
	examplesPerRequest = 100
	// enoughRequests is how many pages make it needless to go further back in the log.
	enoughRequests = 8000
	// leastHistory is the share of the log that must come before a window. Lists from less would be unlike those that are served.
	leastHistory = 0.45
)

// window is a part of the log whose watches are labels. Its pages are made from lists that were built from the log before it.
type window struct {
	*Split
	requests []request // in order of time
}

// request is a visit that a model learns from.
type request struct {
	visit
	id      string
	answers map[string]answer // by item
}

// windows returns the latest parts of the log, oldest first. It holds out the end of the log, then the end of the rest, and so on.
// Their requests are logged pages if shown is true, and otherwise visits. The error says why the log cannot be split at all.
func (t *training) windows(shown bool) (all []window, _ error) {
	most := t.model.Examples / examplesPerRequest
	// A like comes after its watch. If only likes made the visits, each page would be asked for with its label in the history.
	visiting := slices.Concat(t.labelEvents(), t.Predict, t.Log.WatchEvents(t.plan))
	slices.Sort(visiting)
	protocol := Protocol{By: t.By, Predict: slices.Compact(visiting), Shown: t.Shown, Top: validationRanks}
	total := 0
	for log := t.Log; total < min(most, enoughRequests); log = all[0].Training {
		s, err := divide(log, protocol)
		if err != nil && all == nil {
			return nil, err
		}
		hasHistory := err == nil && float64(s.Training.Len()) >= leastHistory*float64(t.Log.Len())
		if all != nil && !hasHistory {
			break
		}
		w := window{Split: s}
		if shown {
			w.requests = t.loggedRequests(s, most-total)
		} else {
			w.requests = t.visitRequests(s, most-total)
		}
		s.visits = nil
		total += len(w.requests)
		all = slices.Insert(all, 0, w)
	}
	return all, nil
}

func (t *training) loggedRequests(s *Split, most int) (all []request) {
	for i, page := range findPages(s.later, t.Shown, t.grades) {
		if page.isOf(t.model.Scene) && (len(page.chosen) > 0 || t.learnsWithoutLabels()) {
			page.shuffled = shuffled(page.asShown, uint64(i))
			all = append(all, request{visit: s.visitTo(page), id: fmt.Sprint(page.id, page.user, page.at), answers: page.chosen})
		}
	}
	return sampleOf(all, most)
}

// sampleOf returns at most some of the requests, in order of time. The same requests are chosen in every run. Those
// that have the same time are in a random order.
func sampleOf(all []request, most int) []request {
	slices.SortFunc(all, func(a, b request) int { return cmp.Compare(drawOf(a.id), drawOf(b.id)) })
	chosen := slices.Clone(all[:min(len(all), most)])
	slices.SortStableFunc(chosen, func(a, b request) int { return cmp.Compare(a.at, b.at) })
	return chosen
}

// drawOf returns a random number for a request. It is unrelated to the hash by which a full set of examples is thinned.
func drawOf(id string) uint32 { return uint32(xxhash.Sum64String(id)) }
