package tier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Edit returns the list that replaces a key's old list. at is the key's position among the key parts given to Change.
// old is empty for an absent key. If the Edit returns old itself, nothing is written. An Edit may be called many times for one key.
type Edit func(at int, old *value.List) *value.List

// ErrUndecodable reports a stored value that is not of the source's type and format. Changing it would lose it.
var ErrUndecodable = errors.New("it cannot be read, so it was left as it is")

// Change edits the lists with these key parts in place. Each new list is written by compare-and-swap against the list
// that it was made from, so no concurrent write is lost. Change calls done with the number of keys finished so far.
func (w *Writer) Change(ctx context.Context, keyParts []string, edit Edit, done func(int)) error {
	updates, err := w.addToFilters(ctx, w.Keys(keyParts))
	for first := 0; first < len(keyParts) && err == nil; first += chunkKeys {
		chunk := keyParts[first:min(first+chunkKeys, len(keyParts))]
		c := change{Writer: w, keyParts: chunk, updates: updates, inFilters: true}
		c.edit = func(at int, old *value.List) *value.List { return edit(first+at, old) }
		err = c.apply(ctx)
		done(first + len(chunk))
	}
	if err != nil {
		return err
	}
	return w.cacheFailures()
}

// Keys yields the keys that have these key parts, as Put takes them.
func (w *Writer) Keys(keyParts []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, keyPart := range keyParts {
			if !yield(w.source.Key.Key(keyPart), nil) {
				return
			}
		}
	}
}

// change is an edit of some keys, which is applied to every storage tier.
type change struct {
	*Writer
	keyParts []string
	edit     Edit
	memory   *reservation // nil outside a daemon, where memory has no bound

	updates []*bloom.Update
	// inFilters is set once the keys have been added to the Bloom filters. A key that exists is assumed to be in them
	// already.
	inFilters bool
	// below has the list of each key in the tier after the current one. A read returns that list if the current tier
	// misses.
	below []*value.List
}

// apply edits the tiers from the last to the first, so that a tier which lacks a key can start from the list below it.
func (c *change) apply(ctx context.Context) error {
	c.below = slices.Repeat([]*value.List{value.Empty}, len(c.keyParts))
	for _, tier := range slices.Backward(c.source.Storage) {
		if err := c.finish(ctx, tier, c.applyIn(ctx, tier)); err != nil {
			return err
		}
	}
	return nil
}

// finish follows the writes to a tier. It clears the caches even after an error, because a write that failed may still
// have been applied.
func (c *change) finish(ctx context.Context, tier *plan.Tier, writeErr error) error {
	afterErr := c.afterWrite(ctx, tier, c.updates, c.keyParts)
	if err := cmp.Or(writeErr, afterErr); err != nil {
		return fmt.Errorf("store %s: %w", tier.Store.Name, err)
	}
	return nil
}

func (c *change) applyIn(ctx context.Context, tier *plan.Tier) error {
	pending := make([]int, len(c.keyParts))
	for at := range pending {
		pending[at] = at
	}
	return retryOnConflict(ctx, func() (done bool, err error) {
		pending, err = c.try(ctx, tier, pending)
		return len(pending) == 0, err
	})
}

// retryOnConflict repeats an attempt whose swaps can lose to other writers, until it is done or fails.
func retryOnConflict(ctx context.Context, attempt func() (done bool, err error)) error {
	for range retry.Attempts(ctx, time.Millisecond, 50*time.Millisecond) {
		if done, err := attempt(); done || err != nil {
			return err
		}
	}
	return fmt.Errorf("other writers kept changing the key: %w", ctx.Err())
}

// try edits the keys at the given positions once. It returns the positions that need another try.
func (c *change) try(ctx context.Context, tier *plan.Tier, positions []int) (again []int, err error) {
	keys := make([]store.Key, len(positions))
	for i, at := range positions {
		keys[i] = tier.KeyOf(c.keyParts[at])
	}
	stored := store.ReadAll(ctx, c.stores[tier.Store], keys...)
	if cost := editingCost(stored); !c.memory.tryToCover(cost) {
		// The lists are read again afterwards, so that none is held during the wait.
		return positions, c.memory.await(ctx, cost)
	}
	var swaps []store.Write
	var swapped []int       // the position of each swap's key
	var lists []*value.List // the list in each swap
	for i, held := range stored {
		at := positions[i]
		if held.Err != nil {
			return nil, held.Err
		}
		old, err := c.oldList(tier, at, held)
		if err != nil {
			return nil, fmt.Errorf("the key %.100q: %w: %w", keys[i].Name, ErrUndecodable, err)
		}
		list := c.edit(at, old)
		if list == old {
			c.below[at] = old
			continue
		}
		if !held.Found {
			if err := c.addToFiltersOnce(ctx); err != nil {
				return nil, err
			}
		}
		swap := store.SwapOf(keys[i], held)
		list, err = c.encodeToFit(tier, &swap, list)
		if err != nil {
			return nil, err
		}
		if c.NewKeyLife != nil && !held.Found {
			swap.TTL = max(c.NewKeyLife(list), time.Second)
		}
		swaps = append(swaps, swap)
		swapped = append(swapped, at)
		lists = append(lists, list)
	}
	if swaps == nil {
		return nil, nil
	}
	outcomes := c.stores[tier.Store].Write(ctx, swaps)
	for i, outcome := range outcomes {
		if outcome.Done {
			c.below[swapped[i]] = lists[i]
		} else {
			again = append(again, swapped[i])
		}
	}
	return again, store.FirstError(outcomes)
}

// oldList returns the list that an edit starts from: the one that the tier holds, or else the one below it.
func (c *change) oldList(tier *plan.Tier, at int, held store.Result) (*value.List, error) {
	cell, err := cellOf(tier, c.bare, held)
	switch {
	case err != nil:
		return nil, err
	case cell.State != value.Found:
		return c.below[at], nil
	}
	return cell.List(), nil
}

// encodeToFit sets a write's value to as much of a list as the store can hold, and returns that part. A history that
// has outgrown its store must still take new watches.
func (c *change) encodeToFit(tier *plan.Tier, write *store.Write, list *value.List) (*value.List, error) {
	for {
		err := c.encode(tier, write, value.Heap.NewCell(value.Value{Ref: list}))
		if !errors.Is(err, store.ErrTooLarge) || list.Len() <= 1 {
			return list, err
		}
		list = value.Heap.Take(list, list.Len()*49/50)
	}
}

func (c *change) addToFiltersOnce(ctx context.Context) (err error) {
	if !c.inFilters {
		c.updates, err = c.addToFilters(ctx, c.Keys(c.keyParts))
		c.inFilters = err == nil
	}
	return err
}
