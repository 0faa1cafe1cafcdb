package tier

import (
	"context"
	"fmt"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// clearWithin is how long a shared cache may delay an event.
const clearWithin = 500 * time.Millisecond

// Editor applies events' actions to a source, on a node that also serves it. Once a call returns, that node's reads see
// the change. An Editor is safe for concurrent use.
type Editor struct {
	writer *Writer // each call works on a copy
	reader *Reader
	// keyLocks lets one caller at a time change a key on this node, so that swaps conflict only between nodes.
	keyLocks keyLocks
}

// NewEditor opens the stores that are needed to change a source, in the tiers that r reads it from.
func NewEditor(r *Reader, planned *plan.Source) (*Editor, error) {
	s := r.plan.Sources[planned.Index]
	for _, tier := range s.Storage {
		if supplied, ok := r.pool.Supplied[tier.Store.Name]; ok && !store.CanSwap(supplied) {
			return nil, fmt.Errorf("events change %s, so the store %s has to be a sources.Swapper", s.Name, tier.Store.Name)
		}
	}
	w, err := NewWriter(r.plan, s, r.lease)
	return &Editor{writer: w, reader: r}, err
}

// source returns the Editor's source as its Reader has it.
func (e *Editor) source() *source { return e.reader.sources[e.writer.source.Index] }

// Home returns the source's first storage tier's store, and its declaration.
func (e *Editor) Home() (store.Store, *store.Declaration) {
	first := e.source().storage[0]
	return first.store, first.Store
}

// Check returns an error if the format of some storage tier cannot hold an id.
func (e *Editor) Check(id string) error {
	for _, tier := range e.writer.source.Storage {
		if tier.Format.Kind == format.Native { // It holds any id.
			continue
		}
		alone := value.Heap.NewCell(value.Value{Ref: value.Heap.Unscored([]string{id})})
		if _, err := tier.Format.Encode(e.writer.bare, alone); err != nil {
			return err
		}
	}
	return nil
}

// Apply makes an action's change to a list that is not a counter. The ids must have passed Check. Apply returns once every
// storage tier has the new list. After an error, some tiers may have it.
func (e *Editor) Apply(ctx context.Context, effect plan.Effect, keyPart string, listChange plan.ListChange) error {
	unlock, err := e.keyLocks.lock(ctx, keyPart)
	if err != nil {
		return fmt.Errorf("waiting for other events of the same key: %w", err)
	}
	defer unlock()
	c := change{Writer: e.writer.copy(clearWithin), keyParts: []string{keyPart}, memory: &reservation{home: e.source().home()}}
	defer c.memory.release()
	c.edit = func(_ int, old *value.List) *value.List { return effect.Edit(old, listChange) }
	if effect.Inserts() && e.ruledOut(keyPart) {
		if err := c.addToFiltersOnce(ctx); err != nil {
			return err
		}
	}
	done, err := c.applyInPlace(ctx, effect, listChange)
	if !done && err == nil {
		err = c.apply(ctx)
	}
	e.invalidate(keyPart, c.cacheFailures() != nil)
	return err
}

// invalidate makes this node drop what it knows about a key that has been written. uncleared says that a shared cache may
// still hold the old value.
func (e *Editor) invalidate(keyPart string, uncleared bool) {
	e.eachReader(keyPart, func(s *source, keyPart string) { s.invalidate(keyPart, uncleared) })
	e.reader.invalidateInOtherReaders(e.writer.source, keyPart)
}

// applyInPlace asks the store itself to change a list that it keeps as a collection, and reports whether it did. That
// cannot work with several storage tiers, because a tier that lacks the list needs all of it.
func (c *change) applyInPlace(ctx context.Context, effect plan.Effect, listChange plan.ListChange) (done bool, err error) {
	tier := c.source.Storage[0]
	isSimple := len(listChange.IDs) == 1 && !listChange.Late
	if effect.InPlace == nil || !isSimple || len(c.source.Storage) > 1 || !tier.Format.Kind.IsCollection() {
		return false, nil
	}
	write := *effect.InPlace
	write.Key = tier.KeyOf(c.keyParts[0])
	alone := value.Heap.ListOf([]value.Entry{{ID: listChange.IDs[0], Score: listChange.Seconds}})
	if err := c.encode(tier, &write, value.Heap.NewCell(value.Value{Ref: alone})); err != nil {
		return false, err
	}
	outcome := c.stores[tier.Store].Write(ctx, []store.Write{write})[0]
	if !outcome.Done && outcome.Err == nil {
		return false, nil
	}
	return true, c.finish(ctx, tier, outcome.Err)
}

// ruledOut reports whether a Bloom filter says that a key is absent. The key may still exist, if another program wrote
// it.
func (e *Editor) ruledOut(keyPart string) (ruledOut bool) {
	e.eachReader(keyPart, func(s *source, keyPart string) {
		ruledOut = ruledOut || s.filter != nil && s.filter.Ask(s.filter.addresses, keyPart) == bloom.No
	})
	return ruledOut
}

// eachReader calls do for every source that reads a written key, with the key part by which that source reads it.
func (e *Editor) eachReader(written string, do func(s *source, keyPart string)) {
	for _, a := range e.writer.aliases {
		if keyPart, ok := a.keyPartOf(written); ok {
			do(e.reader.sources[a.source.Index], keyPart)
		}
	}
}
