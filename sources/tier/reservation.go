package tier

import (
	"context"
	"fmt"

	"github.com/recod/recod/sources/store"
)

// reservation is the memory in which one event changes its list. The events of each store wait for memory of
// their own, so that those behind a slow store take nothing from pages. A nil reservation has no bound.
type reservation struct {
	home *link
	held int64
}

// editingCost returns about how many bytes it takes to decode stored lists, edit them and encode them again.
func editingCost(stored []store.Result) (bytes int64) {
	const perByte, perMember = 10, 256
	for _, s := range stored {
		bytes += int64(perByte*len(s.Bytes) + perMember*len(s.Members))
	}
	return bytes
}

// tryToCover reports whether the reservation has so many bytes, or can have them at once.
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

// await waits until the reservation has so many bytes, and some to spare for a list that has grown meanwhile.
func (r *reservation) await(ctx context.Context, bytes int64) error {
	r.release() // or events could wait for each other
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
