package watchlog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/internal/limit"
)

// Collector makes a Log of watches that come in any order.
type Collector struct {
	// Now is the latest time that a watch can have. The zero time sets no bound.
	Now time.Time

	users, items numbering
	watches      [][]watch // by user
	count        int
	timed        bool
}

type watch struct {
	at   int64
	item int32
}

type numbering struct {
	ids     []string
	numbers map[string]int32
}

func (n *numbering) of(id string) int32 {
	number, ok := n.numbers[id]
	if !ok {
		if n.numbers == nil {
			n.numbers = map[string]int32{}
		}
		id = strings.Clone(id)
		number = int32(len(n.ids))
		n.ids = append(n.ids, id)
		n.numbers[id] = number
	}
	return number
}

// Add adds a watch. In a log that has no times, each is at 0.
func (c *Collector) Add(user, item string, at int64) error {
	c.count++
	if c.count > limit.LogWatches {
		return fmt.Errorf("the log has more than the limit of %d watches", limit.LogWatches)
	}
	c.timed = c.timed || at != 0
	number := int(c.users.of(user))
	if number == len(c.watches) {
		c.watches = append(c.watches, nil)
	}
	c.watches[number] = append(c.watches[number], watch{at, c.items.of(item)})
	return nil
}

// Repeats says which of a user's watches of one item is kept.
type Repeats uint8

// The choices.
const (
	Earliest Repeats = iota
	Latest
)

// Finish returns the log, which must have a watch, and uses the collector up.
func (c *Collector) Finish(keep Repeats) *Log {
	users, items := c.users.ids, c.items.ids
	l := &Log{Known: items, timed: c.timed}
	kept := make([]int32, len(items)) // by item: the position of the watch to keep, among the present user's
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
			byLot := cmp.Compare(lot(userHash, itemHashes[a.item]), lot(userHash, itemHashes[b.item]))
			if byLot != 0 {
				return byLot
			}
			return strings.Compare(items[a.item], items[b.item])
		})
		for i := range watches {
			if keep == Earliest {
				i = len(watches) - 1 - i
			}
			kept[watches[i].item] = int32(i)
		}
		watched := make([]int32, 0, len(watches))
		times := make([]int64, 0, len(watches))
		for i, w := range watches {
			if kept[w.item] == int32(i) {
				watched = append(watched, w.item)
				times = append(times, w.at)
			}
		}
		if !c.Now.IsZero() {
			pullBack(times, c.Now.UnixMilli())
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

// lot orders a user's watches of one time. Any order that users had in common, such as that of the ids
// or of the rows, would be a pattern for a model to learn.
func lot(userHash, itemHash uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], userHash)
	binary.LittleEndian.PutUint64(both[8:], itemHash)
	return xxhash.Sum64(both[:])
}
