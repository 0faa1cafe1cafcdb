package tier

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/internal/clock"
)

// ledger says which keys this node has written, so that a read which began before a write neither
// answers a request that came after it, nor is cached. It belongs to the pool, since that read may be
// under other rules than the write.
//
// Keys share its lines, which bounds it. A write of one key can so cost another a second read.
type ledger [4096]ledgerLine

type ledgerLine struct {
	writes atomic.Uint64
	// mu makes a write and its removal from the local cache one step, and so a check and a put.
	mu        sync.Mutex
	uncleared []unclearedWrite // the latest few
}

const unclearedPerLine = 64

// unclearedWrite is one that a shared cache was not told of.
type unclearedWrite struct {
	key uint64
	at  int64 // by package clock
}

func (s *source) ledgerKey(keyPart string) (key uint64, line *ledgerLine) {
	key = xxhash.Sum64String(s.Name) ^ xxhash.Sum64String(keyPart)
	return key, &s.ledger[key%uint64(len(s.ledger))]
}

// supersede has this node forget all that it knows of a key, which storage now has anew.
func (s *source) supersede(keyPart string, uncleared bool) {
	if s.filter != nil {
		s.filter.Admit(keyPart)
	}
	key, line := s.ledgerKey(keyPart)
	line.mu.Lock()
	defer line.mu.Unlock()
	if uncleared {
		line.uncleared = slices.DeleteFunc(line.uncleared, func(w unclearedWrite) bool { return w.key == key })
		if len(line.uncleared) == unclearedPerLine {
			line.uncleared = slices.Delete(line.uncleared, 0, 1)
		}
		line.uncleared = append(line.uncleared, unclearedWrite{key, clock.Now()})
	}
	line.writes.Add(1)
	if s.cache != nil {
		s.cache.Remove(s.cache.space, keyPart)
	}
}

// superseded reports whether the flight's key may have been written since it began.
func (f *flight) superseded() bool { return f.line.writes.Load() != f.writes }

// outdated reports whether this node knows a shared cache's entry to be from before a write.
func (f *flight) outdated(e entry) bool {
	f.line.mu.Lock()
	defer f.line.mu.Unlock()
	return slices.ContainsFunc(f.line.uncleared, func(w unclearedWrite) bool { return w.key == f.key && e.readAt <= w.at })
}
