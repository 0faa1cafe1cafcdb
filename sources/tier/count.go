package tier

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// flushTimeout is how long the write of one chunk of sums may take.
const flushTimeout = 5 * time.Second

// Add adds to the node's sums for a key of a source that has counters. Flush writes them.
func (e *Editor) Add(keyPart string, a counter.Addition) { e.source().pending.Add(keyPart, a) }

// Pending returns the number of the source's sums that are not yet written.
func (e *Editor) Pending() int { return e.source().pending.Size() }

// Flush adds the node's sums to storage. A key that fails keeps its sums for the next Flush, and holds up no other key.
// Flush returns the first failure.
func (e *Editor) Flush(ctx context.Context) (err error) {
	sealed := e.source().pending.SealAll()
	// Neighbouring keys share pages in a store that keeps its keys in order, so each chunk reads and writes fewer pages.
	slices.SortFunc(sealed, func(a, b counter.Sealed) int { return strings.Compare(a.KeyPart, b.KeyPart) })
	for chunk := range slices.Chunk(sealed, e.writer.countersPerChunk()) {
		err = cmp.Or(err, e.writeSums(ctx, chunk))
	}
	return err
}

// FlushKey adds all the node's sums for one key to storage.
func (e *Editor) FlushKey(ctx context.Context, keyPart string) error {
	// A key has at most two sums: those that are sealed already, and those that were open at the call.
	for range 2 {
		sealed, ok, isLast := e.source().pending.Seal(keyPart)
		if !ok {
			return nil
		}
		if err := e.writeSums(ctx, []counter.Sealed{sealed}); err != nil || isLast {
			return err
		}
	}
	return nil
}

func (e *Editor) writeSums(ctx context.Context, chunk []counter.Sealed) (err error) {
	e.source().pending.Write(chunk, func(chunk []counter.Sealed) (written []counter.Sealed) {
		var keyParts []string
		for _, sealed := range chunk {
			keyParts = append(keyParts, sealed.KeyPart)
		}
		errs := e.changeCounts(ctx, keyParts, func(c *countChange, at int, stored []byte, fits counter.Fits) ([]byte, error) {
			return c.allCounters.Add(c.arena, stored, chunk[at], fits)
		})
		for at, sealed := range chunk {
			if errs[at] == nil {
				written = append(written, sealed)
			}
		}
		err = cmp.Or(errs...)
		return written
	})
	return err
}

// countEdit returns the new value for the key at a position of a countChange, or nil to leave the key as it is.
type countEdit func(c *countChange, at int, stored []byte, fits counter.Fits) ([]byte, error)

// changeCounts edits one chunk of keys, and has the node drop its copies of them. It returns the error of each key.
func (e *Editor) changeCounts(ctx context.Context, keyParts []string, edit countEdit) []error {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	c := &countChange{Writer: e.writer.copy(clearWithin), keyParts: keyParts, ruledOut: e.ruledOut}
	c.edit = func(at int, stored []byte, fits counter.Fits) ([]byte, error) { return edit(c, at, stored, fits) }
	_ = c.apply(ctx) // Its error is the first of c.errs.
	uncleared := c.cacheFailures() != nil
	for _, keyPart := range keyParts {
		e.invalidate(keyPart, uncleared)
	}
	return c.errs
}

// MergeCounts merges built values into the stored values with these key parts. Each count becomes the
// larger of the two or, if replaces is set, the built count. The other fields of a record are kept. A key expires as if its last
// write were the latest event of either value.
func (w *Writer) MergeCounts(ctx context.Context, keyParts []string, built func(at int) counter.Built, replaces bool, done func(int)) error {
	size := w.countersPerChunk()
	for first := 0; first < len(keyParts); first += size {
		c := &countChange{Writer: w, keyParts: keyParts[first:min(first+size, len(keyParts))], ruledOut: func(string) bool { return true }}
		c.backdates = w.source.Expires > 0
		c.edit = func(at int, stored []byte, fits counter.Fits) ([]byte, error) {
			return w.ownCounters.Merge(c.arena, stored, built(first+at), replaces, fits)
		}
		if err := c.apply(ctx); err != nil {
			return err
		}
		done(first + len(c.keyParts))
	}
	return w.cacheFailures()
}

// countersPerChunk returns how many of the source's keys are changed at once. It bounds the memory that long lists take.
func (w *Writer) countersPerChunk() int {
	const entriesPerChunk = 1_000_000
	return min(chunkKeys, entriesPerChunk/max(w.bare.Keep, 1))
}

// countChange is an edit of some keys that hold counters, which is applied to every storage tier. Each key succeeds or
// fails by itself.
type countChange struct {
	*Writer
	keyParts []string
	// edit returns the new value for the key at a position, or nil to leave the key as it is.
	edit func(at int, stored []byte, fits counter.Fits) ([]byte, error)
	// ruledOut reports whether a key that exists may be missing from a Bloom filter.
	ruledOut func(keyPart string) bool
	// backdates counts each key's life from the time of its counts, and not from the write.
	backdates bool

	arena   *value.Arena // reset for each key
	errs    []error      // by position
	below   [][]byte     // by position: the value in the tier after the current one, or nil
	updates []*bloom.Update
}

// countArenas lets flushes reuse their memory. A replay flushes for each visit, and would otherwise make mostly garbage.
var countArenas = sync.Pool{New: func() any { return new(value.Arena) }}

func (c *countChange) releaseArena() {
	const maxKept = 8 << 20
	if c.arena.Reset() <= maxKept {
		countArenas.Put(c.arena)
	}
}

// apply edits the tiers from the last to the first, so that a tier which lacks a key can start from the value below it.
// It returns the error of the first key that failed.
func (c *countChange) apply(ctx context.Context) error {
	c.arena = countArenas.Get().(*value.Arena)
	defer c.releaseArena()
	c.errs = make([]error, len(c.keyParts))
	c.below = make([][]byte, len(c.keyParts))
	for _, tier := range slices.Backward(c.source.Storage) {
		var positions []int
		for at, err := range c.errs {
			if err == nil {
				positions = append(positions, at)
			}
		}
		left := positions
		err := retryOnConflict(ctx, func() (bool, error) {
			left = c.try(ctx, tier, left)
			return len(left) == 0, nil
		})
		c.fail(tier, left, err)
		c.fail(tier, positions, c.afterWrite(ctx, tier, c.updates, c.keyParts))
	}
	return cmp.Or(c.errs...)
}

// fail records an error for the keys at some positions. It does nothing if err is nil.
func (c *countChange) fail(tier *plan.Tier, positions []int, err error) {
	if err == nil {
		return
	}
	err = fmt.Errorf("store %s: %w", tier.Store.Name, err)
	for _, at := range positions {
		c.errs[at] = cmp.Or(c.errs[at], err)
	}
}

// try edits the keys at the given positions once. It returns the positions that another writer changed meanwhile.
func (c *countChange) try(ctx context.Context, tier *plan.Tier, positions []int) (again []int) {
	keys := make([]store.Key, len(positions))
	for i, at := range positions {
		keys[i] = tier.KeyOf(c.keyParts[at])
	}
	var swaps []store.Write
	var swapped []int     // the position of each swap's key
	var unlisted []string // the key parts to add to the Bloom filters
	for i, held := range store.ReadAll(ctx, c.stores[tier.Store], keys...) {
		at := positions[i]
		swap, err := c.swapFor(tier, at, keys[i], held)
		c.fail(tier, positions[i:i+1], err)
		if swap.Bytes == nil {
			continue
		}
		swaps = append(swaps, swap)
		swapped = append(swapped, at)
		if len(c.filters) > 0 && (!held.Found || c.ruledOut(c.keyParts[at])) {
			unlisted = append(unlisted, c.keyParts[at])
		}
	}
	if unlisted != nil {
		updates, err := c.addToFilters(ctx, c.Keys(unlisted))
		if err != nil {
			c.fail(tier, swapped, err)
			return nil
		}
		c.updates = append(c.updates, updates...)
	}
	if swaps == nil {
		return nil
	}
	for i, outcome := range c.stores[tier.Store].Write(ctx, swaps) {
		switch {
		case outcome.Err != nil:
			c.fail(tier, swapped[i:i+1], outcome.Err)
		case outcome.Done:
			c.below[swapped[i]] = swaps[i].Bytes
		default:
			again = append(again, swapped[i])
		}
	}
	return again
}

// swapFor returns the write that edits what a tier holds for a key. The write has no Bytes if the key is to stay as it is.
func (c *countChange) swapFor(tier *plan.Tier, at int, key store.Key, held store.Result) (store.Write, error) {
	swap := store.SwapOf(key, held)
	swap.TTL = c.source.Expires
	old := swap.Old
	if old == nil {
		old = c.below[at]
	}
	if held.Err != nil || old == nil && c.source.CountsOnlyIfFound {
		return swap, held.Err
	}
	fits := func(data []byte) bool { return c.stores[tier.Store].Fits(key, store.Value{Bytes: data}) == nil }
	c.arena.Reset()
	edited, err := c.edit(at, old, fits)
	if err != nil {
		return swap, fmt.Errorf("the key %.100q: %w: %w", key.Name, ErrUndecodable, err)
	}
	if edited == nil {
		c.below[at] = old
	}
	swap.Bytes = edited
	if c.backdates && edited != nil {
		cell, err := native.Decode(c.bare, edited)
		if err != nil {
			return swap, err
		}
		swap.TTL = max(swap.TTL-time.Since(time.UnixMilli(c.bare.StampOf(cell).At)), time.Second)
	}
	return swap, nil
}
