package tier

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/recod/recod/internal/bloom"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// Edit returns what a key is to hold in place of a list. That is empty for a key that is absent, or
// that is undecodable for the reason given. It may be called for one key many times.
type Edit func(at int, old *value.List, undecodable error) (*value.List, error)

// Change edits the lists with these fillings in place. Each is swapped for the very value that it was
// made from, so nothing that another node writes meanwhile is lost. done is told how many are.
func (w *Writer) Change(ctx context.Context, fillings []string, edit Edit, done func(int)) error {
	updates, err := w.enlist(ctx, w.Keys(fillings))
	for first := 0; first < len(fillings) && err == nil; first += chunkKeys {
		chunk := fillings[first:min(first+chunkKeys, len(fillings))]
		c := change{Writer: w, fillings: chunk, updates: updates, enlisted: true}
		c.edit = func(at int, old *value.List, undecodable error) (*value.List, error) {
			return edit(first+at, old, undecodable)
		}
		err = c.apply(ctx)
		done(first + len(chunk))
	}
	if err != nil {
		return err
	}
	return w.cacheFailures()
}

// Keys yields the keys that have these fillings, as Put takes them.
func (w *Writer) Keys(fillings []string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, filling := range fillings {
			if !yield(w.source.Key.Key(filling), nil) {
				return
			}
		}
	}
}

// change is the editing of some keys, in every storage tier.
type change struct {
	*Writer
	fillings []string
	edit     Edit

	updates []*bloom.Update
	// enlisted is set once the filters have been given the keys. Until then, they are taken to have those that exist.
	enlisted bool
	// below is what each key holds in the tier after the present one. That is what a read gives where this one misses.
	below []*value.List
}

func (c *change) apply(ctx context.Context) error {
	c.below = slices.Repeat([]*value.List{value.Empty}, len(c.fillings))
	for _, tier := range slices.Backward(c.source.Storage) {
		writeErr := c.applyIn(ctx, tier)
		announceErr := c.announce(ctx, tier, c.updates, c.fillings) // a write that failed may have been made all the same
		if err := cmp.Or(writeErr, announceErr); err != nil {
			return fmt.Errorf("store %s: %w", tier.Store.Name, err)
		}
	}
	return nil
}

func (c *change) applyIn(ctx context.Context, tier *plan.Tier) (err error) {
	const longestPause = 50 * time.Millisecond
	pending := make([]int, len(c.fillings))
	for at := range pending {
		pending[at] = at
	}
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if pending, err = c.try(ctx, tier, pending); len(pending) == 0 || err != nil {
			return err
		}
		select {
		case <-time.After(rand.N(pause)): // so that writers who keep meeting part
		case <-ctx.Done():
			return fmt.Errorf("others kept changing the key: %w", ctx.Err())
		}
	}
}

// try edits the keys at some positions, and returns those that another writer changed first.
func (c *change) try(ctx context.Context, tier *plan.Tier, positions []int) (again []int, err error) {
	keys, swaps, lists := make([]store.Key, len(positions)), make([]store.Write, len(positions)), make([]*value.List, len(positions))
	for i, at := range positions {
		keys[i] = tier.KeyOf(c.fillings[at])
	}
	for i, held := range store.ReadAll(ctx, c.stores[tier.Store], keys...) {
		if held.Err != nil {
			return nil, held.Err
		}
		if !held.Found {
			if err := c.enlistOnce(ctx); err != nil {
				return nil, err
			}
		}
		if lists[i], err = c.edited(tier, positions[i], held); err != nil {
			return nil, err
		}
		swaps[i] = store.SwapOf(keys[i], held)
		if err := c.encode(tier, &swaps[i], value.Heap.NewCell(value.Value{Ref: lists[i]})); err != nil {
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

func (c *change) edited(tier *plan.Tier, at int, held store.Result) (*value.List, error) {
	if !held.Found {
		return c.edit(at, c.below[at], nil)
	}
	cell, err := tier.Format.Decode(c.bare, held.Value)
	switch {
	case err != nil:
		return c.edit(at, value.Empty, err)
	case cell.State != value.Found: // JSON's null
		return c.edit(at, c.below[at], nil)
	}
	return c.edit(at, cell.List(), nil)
}

func (c *change) enlistOnce(ctx context.Context) (err error) {
	if !c.enlisted {
		c.updates, err = c.enlist(ctx, c.Keys(c.fillings))
		c.enlisted = err == nil
	}
	return err
}
