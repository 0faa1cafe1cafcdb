package tier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Edit returns the list that a key is to hold in place of the old one, which is empty for a key that
// is absent. It may be called for one key many times.
type Edit func(at int, old *value.List) *value.List

// ErrUndecodable is a stored value that a change would lose, since it is not of the source's type and format.
var ErrUndecodable = errors.New("it cannot be read, so it was left as it is")

// Change edits the lists with these key parts in place. Each is swapped for the very value that it was
// made from, so nothing that another node writes meanwhile is lost. done is told how many are.
func (w *Writer) Change(ctx context.Context, keyParts []string, edit Edit, done func(int)) error {
	updates, err := w.enlist(ctx, w.Keys(keyParts))
	for first := 0; first < len(keyParts) && err == nil; first += chunkKeys {
		chunk := keyParts[first:min(first+chunkKeys, len(keyParts))]
		c := change{Writer: w, keyParts: chunk, updates: updates, enlisted: true}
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

// change is the editing of some keys, in every storage tier.
type change struct {
	*Writer
	keyParts []string
	edit     Edit
	memory   *reservation // nil for a command

	updates []*bloom.Update
	// enlisted is set once the filters have been given the keys. Until then, they are taken to have those that exist.
	enlisted bool
	// below is what each key holds in the tier after the present one. That is what a read gives where this one misses.
	below []*value.List
}

func (c *change) apply(ctx context.Context) error {
	c.below = slices.Repeat([]*value.List{value.Empty}, len(c.keyParts))
	for _, tier := range slices.Backward(c.source.Storage) {
		if err := c.finish(ctx, tier, c.applyIn(ctx, tier)); err != nil {
			return err
		}
	}
	return nil
}

// finish follows the writes to a tier. It clears the caches even after an error, since a write that
// failed may have been made all the same.
func (c *change) finish(ctx context.Context, tier *plan.Tier, writeErr error) error {
	announceErr := c.announce(ctx, tier, c.updates, c.keyParts)
	if err := cmp.Or(writeErr, announceErr); err != nil {
		return fmt.Errorf("store %s: %w", tier.Store.Name, err)
	}
	return nil
}

func (c *change) applyIn(ctx context.Context, tier *plan.Tier) error {
	pending := make([]int, len(c.keyParts))
	for at := range pending {
		pending[at] = at
	}
	return untilSwapped(ctx, func() (done bool, err error) {
		pending, err = c.try(ctx, tier, pending)
		return len(pending) == 0, err
	})
}

// untilSwapped repeats an attempt whose swaps other writers can beat.
func untilSwapped(ctx context.Context, attempt func() (done bool, err error)) error {
	const longestPause = 50 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if done, err := attempt(); done || err != nil {
			return err
		}
		select {
		case <-time.After(rand.N(pause)): // Jitter keeps colliding writers from retrying in step.
		case <-ctx.Done():
			return fmt.Errorf("others kept changing the key: %w", ctx.Err())
		}
	}
}

// try edits the keys at some positions, and returns those that another writer changed first.
func (c *change) try(ctx context.Context, tier *plan.Tier, positions []int) (again []int, err error) {
	keys := make([]store.Key, len(positions))
	swaps := make([]store.Write, len(positions))
	lists := make([]*value.List, len(positions))
	for i, at := range positions {
		keys[i] = tier.KeyOf(c.keyParts[at])
	}
	stored := store.ReadAll(ctx, c.stores[tier.Store], keys...)
	if cost := editingCost(stored); !c.memory.tryToCover(cost) {
		return positions, c.memory.await(ctx, cost) // The lists are read again, so that waiting holds none.
	}
	for i, held := range stored {
		if held.Err != nil {
			return nil, held.Err
		}
		if !held.Found {
			if err := c.enlistOnce(ctx); err != nil {
				return nil, err
			}
		}
		old, err := c.oldList(tier, positions[i], held)
		if err != nil {
			return nil, fmt.Errorf("the key %.100q: %w: %w", keys[i].Name, ErrUndecodable, err)
		}
		swaps[i] = store.SwapOf(keys[i], held)
		lists[i], err = c.encodeToFit(tier, &swaps[i], c.edit(positions[i], old))
		if err != nil {
			return nil, err
		}
	}
	outcomes := c.stores[tier.Store].Write(ctx, swaps)
	for i, outcome := range outcomes {
		if outcome.Done {
			c.below[positions[i]] = lists[i]
		} else {
			again = append(again, positions[i])
		}
	}
	return again, store.FirstError(outcomes)
}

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

// encodeToFit gives a write as much of a list as the store can hold. A history that has outgrown its
// store must still take new watches.
func (c *change) encodeToFit(tier *plan.Tier, write *store.Write, list *value.List) (*value.List, error) {
	for {
		err := c.encode(tier, write, value.Heap.NewCell(value.Value{Ref: list}))
		if !errors.Is(err, store.ErrTooLarge) || len(list.Entries) <= 1 {
			return list, err
		}
		list = value.Heap.Take(list, len(list.Entries)*49/50)
	}
}

func (c *change) enlistOnce(ctx context.Context) (err error) {
	if !c.enlisted {
		c.updates, err = c.enlist(ctx, c.Keys(c.keyParts))
		c.enlisted = err == nil
	}
	return err
}
