package tier

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/sources/store"
)

// backend is an open store as a Reader uses it, with the store's memory limits and its queue of fills.
type backend struct {
	store    store.Store
	declared *store.Declaration
	work     *sync.WaitGroup

	// share bounds the bytes of each of the next three fields, so that a slow store starves no other store.
	share       int64
	largeReads  *semaphore.Weighted // the answers of large batches
	eventLists  *semaphore.Weighted // the lists that events are changing
	flightBytes atomic.Int64        // the flights of the sources whose home this store is

	// mu guards the queue of fills, its size in bytes, and the number of workers that write it.
	mu      sync.Mutex
	queue   []fill
	bytes   int
	workers int
}

func newBackend(s store.Store, work *sync.WaitGroup, share int64) *backend {
	return &backend{store: s, work: work, share: share, largeReads: semaphore.NewWeighted(share), eventLists: semaphore.NewWeighted(share)}
}

// home returns the store of the source's first storage tier. The source's flights and events use that store's share of
// memory.
func (s *source) home() *backend { return s.storage[0].backend }
