package eval

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/recod/recod/train/eventlog"
)

// loggedPage is a page that the log says was shown.
type loggedPage struct {
	user    string
	params  map[string]any
	asShown []string
	// shuffled has the same items in a random order, so that no ranking gains from the order in which they were shown.
	shuffled []string
}

// loggedPages returns a visit for each page after the cut from which something was watched, in order of time.
//
// A page is the events named s.Shown that have one page id, or else one user and time. A watch belongs to the page whose
// id it has. A watch with no page id belongs to the latest page that showed its item to its user, within the visit.
func (s *Split) loggedPages() []visit {
	type pageKey struct {
		id, user string
		at       int64
	}
	type showing struct{ pageID, user, item string } // has a page id or a user, and never both
	var visits []visit
	pages := map[pageKey]int{} // positions in visits
	showings := map[showing]int{}
	for e := range s.later.Events() {
		switch {
		case e.Name == s.Shown:
			key := pageKey{id: e.PageID}
			if e.PageID == "" {
				key = pageKey{user: e.User, at: e.Time}
			}
			at, known := pages[key]
			if !known {
				at = len(visits)
				pages[key] = at
				visits = append(visits, s.visitTo(e))
			}
			page := visits[at].logged
			for _, item := range e.Items {
				if !slices.Contains(page.asShown, item) {
					page.asShown = append(page.asShown, item)
				}
				showings[showing{pageID: e.PageID, item: item}] = at
				showings[showing{user: e.User, item: item}] = at
			}
		case slices.Contains(s.Predict, e.Name) && (e.PageID != "" || e.User != ""):
			for _, item := range e.Items {
				key := showing{pageID: e.PageID, item: item}
				if e.PageID == "" {
					key.user = e.User
				}
				at, wasShown := showings[key]
				number, numbered := s.numbers[item]
				if wasShown && numbered && (e.PageID != "" || e.Time-visits[at].at <= visitGap) && !slices.Contains(visits[at].wanted, number) {
					visits[at].wanted = append(visits[at].wanted, number)
				}
			}
		}
	}
	visits = slices.DeleteFunc(visits, func(v visit) bool { return v.wanted == nil })
	for i, v := range visits {
		v.logged.shuffled = shuffled(v.logged.asShown, uint64(i))
	}
	return visits
}

// visitTo returns the visit to a page that begins with an event. The page has no items yet.
func (s *Split) visitTo(e eventlog.Event) visit {
	v := visit{user: notInLog, at: e.Time, logged: &loggedPage{user: e.User, params: maps.Clone(e.Params)}}
	if user, watches := slices.BinarySearch(s.watches.Users, e.User); watches {
		before, _ := slices.BinarySearch(s.watches.Times(user), e.Time)
		v.user = user
		v.seen = s.watches.Watched(user)[:before]
	}
	return v
}

// shuffled returns ids in a random order, which does not depend on the order that they have.
func shuffled(ids []string, seed uint64) []string {
	ids = slices.Sorted(slices.Values(ids))
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}
