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

// windows returns the latest parts of the log, oldest first. Each is what an evaluation would hold out of the log before the next.
// Their requests are logged pages if shown is true, and otherwise visits. The error says why the log cannot be split at all.
func (c *course) windows(shown bool) (all []window, _ error) {
	most := c.model.Examples / examplesPerRequest
	protocol := Protocol{By: c.By, Predict: c.labelEvents(), Shown: c.Shown, Top: validationRanks}
	total := 0
	for log := c.Log; total < min(most, enoughRequests); log = all[0].Training {
		s, err := divide(log, protocol)
		if err != nil && all == nil {
			return nil, err
		}
		hasHistory := err == nil && float64(s.Training.Len()) >= leastHistory*float64(c.Log.Len())
		if all != nil && !hasHistory {
			break
		}
		w := window{Split: s}
		if shown {
			w.requests = c.loggedRequests(s, most-total)
		} else {
			w.requests = c.visitRequests(s, most-total)
		}
		s.visits = nil
		total += len(w.requests)
		all = slices.Insert(all, 0, w)
	}
	return all, nil
}

func (c *course) loggedRequests(s *Split, most int) (all []request) {
	for i, page := range findPages(s.later, c.Shown, c.grades) {
		// A method that learns nothing from a page with no label need not ask for it.
		if page.isOf(c.model.Scene) && (len(page.chosen) > 0 || c.model.Settings.Objective.LearnsFrom([]uint8{0})) {
			page.shuffled = shuffled(page.asShown, uint64(i))
			all = append(all, request{visit: s.visitTo(page), id: fmt.Sprint(page.id, page.user, page.at), answers: page.chosen})
		}
	}
	return sampleOf(all, most)
}

func (c *course) visitRequests(s *Split, most int) []request {
	all := make([]request, len(s.visits))
	for i, v := range s.visits {
		all[i] = request{visit: v, id: fmt.Sprint(s.userID(v.user), " ", v.at, " ", len(v.seen))}
	}
	all = sampleOf(all, most)
	byWatch := map[userItem]map[string]answer{} // the answers of the request that wants each watch
	for i, r := range all {
		all[i].answers = map[string]answer{}
		for _, item := range r.wanted {
			byWatch[userItem{s.userID(r.user), s.watches.Items[item]}] = all[i].answers
		}
	}
	// A wanted watch is the user's first labelled event on its item, so every such event comes at or after the visit.
	for e := range cmp.Or(s.later, c.Log).Events() {
		for _, item := range e.Items {
			if answers := byWatch[userItem{e.User, item}]; answers != nil && c.grades[e.Name] > answers[item].grade {
				answers[item] = answer{grade: c.grades[e.Name]}
			}
		}
	}
	return all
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
