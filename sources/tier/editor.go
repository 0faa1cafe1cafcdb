package tier

import (
	"context"
	"fmt"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// clearWithin is how long a shared cache may delay an event.
const clearWithin = 500 * time.Millisecond

// Editor applies events' actions to a source's lists, on a node that also serves them. Once Apply returns, that
// node's reads see the change. An Editor is safe for concurrent use.
type Editor struct {
	writer *Writer // each call works on a copy
	reader *Reader
	// keyLocks lets one caller at a time change a key on this node, so that swaps conflict only between nodes.
	keyLocks keyLocks
}

// NewEditor opens the stores that are needed to change a source that r reads.
func NewEditor(p *plan.Plan, s *plan.Source, r *Reader, lease *Lease) (*Editor, error) {
	for _, tier := range s.Storage {
		if supplied, ok := lease.pool.Supplied[tier.Store.Name]; ok && !store.CanSwap(supplied) {
			return nil, fmt.Errorf("events change %s, so the store %s has to be a sources.Swapper", s.Name, tier.Store.Name)
		}
	}
	w, err := NewWriter(p, s, lease)
	return &Editor{writer: w, reader: r}, err
}

// Check returns an error if the format of some storage tier cannot hold an id.
func (e *Editor) Check(id string) error {
	alone := value.Heap.NewCell(value.Value{Ref: value.Heap.Unscored([]string{id})})
	for _, tier := range e.writer.source.Storage {
		if _, err := tier.Format.Encode(e.writer.bare, alone); err != nil {
			return err
		}
	}
	return nil
}

// Apply makes an action's change to a list, for an event that happened to an item at some time. The item's id must have
// passed Check. Apply returns once every storage tier has the new list. After an error, some tiers may have it.
func (e *Editor) Apply(ctx context.Context, action plan.Action, keyPart, id string, at time.Time) error {
	unlock, err := e.keyLocks.lock(ctx, keyPart)
	if err != nil {
		return fmt.Errorf("waiting for other events of the same key: %w", err)
	}
	defer unlock()
	home := e.reader.sources[e.writer.source.Index].home()
	c := change{Writer: e.writer.copy(clearWithin), keyParts: []string{keyPart}, memory: &reservation{home: home}}
	defer c.memory.release()
	entry := value.Entry{ID: id, Score: float64(at.UnixMilli()) / 1000}
	c.edit = func(_ int, old *value.List) *value.List { return action.Edit(old, entry) }
	if e.ruledOut(keyPart) {
		if err := c.addToFiltersOnce(ctx); err != nil {
			return err
		}
	}
	done, err := c.applyInPlace(ctx, action, entry)
	if !done && err == nil {
		err = c.apply(ctx)
	}
	uncleared := c.cacheFailures() != nil
	e.eachReader(keyPart, func(s *source, keyPart string) { s.invalidate(keyPart, uncleared) })
	e.reader.invalidateInOtherReaders(e.writer.source, keyPart)
	return err
}

// applyInPlace asks the store itself to change a list that it keeps as a collection, and reports whether it did. That
// cannot work with several storage tiers, because a tier that lacks the list needs all of it.
func (c *change) applyInPlace(ctx context.Context, action plan.Action, entry value.Entry) (done bool, err error) {
	tier := c.source.Storage[0]
	if action.InPlace == nil || len(c.source.Storage) > 1 || !tier.Format.Kind.IsCollection() {
		return false, nil
	}
	write := *action.InPlace
	write.Key = tier.KeyOf(c.keyParts[0])
	alone := value.Heap.ListOf([]value.Entry{entry})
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
