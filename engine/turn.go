package engine

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/semaphore"
)

// awaitTurn acquires the turn for work that runs one at a time. If the turn does not come within wait, it returns busy.
func awaitTurn(ctx context.Context, turn *semaphore.Weighted, wait time.Duration, busy error) error {
	waiting, stopWaiting := context.WithTimeout(ctx, wait)
	defer stopWaiting()
	if turn.Acquire(waiting, 1) != nil {
		return cmp.Or(ctx.Err(), busy)
	}
	return nil
}
