package local

import (
	"sync"
	"sync/atomic"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/value"
)

// generations numbers the ids of the cache's lists, and reclaims the numbers as the catalogue changes.
//
// When the current generation is full, the next begins, and the ids that are still in use get new numbers. The full generation
// is kept to read the lists that have its numbers. A third begins only once those lists have expired, so no cached list is
// ever lost. Until then, a list that has a new id is cached with its ids as text.
type generations struct {
	bytes int // the memory that each generation may take

	mu                sync.Mutex // held to number a list, or to begin a generation
	current, previous atomic.Pointer[generation]
}

type generation struct {
	*value.Numbering
	serial uint32
	// neededUntil is when the last encoded list that has these numbers expires. It is guarded by generations.mu.
	neededUntil int64
}

// generationBytes returns the memory for each of the two generations, given that of the cache's encoded part.
func generationBytes(encoded int) int { return min(encoded/32, 128<<20) }

func newGenerations(bytes int) *generations {
	g := &generations{bytes: bytes}
	g.current.Store(&generation{Numbering: value.NewNumbering(bytes)})
	return g
}

// number returns a copy of a list that has numbers, and their generation's serial. The generation lasts until at least
// neededUntil. The list is nil if there is no room for its ids.
func (g *generations) number(list *value.List, neededUntil int64) (_ *value.List, serial uint32) {
	current := g.current.Load()
	numbered := current.Number(list)

	g.mu.Lock()
	defer g.mu.Unlock()
	if numbered == nil && current == g.current.Load() && g.canBegin() {
		current = g.begin()
		numbered = current.Number(list)
	}
	if numbered == nil || current != g.current.Load() {
		return nil, 0
	}
	current.neededUntil = max(current.neededUntil, neededUntil)
	return numbered, current.serial
}

func (g *generations) canBegin() bool {
	previous := g.previous.Load()
	return previous == nil || previous.neededUntil < clock.Now()
}

// begin starts a generation, and releases the one before the current.
func (g *generations) begin() *generation {
	full := g.current.Load()
	if released := g.previous.Swap(full); released != nil {
		released.Release()
	}
	next := &generation{Numbering: value.NewNumbering(g.bytes), serial: full.serial + 1}
	g.current.Store(next)
	return next
}

// numbering returns the numbers of a generation, or nil if it has been released.
func (g *generations) numbering(serial uint32) *value.Numbering {
	if current := g.current.Load(); current.serial == serial {
		return current.Numbering
	}
	if previous := g.previous.Load(); previous != nil && previous.serial == serial {
		return previous.Numbering
	}
	return nil
}
