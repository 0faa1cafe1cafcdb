package bloom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/recod/recod/sources/store"
)

// Writers that collide take a lock, because otherwise a writer far from the store would lose every swap to nearer
// writers. The lock is a key in the filter's store. It is only advisory: the swaps alone keep the filter correct.

const (
	lockKey = "turn"
	// lockTimeout is how long a writer waits for one holder of the lock, because the holder may have died.
	lockTimeout = time.Second
	// longestPause is the longest time between two tries for the lock.
	longestPause = 10 * time.Millisecond
	// mostSwaps is how many times the holder of the lock tries to swap.
	mostSwaps = 200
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
	for tries := range mostSwaps {
		if swapped, err := attempt(); swapped || err != nil {
			return err
		}
		if err := pause(ctx, time.Duration(tries+1)*time.Millisecond); err != nil {
			return err
		}
	}
	return errors.New("other writers keep changing the filter")
}

// lock takes the lock, once it is free or one writer has held it for too long.
func (f *Filter) lock(ctx context.Context) error {
	claim := store.Write{Op: store.Swap, Key: f.key(lockKey)}
	claim.Bytes = fmt.Appendf(nil, "%d %016x", formatVersion, rand.Uint64())
	var holder []byte
	heldSince := time.Now()
	for {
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
		if err := pause(ctx, longestPause); err != nil {
			return err
		}
	}
}

// unlock releases the lock, even if the caller's context has ended. If that fails, the next writer waits for
// lockTimeout.
func (f *Filter) unlock(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	f.home.Write(ctx, []store.Write{{Op: store.Delete, Key: f.key(lockKey)}})
}

// pause sleeps for a random time. Jitter keeps colliding writers from retrying in step.
func pause(ctx context.Context, longest time.Duration) error {
	select {
	case <-time.After(rand.N(longest)):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for other writers of the filter: %w", ctx.Err())
	}
}
