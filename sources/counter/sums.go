// Package counter does the arithmetic of counters, and holds the sums that a node has not yet added to storage.
// It does no IO. Package tier reads and writes the stored counts.
//
// A node sums the additions to each key. Twice a second it seals those sums, and adds them to the stored value with one
// compare-and-swap. The stored value keeps a receipt for the sums. So a write whose answer was lost can be repeated, and a
// reader can tell whether the value that it got includes the sums.
package counter

import (
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/value"
)

// Addition is a change to some counts of one key.
type Addition struct {
	// Names are ids of a list, or the name of a field of a record.
	Names  []string
	Amount float64
	// Resets takes the ids out of the list, in place of adding to them.
	Resets   bool
	HalfLife time.Duration
	// At is when the event happened, and Now is when it was recorded. Both are Unix milliseconds.
	At, Now int64
}

// keySums are the additions to one key over a short time.
type keySums struct {
	// serial orders the keySums of one writer. It is about the time of the first addition, in Unix microseconds.
	serial uint64
	now    int64 // the latest Addition.Now
	sums   []sum // in the order of their first addition
	index  map[string]int
}

// sum is the total of the additions to one id or field.
type sum struct {
	name   string
	hash   uint64
	amount float64 // as of the time at
	at     int64
	resets bool // the stored count is to be discarded
	adds   bool // something was added after the last reset
}

// size returns the number of ids or fields that have a sum. s may be nil.
func (s *keySums) size() int {
	if s == nil {
		return 0
	}
	return len(s.sums)
}

// add applies an addition, and returns the number of names that are new to the keySums.
func (s *keySums) add(a Addition) (added int) {
	before := len(s.sums)
	s.now = max(s.now, a.Now)
	for _, name := range a.Names {
		total := s.sumOf(name)
		if a.Resets {
			*total = sum{name: total.name, hash: total.hash, resets: true}
			continue
		}
		latest := max(total.at, a.At)
		total.amount = total.amount*value.Fade(a.HalfLife, total.at, latest) + a.Amount*value.Fade(a.HalfLife, a.At, latest)
		total.at = latest
		total.adds = true
	}
	return len(s.sums) - before
}

// sumOf returns the sum for a name, and starts one if there is none.
func (s *keySums) sumOf(name string) *sum {
	// Most keys get one page of ids, for which a scan is quicker than making a map.
	const longestScan = 64
	hash := value.Hash(name)
	at, known := s.index[name]
	if s.index == nil {
		at = slices.IndexFunc(s.sums, func(other sum) bool { return other.hash == hash && other.name == name })
		known = at >= 0
	}
	if known {
		return &s.sums[at]
	}
	s.sums = append(s.sums, sum{name: strings.Clone(name), hash: hash})
	if len(s.sums) > longestScan {
		if s.index == nil {
			s.index = map[string]int{}
		}
		for i := len(s.index); i < len(s.sums); i++ {
			s.index[s.sums[i].name] = i
		}
	}
	return &s.sums[len(s.sums)-1]
}
