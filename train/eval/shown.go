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
func (s *Split) loggedPages() []visit {
	f := pageFinder{Split: s, pages: map[pageKey]int{}, watched: map[pageItem]bool{}, latest: map[userItem]int{}}
	for e := range s.later.Events() {
		if e.Name == s.Shown {
			f.show(e)
		} else if slices.Contains(s.Predict, e.Name) {
			f.watch(e)
		}
	}
	visits := slices.DeleteFunc(f.found, func(v visit) bool { return v.wanted == nil })
	for i, v := range visits {
		v.logged.shuffled = shuffled(v.logged.asShown, uint64(i))
	}
	return visits
}

// pageFinder puts together the pages of a log, and the watches that they led to. It knows a page by its position in found.
type pageFinder struct {
	*Split
	found   []visit
	pages   map[pageKey]int
	watched map[pageItem]bool // has every item that was shown
	latest  map[userItem]int  // the last page that showed the item to the user
}

// pageKey identifies a page by its id, or else by its user and time.
type pageKey struct {
	id, user string
	at       int64
}

type pageItem struct {
	page int
	item string
}

type userItem struct{ user, item string }

// show adds an event's items to their page.
func (f *pageFinder) show(e eventlog.Event) {
	key := pageKey{id: e.PageID}
	if e.PageID == "" {
		key = pageKey{user: e.User, at: e.Time}
	}
	page, known := f.pages[key]
	if !known {
		page = len(f.found)
		f.pages[key] = page
		f.found = append(f.found, f.visitTo(e))
	}
	logged := f.found[page].logged
	for _, item := range e.Items {
		if _, repeated := f.watched[pageItem{page, item}]; !repeated {
			f.watched[pageItem{page, item}] = false
			logged.asShown = append(logged.asShown, item)
		}
		f.latest[userItem{e.User, item}] = page
	}
}

// watch makes an event's items right answers for the pages that showed them.
func (f *pageFinder) watch(e eventlog.Event) {
	for _, item := range e.Items {
		page, hasPage := f.pageOf(e, item)
		repeated, wasShown := f.watched[pageItem{page, item}]
		number, hasNumber := f.numbers[item]
		if hasPage && wasShown && hasNumber && !repeated {
			f.watched[pageItem{page, item}] = true
			f.found[page].wanted = append(f.found[page].wanted, number)
		}
	}
}

// pageOf returns the page whose id a watch has. For a watch with no page id, it returns the latest page that showed the
// item to the user, if that was within the visit.
func (f *pageFinder) pageOf(e eventlog.Event, item string) (page int, ok bool) {
	if e.PageID != "" {
		page, ok = f.pages[pageKey{id: e.PageID}]
		return page, ok
	}
	page, ok = f.latest[userItem{e.User, item}]
	return page, ok && e.User != "" && e.Time-f.found[page].at <= visitGap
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
