package tier

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

// ledger says which keys this node has written, so that a read which began before a write neither
// answers a request that came after it, nor is cached. It belongs to the pool, since that read may be
// under other rules than the write.
//
// Keys share its lines, which bounds it. A write of one key can so cost another a second read.
type ledger [4096]ledgerLine

type ledgerLine struct {
	// mu makes a write and its removal from the local cache one step, and so a check and a put.
	mu     sync.Mutex
	writes atomic.Uint64
	// distrusted is the time of the last write that a shared cache was not told of, in Unix milliseconds.
	distrusted atomic.Int64
}

func (s *source) line(filling string) *ledgerLine {
	return &s.ledger[(xxhash.Sum64String(s.Name)^xxhash.Sum64String(filling))%uint64(len(s.ledger))]
}

// supersede has this node forget all that it knows of a key, which storage now has anew.
func (s *source) supersede(filling string, sharedCacheIsStale bool) {
	if s.filter != nil {
		s.filter.Admit(filling)
	}
	line := s.line(filling)
	line.mu.Lock()
	defer line.mu.Unlock()
	if sharedCacheIsStale {
		line.distrusted.Store(time.Now().UnixMilli())
	}
	if line.writes.Add(1); s.cache != nil {
		s.cache.Remove(&s.cache.space, filling)
	}
}

// superseded reports whether the flight's key may have been written since it began.
func (f *flight) superseded() bool { return f.line.writes.Load() != f.writes }
