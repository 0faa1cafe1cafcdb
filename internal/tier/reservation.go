package tier

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/store"
)

// reservation is one event's part of limit.EventBytes. Events have a budget of their own, and wait for it,
// so that those behind a slow store take nothing from pages. A nil reservation has no bound.
type reservation struct {
	room *semaphore.Weighted
	held int64
}

func (p *Pool) newReservation() *reservation {
	p.eventRoomOnce.Do(func() { p.eventRoom = semaphore.NewWeighted(limit.EventBytes) })
	return &reservation{room: p.eventRoom}
}

// editingCost returns about how many bytes it takes to decode stored lists, edit them and encode them again.
func editingCost(stored []store.Result) (bytes int64) {
	const perByte, perMember = 10, 256
	for _, s := range stored {
		bytes += int64(perByte*len(s.Bytes) + perMember*len(s.Members))
	}
	return min(bytes, limit.EventBytes)
}

// tryToCover reports whether the reservation has so many bytes, or can have them at once.
func (r *reservation) tryToCover(bytes int64) bool {
	if r == nil || bytes <= r.held {
		return true
	}
	if !r.room.TryAcquire(bytes - r.held) {
		return false
	}
	r.held = bytes
	return true
}

// await waits until the reservation has so many bytes, and some to spare for a list that has grown meanwhile.
func (r *reservation) await(ctx context.Context, bytes int64) error {
	r.release() // or events could wait for each other
	bytes = min(bytes+bytes/8, limit.EventBytes)
	if err := r.room.Acquire(ctx, bytes); err != nil {
		return fmt.Errorf("waiting for the memory that other events are using: %w", err)
	}
	r.held = bytes
	return nil
}

func (r *reservation) release() {
	r.room.Release(r.held)
	r.held = 0
}
