package eval

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/eventlog"
)

// loggedPage is a page that the log says was shown.
type loggedPage struct {
	id, user string
	scene    string // empty unless the page is from a journal
	at       int64
	params   map[string]any
	asShown  []string
	// positions has the position of each item in asShown.
	positions map[string]int32
	// chosen has the items that the page led the user to.
	chosen map[string]answer
	// shuffled has the items in a random order, so that no ranking gains from the order in which they were shown.
	shuffled []string
}

// isOf reports whether a scene may have made the whole page.
func (p *loggedPage) isOf(scene *plan.Scene) bool { return p.scene == "" || p.scene == scene.Name }

// loggedPages returns a visit for each page after the cut from which something was watched, in order of time.
func (s *Split) loggedPages() (visits []visit) {
	for _, page := range findPages(s.later, s.Shown, sameGrade(s.Predict)) {
		v := s.visitTo(page)
		for _, id := range page.asShown {
			if number, isWatched := s.numbers[id]; isWatched && page.chosen[id].grade > 0 {
				v.wanted = append(v.wanted, number)
			}
		}
		if v.wanted != nil {
			page.shuffled = shuffled(page.asShown, uint64(len(visits)))
			visits = append(visits, v)
		}
	}
	return visits
}

// sameGrade gives each of some events the grade 1.
func sameGrade(events []string) map[string]uint8 {
	grades := map[string]uint8{}
	for _, name := range events {
		grades[name] = 1
	}
	return grades
}

// findPages returns the pages that the events named shown describe, in order of time. grades has the events that choose an item.
func findPages(log *eventlog.Log, shown string, grades map[string]uint8) []*loggedPage {
	f := pageFinder{pages: map[pageKey]*loggedPage{}, latest: map[userItem]*loggedPage{}}
	for e := range log.Events() {
		if e.Name == shown {
			f.show(e)
		} else if grade := grades[e.Name]; grade > 0 {
			f.choose(e, grade)
		}
	}
	return f.found
}

// pageFinder puts together the pages of a log, and the events that they led to.
type pageFinder struct {
	found  []*loggedPage
	pages  map[pageKey]*loggedPage
	latest map[userItem]*loggedPage // the last page that showed the item to the user
}

// pageKey identifies a page by its id, or else by its user and time.
type pageKey struct {
	id, user string
	at       int64
}

type userItem struct{ user, item string }

// show adds an event's items to their page.
func (f *pageFinder) show(e eventlog.Event) {
	key := pageKey{id: e.PageID}
	if e.PageID == "" {
		key = pageKey{user: e.User, at: e.Time}
	}
	page := f.pages[key]
	if page == nil {
		page = &loggedPage{id: e.PageID, user: e.User, scene: e.Scene, at: e.Time, params: maps.Clone(e.Params), positions: map[string]int32{}}
		f.pages[key] = page
		f.found = append(f.found, page)
	}
	for _, item := range e.Items {
		if _, repeated := page.positions[item]; !repeated {
			page.positions[item] = int32(len(page.asShown))
			page.asShown = append(page.asShown, item)
		}
		f.latest[userItem{e.User, item}] = page
	}
}

// choose makes an event's items right answers for the pages that showed them.
func (f *pageFinder) choose(e eventlog.Event, grade uint8) {
	for _, item := range e.Items {
		page := f.pageOf(e, item)
		if page == nil {
			continue
		}
		if position, wasShown := page.positions[item]; wasShown {
			if page.chosen == nil {
				page.chosen = map[string]answer{}
			}
			page.chosen[item] = answer{max(grade, page.chosen[item].grade), position}
		}
	}
}

// pageOf returns the page whose id an event has. For an event with no page id, it returns the latest page that showed the
// item to the user, if that was within the visit. It returns nil if there is no such page.
func (f *pageFinder) pageOf(e eventlog.Event, item string) *loggedPage {
	if e.PageID != "" {
		return f.pages[pageKey{id: e.PageID}]
	}
	if page := f.latest[userItem{e.User, item}]; page != nil && e.User != "" && e.Time-page.at <= visitGap {
		return page
	}
	return nil
}

// visitTo returns the visit to a page, with no right answers yet.
func (s *Split) visitTo(page *loggedPage) visit {
	v := visit{user: notInLog, at: page.at, logged: page}
	if user, watches := slices.BinarySearch(s.watches.Users, page.user); watches {
		before, _ := slices.BinarySearch(s.watches.Times(user), page.at)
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
