// Package eval measures rules against a log. It holds out the later watches, builds from the rest into scratch storage,
// and asks the scenes for the pages that should have had those watches. The same pages are the examples that models learn from.
package eval

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/watchlog"
)

// Method is a way to choose the watches that are held out.
type Method string

const (
	// ByTime cuts the log at one moment, and replays the last tenth.
	ByTime Method = "time"
	// ByLast holds out each user's last watch.
	ByLast Method = "last"
	// ByFifth holds out the last fifth of each user's watches.
	ByFifth Method = "fifth"
)

// Protocol says how a log is split, and how pages are scored.
type Protocol struct {
	By Method
	// Validate sets the held-out part aside unseen, and splits the rest again.
	Validate bool
	// Predict names the events that count as watches.
	Predict []string
	// Shown names the event that logs a page's items. If it is empty, the order of logged pages is not measured.
	Shown  string
	Top    int // the length of a page
	Sample int // the most users to ask; 0 for all
}

// Split is a log in two parts: the events to train on, and the watches that are held out.
type Split struct {
	Protocol
	Whole    *watchlog.Log // every watch of the log, including those that Validate sets aside
	Training *eventlog.Log
	Train    *watchlog.Log // the watches in Training

	*holdout
	later     *eventlog.Log    // the events to replay; nil unless the split is ByTime
	logged    []visit          // one for each logged page that is measured
	rows      map[string]int   // how many rows of the log each event has
	numbers   map[string]int32 // of the items, by id
	audiences [][]int32        // by item: its users in Train
	// ofNewItems has a copy of each visit for each kind of new item. It is for scoring only, and is nil if no item is new.
	ofNewItems *NewItems[[]visit]
}

// NewSplit splits a log.
func NewSplit(log *eventlog.Log, p Protocol) (*Split, error) {
	s, err := divide(log, p)
	if err != nil {
		return nil, err
	}
	whole := s.watches
	if p.Validate {
		s, err = divide(s.Training, p)
		if err != nil {
			return nil, err
		}
	}
	s.Whole = whole
	s.numbers = map[string]int32{}
	for number, id := range s.watches.Items {
		s.numbers[id] = int32(number)
	}
	s.audiences = make([][]int32, s.Items())
	for number, id := range s.Train.Items {
		s.audiences[s.numbers[id]] = s.Train.Audience(number)
	}
	if p.Shown != "" {
		s.logged = s.sampled(s.loggedPages())
		if len(s.logged) == 0 && p.Shown != eventlog.Page { // A journal's pages are measured unasked.
			return nil, fmt.Errorf("after the cut, no %s event has an item that was then watched; the log's events are %s", p.Shown, eventNames(log))
		}
	}
	s.visits = s.sampled(s.visits)
	s.ofNewItems = s.newVisits()
	return s, nil
}

// divide returns a Split that has only its two parts.
func divide(log *eventlog.Log, p Protocol) (*Split, error) {
	watches := log.Watches(p.Predict, watchlog.Earliest)
	if watches == nil {
		return nil, fmt.Errorf("the log has no %s event with a user and an item: name the event to predict with --predict, from %s",
			strings.Join(p.Predict, " or "), eventNames(log))
	}
	if p.By == ByTime && !watches.Timed() {
		return nil, errors.New("the log has no times, so it cannot be replayed: name the time column with --time, or use --split fifth")
	}
	s := &Split{Protocol: p, rows: log.Rows(), holdout: newHoldout(watches, p.By)}
	if p.By == ByTime {
		s.Training, s.later = log.Cut(s.cut)
	} else {
		s.Training = s.trainingEvents(log)
	}
	s.Train = s.Training.Watches(p.Predict, watchlog.Earliest)
	const fewestForATenth = 10
	switch {
	case s.Train == nil && watches.Len() < fewestForATenth:
		return nil, fmt.Errorf("there is too little data to evaluate: the log has only %s to split", english.Plural(watches.Len(), "watch", ""))
	case s.Train == nil:
		return nil, errors.New("nearly all the watches have the same time, so none comes before the cut: use --split fifth")
	case s.visits != nil:
		return s, nil
	case p.By == ByLast:
		return nil, errors.New("no user has enough watches to hold out the last: a user needs 2 items, or 3 with --validate")
	}
	return nil, errors.New("no user has enough watches to hold out a fifth: a user needs 5 items, or 6 with --validate")
}

// eventNames lists a log's events for a message, which stays short even if the wrong column was taken for the events.
func eventNames(log *eventlog.Log) string {
	return fmt.Sprintf("%.200s", strings.Join(slices.Sorted(maps.Keys(log.Rows())), ", "))
}

// sampled returns the visits of at most s.Sample users, who are the same in every run.
func (s *Split) sampled(visits []visit) []visit {
	users := usersOf(visits)
	if s.Sample == 0 || len(users) <= s.Sample {
		return visits
	}
	hashes := make([]uint64, len(users))
	for i, user := range users {
		hashes[i] = xxhash.Sum64String(s.userID(user))
	}
	slices.Sort(hashes)
	return slices.DeleteFunc(visits, func(v visit) bool { return xxhash.Sum64String(s.userID(v.user)) >= hashes[s.Sample] })
}

// usersOf returns the distinct users of some visits, in order.
func usersOf(visits []visit) []int {
	users := make([]int, len(visits))
	for i, v := range visits {
		users[i] = v.user
	}
	slices.Sort(users)
	return slices.Compact(users)
}

func (s *Split) userID(user int) string {
	if user == notInLog {
		return ""
	}
	return s.watches.Users[user]
}

// numbered returns the numbers of some items.
func (s *Split) numbered(ids []string) []int32 {
	items := make([]int32, len(ids))
	for i, id := range ids {
		number, known := s.numbers[id]
		if !known {
			number = notInLog
		}
		items[i] = number
	}
	return items
}

// Items returns how many items were watched, in training or after it.
func (s *Split) Items() int { return len(s.watches.Items) }

// Cut returns the time from which the log is replayed, or the zero time if it is not.
func (s *Split) Cut() time.Time {
	if s.By != ByTime {
		return time.Time{}
	}
	return time.UnixMilli(s.cut).UTC()
}

// Size counts what is measured.
type Size struct {
	Users int `json:"users"`
	Pages int `json:"pages"`
	Held  int `json:"held_out_watches"`
}

// Sizes returns the size of the held-out visits, and that of the logged pages.
func (s *Split) Sizes() (visits, logged Size) { return sizeOf(s.visits), sizeOf(s.logged) }

func sizeOf(visits []visit) Size {
	size := Size{Users: len(usersOf(visits)), Pages: len(visits)}
	for _, v := range visits {
		size.Held += len(v.wanted)
	}
	return size
}
