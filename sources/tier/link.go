package tier

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/sources/store"
)

// link is a store as a Reader uses it, with the work that waits for it.
type link struct {
	store store.Store
	work  *sync.WaitGroup

	// share bounds the bytes of each of the next three, so that a slow store starves no other.
	share       int64
	largeReads  *semaphore.Weighted
	eventLists  *semaphore.Weighted
	flightBytes atomic.Int64 // of the sources whose home it is

	// The fills that wait for it.
	mu      sync.Mutex
	queue   []fill
	bytes   int
	workers int
}

func newLink(s store.Store, work *sync.WaitGroup, share int64) *link {
	return &link{store: s, work: work, share: share, largeReads: semaphore.NewWeighted(share), eventLists: semaphore.NewWeighted(share)}
}

// home returns the source's first storage tier, whose share of memory its flights and events use.
func (s *source) home() *link { return s.storage[0].link }
