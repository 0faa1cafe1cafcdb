// Package eval measures rules against a watch log. It holds out each user's latest watches, builds
// from the rest into a scratch store, and asks the scenes for the users' pages.
package eval

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/train/watchlog"
)

// Protocol says how a log is split, and how pages are scored.
type Protocol struct {
	// Validate sets the held-out part aside unseen, and splits the rest again.
	Validate bool
	Top      int // the length of a page
	Sample   int // the most users to ask; 0 for all
}

// Split is a log in two parts: the watches to train on, and the watches that are held out.
type Split struct {
	Protocol
	Train *watchlog.Log

	held    [][]int32        // the held-out items, by user
	users   []int            // the users whose pages are measured
	numbers map[string]int32 // the number of each item in Train, by id
	now     time.Time        // the time that every request sees
}

// NewSplit splits a log.
func NewSplit(log *watchlog.Log, p Protocol) (*Split, error) {
	s := &Split{Protocol: p, numbers: map[string]int32{}}
	s.Train, s.held = log.Split()
	if p.Validate {
		s.Train, s.held = s.Train.Split()
	}
	s.now = time.UnixMilli(s.Train.End)
	if !log.Timed() {
		s.now = time.Now()
	}
	for user, held := range s.held {
		if len(held) > 0 {
			s.users = append(s.users, user)
		}
	}
	if s.users == nil {
		return nil, errors.New("no user has enough watches to hold out a fifth: a user needs 5 items, or 6 with --validate")
	}
	if 0 < p.Sample && p.Sample < len(s.users) {
		slices.SortStableFunc(s.users, func(a, b int) int {
			return cmp.Compare(xxhash.Sum64String(log.Users[a]), xxhash.Sum64String(log.Users[b]))
		})
		s.users = s.users[:p.Sample]
	}
	for number, id := range s.Train.Known {
		s.numbers[id] = int32(number)
	}
	return s, nil
}

// Users returns how many users' pages are measured.
func (s *Split) Users() int { return len(s.users) }

// Held returns how many watches of the measured users are held out.
func (s *Split) Held() (n int) {
	for _, user := range s.users {
		n += len(s.held[user])
	}
	return n
}

// mostWatched returns a page for each user, of the most watched items that the user has not watched.
func (s *Split) mostWatched() (pages [][]int32) {
	for _, user := range s.users {
		var page []int32
		watched := slices.Sorted(slices.Values(s.Train.Watched(user)))
		for item := int32(0); len(page) < s.Top && int(item) < len(s.Train.Known); item++ {
			if _, found := slices.BinarySearch(watched, item); !found {
				page = append(page, item)
			}
		}
		pages = append(pages, page)
	}
	return pages
}
