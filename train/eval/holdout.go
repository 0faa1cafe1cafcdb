package eval

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/watchlog"
)

// visitGap is the longest pause within one visit, in milliseconds.
const visitGap = int64(30 * time.Minute / time.Millisecond)

// visit is one request for a page, with the right answers.
type visit struct {
	user   int
	at     int64   // when a replayed visit begins, in Unix milliseconds; 0 if the log is not replayed
	seen   []int32 // what the user has watched before, oldest first
	wanted []int32 // what the user went on to watch
	logged *loggedPage
}

// holdout divides each user's watches into the earlier ones, to train on, and the later ones, to predict.
type holdout struct {
	// watches is the whole log, which numbers the users and the items. An item's number depends on how often it is watched
	// later, so no tie may be broken by it.
	watches *watchlog.Log
	trained []int // by user: how many watches are for training
	// cut is the time from which the log is replayed. It is math.MaxInt64 if none of the log is replayed.
	cut    int64
	visits []visit // in order of time
}

func newHoldout(watches *watchlog.Log, by Method) *holdout {
	h := &holdout{watches: watches, trained: make([]int, len(watches.Users)), cut: math.MaxInt64}
	if by == ByTime {
		h.cut = timeAtNineTenths(watches)
	}
	for user := range watches.Users {
		items := watches.Watched(user)
		switch by {
		case ByTime:
			h.trained[user], _ = slices.BinarySearch(watches.Times(user), h.cut)
			h.addVisits(user)
			continue
		case ByLast:
			h.trained[user] = max(len(items)-1, 1)
		case ByFifth:
			h.trained[user] = len(items) - len(items)/5
		}
		if trained := h.trained[user]; trained < len(items) {
			h.visits = append(h.visits, visit{user: user, seen: items[:trained], wanted: items[trained:]})
		}
	}
	slices.SortStableFunc(h.visits, func(a, b visit) int { return cmp.Compare(a.at, b.at) })
	return h
}

func timeAtNineTenths(watches *watchlog.Log) int64 {
	times := make([]int64, 0, watches.Len())
	for user := range watches.Users {
		times = append(times, watches.Times(user)...)
	}
	slices.Sort(times)
	return times[len(times)*9/10]
}

// addVisits groups a user's watches after the cut into visits.
func (h *holdout) addVisits(user int) {
	items := h.watches.Watched(user)
	times := h.watches.Times(user)
	first := h.trained[user]
	for next := first + 1; next <= len(items); next++ {
		if next == len(items) || times[next]-times[next-1] > visitGap {
			h.visits = append(h.visits, visit{user: user, at: times[first], seen: items[:first], wanted: items[first:next]})
			first = next
		}
	}
}

// trainingEvents returns the events of a log that come before their user's first held-out watch. An event at the same time
// as that watch counts as earlier, unless it has a held-out item.
func (h *holdout) trainingEvents(log *eventlog.Log) *eventlog.Log {
	firstHeld := map[string]int64{} // by user
	held := map[userItem]bool{}
	for _, v := range h.visits {
		user := h.watches.Users[v.user]
		firstHeld[user] = h.watches.Times(v.user)[len(v.seen)]
		for _, item := range v.wanted {
			held[userItem{user, h.watches.Items[item]}] = true
		}
	}
	return log.Where(func(e eventlog.Event) bool {
		first, hasHeld := firstHeld[e.User]
		isHeld := func(item string) bool { return held[userItem{e.User, item}] }
		return !hasHeld || e.Time < first || e.Time == first && !slices.ContainsFunc(e.Items, isHeld)
	})
}
