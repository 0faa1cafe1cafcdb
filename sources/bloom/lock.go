package bloom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

// Writers that collide take a lock, because otherwise a writer far from the store would lose every swap to nearer
// writers. The lock is a key in the filter's store. It is only advisory: the swaps alone keep the filter correct.

const (
	lockKey = "turn"
	// lockTimeout is how long a writer waits for one holder of the lock, because the holder may have died.
	lockTimeout = time.Second
	// maxLockPause is the longest time between two tries for the lock.
	maxLockPause = 10 * time.Millisecond
	// maxSwaps is how many times the holder of the lock tries to swap.
	maxSwaps = 200
)

// retryOnConflict repeats an attempt whose swaps can lose to other writers, until it succeeds or fails. It takes the
// lock only if the lock is in use, or the first attempt loses.
func (f *Filter) retryOnConflict(ctx context.Context, attempt func() (swapped bool, err error)) error {
	holder, err := f.read(ctx, lockKey)
	if err != nil {
		return err
	}
	if holder == nil {
		if swapped, err := attempt(); swapped || err != nil {
			return err
		}
	}
	if err := f.lock(ctx); err != nil {
		return err
	}
	defer f.unlock(ctx)
	// Writers that began before the lock was taken can still win a swap.
	for tries := range retry.Attempts(ctx, time.Millisecond, 100*time.Millisecond) {
		if swapped, err := attempt(); swapped || err != nil {
			return err
		}
		if tries == maxSwaps {
			return errors.New("other writers keep changing the filter")
		}
	}
	return errWaiting(ctx)
}

// lock takes the lock, once it is free or one writer has held it for too long.
func (f *Filter) lock(ctx context.Context) error {
	claim := store.Write{Op: store.Swap, Key: f.key(lockKey)}
	claim.Bytes = fmt.Appendf(nil, "%d %016x", formatVersion, rand.Uint64())
	var holder []byte
	heldSince := time.Now()
	for range retry.Attempts(ctx, maxLockPause, maxLockPause) {
		// The claim is made without first reading that the lock is free, so that a distant writer has an even chance.
		outcome := f.home.Write(ctx, []store.Write{claim})[0]
		if outcome.Done || outcome.Err != nil {
			return outcome.Err
		}
		current, err := f.read(ctx, lockKey)
		if err != nil {
			return err
		}
		claim.Old = nil
		if !bytes.Equal(current, holder) {
			holder = current
			heldSince = time.Now()
		} else if time.Since(heldSince) > lockTimeout {
			claim.Old = holder
		}
	}
	return errWaiting(ctx)
}

// unlock releases the lock, even if the caller's context has ended. If that fails, the next writer waits for
// lockTimeout.
func (f *Filter) unlock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	f.home.Write(ctx, []store.Write{{Op: store.Delete, Key: f.key(lockKey)}})
}

func errWaiting(ctx context.Context) error {
	return fmt.Errorf("waiting for other writers of the filter: %w", ctx.Err())
}
