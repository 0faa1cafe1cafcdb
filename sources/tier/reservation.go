package tier

import (
	"context"
	"fmt"

	"github.com/recod/recod/sources/store"
)

// reservation is the memory in which one event changes its list. Each store has its own share for events, so that
// events that wait for a slow store take no memory from pages. A nil reservation has no bound.
type reservation struct {
	home *backend
	held int64 // bytes
}

// editingCost returns about how many bytes it takes to decode stored lists, edit them and encode them again.
func editingCost(stored []store.Result) (bytes int64) {
	const perByte, perMember = 10, 256
	for _, s := range stored {
		bytes += int64(perByte*len(s.Bytes) + perMember*len(s.Members))
	}
	return bytes
}

// tryToCover grows the reservation to the given bytes if that needs no wait, and reports whether it has them.
func (r *reservation) tryToCover(bytes int64) bool {
	if r == nil {
		return true
	}
	bytes = min(bytes, r.home.share)
	if bytes <= r.held {
		return true
	}
	if !r.home.eventLists.TryAcquire(bytes - r.held) {
		return false
	}
	r.held = bytes
	return true
}

// await waits until the reservation has the given bytes, and some to spare in case the list grows meanwhile.
func (r *reservation) await(ctx context.Context, bytes int64) error {
	r.release() // Otherwise events could deadlock, each holding a part.
	bytes = min(bytes+bytes/8, r.home.share)
	if err := r.home.eventLists.Acquire(ctx, bytes); err != nil {
		return fmt.Errorf("waiting for the memory that other events are using: %w", err)
	}
	r.held = bytes
	return nil
}

func (r *reservation) release() {
	r.home.eventLists.Release(r.held)
	r.held = 0
}
