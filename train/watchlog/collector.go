package watchlog

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/train/internal/numbering"
)

// Collector gathers watches, in any order, and turns them into a Log. The zero Collector is ready to use.
type Collector struct {
	// Now is the latest time that a watch can have. Finish moves later watches back to Now. The zero time sets no
	// bound.
	Now time.Time

	users, items numbering.Table
	watches      [][]watch // by user
	timed        bool      // some watch has a time
	weighted     bool      // some watch has a weight other than 1
}

type watch struct {
	at     int64 // Unix milliseconds
	item   int32
	weight float32
}

// Add adds a watch at a time in Unix milliseconds. For a log that has no times, pass 0.
func (c *Collector) Add(user, item string, at int64) {
	c.AddWeighted(c.User(user, 0), c.Item(item), at, 1)
}

// User returns the number by which AddWeighted takes a user. For a new user, it makes room for some watches.
func (c *Collector) User(id string, watches int) int32 {
	number := c.users.Of(id)
	if int(number) == len(c.watches) {
		c.watches = append(c.watches, make([]watch, 0, watches))
	}
	return number
}

// Item returns the number by which AddWeighted takes an item.
func (c *Collector) Item(id string) int32 { return c.items.Of(id) }

// AddWeighted is like Add, for a watch with a weight. Each user and item that has a number must get a watch.
func (c *Collector) AddWeighted(user, item int32, at int64, weight float32) {
	c.timed = c.timed || at != 0
	c.weighted = c.weighted || weight != 1
	c.watches[user] = append(c.watches[user], watch{at, item, weight})
}

// Repeats says which watch to keep when a user has watched the same item more than once. The kept watch has the largest
// weight of them all.
type Repeats uint8

// The watches that can be kept.
const (
	Earliest Repeats = iota
	Latest
)

// Finish returns the log, and empties the collector. At least one watch must have been added.
func (c *Collector) Finish(keep Repeats) *Log {
	users := c.users.Texts
	items := c.items.Texts
	l := &Log{Items: items, timed: c.timed}
	kept := make([]int32, len(items))       // by item: which of the current user's watches to keep
	heaviest := make([]float32, len(items)) // by item: the largest weight among the current user's watches
	itemHashes := make([]uint64, len(items))
	for item, id := range items {
		itemHashes[item] = xxhash.Sum64String(id)
	}
	for _, user := range sortedPositions(len(users), func(a, b int32) int { return strings.Compare(users[a], users[b]) }) {
		watches := c.watches[user]
		userHash := xxhash.Sum64String(users[user])
		slices.SortFunc(watches, func(a, b watch) int {
			if a.at != b.at {
				return cmp.Compare(a.at, b.at)
			}
			byHash := cmp.Compare(tieBreaker(userHash, itemHashes[a.item]), tieBreaker(userHash, itemHashes[b.item]))
			if byHash != 0 {
				return byHash
			}
			return strings.Compare(items[a.item], items[b.item])
		})
		// For each item, the watch that this loop visits last is kept.
		for i := range watches {
			if keep == Earliest {
				i = len(watches) - 1 - i
			}
			item := watches[i].item
			kept[item] = int32(i)
			heaviest[item] = max(heaviest[item], watches[i].weight)
		}
		watched := make([]int32, 0, len(watches))
		times := make([]int64, 0, len(watches))
		for i, w := range watches {
			if kept[w.item] == int32(i) {
				watched = append(watched, w.item)
				times = append(times, w.at)
			}
		}
		if c.weighted {
			weights := make([]float32, len(watched))
			for i, item := range watched {
				weights[i] = heaviest[item]
				heaviest[item] = 0
			}
			l.weights = append(l.weights, weights)
		}
		if !c.Now.IsZero() {
			clampToNow(times, c.Now.UnixMilli())
		}
		l.Users = append(l.Users, users[user])
		l.items = append(l.items, watched)
		l.times = append(l.times, times)
		c.watches[user] = nil
	}
	*c = Collector{}
	l.index()
	return l
}

// tieBreaker orders the watches of one user that have the same time. The order differs for each user: an order that
// users shared, such as by id or by row, would be a false pattern for a model to learn.
func tieBreaker(userHash, itemHash uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], userHash)
	binary.LittleEndian.PutUint64(both[8:], itemHash)
	return xxhash.Sum64(both[:])
}
