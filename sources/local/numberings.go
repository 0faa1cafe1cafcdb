package local

import (
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

// numberings gives numbers to the ids of the cache's lists, and reclaims them as the catalogue changes.
//
// When the current numbering is full, the next begins, and the ids that are still in use get new numbers. The full numbering
// is kept, to read the lists that have its numbers. A third begins only once those lists have expired, so no cached list is
// ever lost. Until then, a list that has a new id is cached with its ids as text.
type numberings struct {
	bytes int // the memory that each numbering may take

	mu                sync.Mutex // held to begin a numbering, or to change a neededUntil
	current, previous atomic.Pointer[numbering]
}

type numbering struct {
	*value.Numbering
	// serial stands for the numbering in an encoded list.
	serial uint32
	// neededUntil is when the last encoded list that has these numbers expires.
	neededUntil int64
}

// numberingBytes returns the memory for each of the two numberings, given that of the cache's encoded part.
func numberingBytes(encoded int) int { return min(encoded/32, 128<<20) }

func newNumberings(bytes int) *numberings {
	n := &numberings{bytes: bytes}
	n.current.Store(&numbering{Numbering: value.NewNumbering(bytes)})
	return n
}

// number returns a copy of a list that has numbers, and the serial of their numbering, which lasts until at least neededUntil.
// The list is nil if it is too long, or there is no room for its ids.
func (n *numberings) number(list *value.List, neededUntil int64) (_ *value.List, serial uint32) {
	if list.Len() > n.longestList() {
		return nil, 0
	}
	current := n.current.Load()
	numbered := current.Number(list)

	n.mu.Lock()
	defer n.mu.Unlock()
	if current != n.current.Load() { // Another list has begun the next numbering meanwhile.
		return nil, 0
	}
	if numbered == nil && n.canBegin() {
		current = n.begin()
		numbered = current.Number(list)
	}
	if numbered != nil {
		current.neededUntil = max(current.neededUntil, neededUntil)
	}
	return numbered, current.serial
}

// longestList returns about a quarter of the ids that a numbering holds. A longer list could use up both numberings at one put, and
// leave the other lists with none until they expire.
func (n *numberings) longestList() int { return n.bytes / 256 }

func (n *numberings) canBegin() bool {
	previous := n.previous.Load()
	return previous == nil || previous.neededUntil < clock.Now()
}

// begin starts the next numbering, and releases the one before the current.
func (n *numberings) begin() *numbering {
	full := n.current.Load()
	if expired := n.previous.Swap(full); expired != nil {
		expired.Release()
	}
	next := &numbering{Numbering: value.NewNumbering(n.bytes), serial: full.serial + 1}
	n.current.Store(next)
	return next
}

// withSerial returns a numbering, or nil if it has been released.
func (n *numberings) withSerial(serial uint32) *value.Numbering {
	for _, kept := range [...]*numbering{n.current.Load(), n.previous.Load()} {
		if kept != nil && kept.serial == serial {
			return kept.Numbering
		}
	}
	return nil
}
