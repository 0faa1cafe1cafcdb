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

// Writers that collide take turns, or a writer far from the store would lose every swap to nearer ones.
// The turn is a key in the filter's store, and is only advice: the swaps alone keep the filter right.

const (
	turnKey = "turn"
	// longestTurn is how long a writer waits for one holder of the turn, which may have died.
	longestTurn = time.Second
	// longestPause is the most time between two tries for the turn.
	longestPause = 10 * time.Millisecond
	// mostSwaps is how often the holder of the turn tries to swap.
	mostSwaps = 200
)

// untilSwapped repeats an attempt whose swaps other writers can beat.
func (f *Filter) untilSwapped(ctx context.Context, attempt func() (swapped bool, err error)) error {
	holder, err := f.read(ctx, turnKey)
	if err != nil {
		return err
	}
	if holder == nil {
		if swapped, err := attempt(); swapped || err != nil {
			return err
		}
	}
	if err := f.takeTurn(ctx); err != nil {
		return err
	}
	defer f.endTurn(ctx)
	// Writers that began before the turn was taken can still come first.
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

// takeTurn waits until no writer has the turn, or one has had it for too long.
func (f *Filter) takeTurn(ctx context.Context) error {
	claim := store.Write{Op: store.Swap, Key: f.key(turnKey)}
	claim.Bytes = fmt.Appendf(nil, "%d %016x", formatVersion, rand.Uint64())
	var holder []byte
	heldSince := time.Now()
	for {
		// A claim does not wait for a read to find the turn free, so a distant writer has an even chance.
		outcome := f.home.Write(ctx, []store.Write{claim})[0]
		if outcome.Done || outcome.Err != nil {
			return outcome.Err
		}
		current, err := f.read(ctx, turnKey)
		if err != nil {
			return err
		}
		claim.Old = nil
		if !bytes.Equal(current, holder) {
			holder = current
			heldSince = time.Now()
		} else if time.Since(heldSince) > longestTurn {
			claim.Old = holder
		}
		if err := pause(ctx, longestPause); err != nil {
			return err
		}
	}
}

// endTurn frees the turn, even for a caller that has left. If it fails, the next writer waits for longestTurn.
func (f *Filter) endTurn(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestTurn)
	defer cancel()
	f.home.Write(ctx, []store.Write{{Op: store.Delete, Key: f.key(turnKey)}})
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
