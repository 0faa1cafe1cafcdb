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

// Prepender puts ids at the front of a source's lists, on a node that also serves them. Once Prepend returns, that
// node's reads see the id. A Prepender is safe for concurrent use.
type Prepender struct {
	writer *Writer // each call works on a copy
	reader *Reader
	// keyLocks lets one caller at a time change a key on this node, so that swaps conflict only between nodes.
	keyLocks keyLocks
}

// NewPrepender opens the stores that are needed to change a source that r reads.
func NewPrepender(p *plan.Plan, s *plan.Source, r *Reader, lease *Lease) (*Prepender, error) {
	for _, tier := range s.Storage {
		if supplied, ok := lease.pool.Supplied[tier.Store.Name]; ok && !store.CanSwap(supplied) {
			return nil, fmt.Errorf("events change %s, so the store %s has to be a sources.Swapper", s.Name, tier.Store.Name)
		}
	}
	w, err := NewWriter(p, s, lease)
	return &Prepender{writer: w, reader: r}, err
}

// Check returns an error if the format of some storage tier cannot hold an id.
func (p *Prepender) Check(id string) error {
	alone := value.Heap.NewCell(value.Value{Ref: value.Heap.Unscored([]string{id})})
	for _, tier := range p.writer.source.Storage {
		if _, err := tier.Format.Encode(p.writer.bare, alone); err != nil {
			return err
		}
	}
	return nil
}

// Prepend moves or adds an id to the front of a list, and cuts the list to keep entries. The id must have passed Check.
// Prepend returns once every storage tier has the new list. After an error, some tiers may have it.
func (p *Prepender) Prepend(ctx context.Context, keyPart, id string, at time.Time, keep int) error {
	unlock, err := p.keyLocks.lock(ctx, keyPart)
	if err != nil {
		return fmt.Errorf("waiting for other events of the same key: %w", err)
	}
	defer unlock()
	home := p.reader.sources[p.writer.source.Index].home()
	c := change{Writer: p.writer.copy(clearWithin), keyParts: []string{keyPart}, memory: &reservation{home: home}}
	defer c.memory.release()
	entry := value.Entry{ID: id, Score: float64(at.UnixMilli()) / 1000}
	c.edit = func(_ int, old *value.List) *value.List { return prepended(old, entry, keep) }
	if p.ruledOut(keyPart) {
		if err := c.addToFiltersOnce(ctx); err != nil {
			return err
		}
	}
	done, err := c.prependInPlace(ctx, entry, keep)
	if !done && err == nil {
		err = c.apply(ctx)
	}
	uncleared := c.cacheFailures() != nil
	p.eachReader(keyPart, func(s *source, keyPart string) { s.invalidate(keyPart, uncleared) })
	p.reader.invalidateInOtherReaders(p.writer.source, keyPart)
	return err
}

// prependInPlace asks the store itself to change a list that it keeps as a collection, and reports whether it did. That
// cannot work with several storage tiers, because a tier that lacks the list needs all of it.
func (c *change) prependInPlace(ctx context.Context, entry value.Entry, keep int) (done bool, err error) {
	tier := c.source.Storage[0]
	if len(c.source.Storage) > 1 || !tier.Format.Kind.IsCollection() {
		return false, nil
	}
	write := store.Write{Op: store.Prepend, Key: tier.KeyOf(c.keyParts[0]), Keep: keep}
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

// prepended returns a copy of a list with an entry moved or added to its front, cut to keep entries.
func prepended(old *value.List, front value.Entry, keep int) *value.List {
	entries := make([]value.Entry, 1, min(len(old.Entries)+1, keep))
	highest := 0.0
	for _, e := range old.Entries {
		if e.ID != front.ID && len(entries) < keep {
			entries = append(entries, e)
			// Nothing can go above a score of +inf, and events that tied with it would lose their order.
			if e.Score < format.InfiniteScore {
				highest = max(highest, e.Score)
			}
		}
	}
	front.Score = store.FrontScore(front.Score, highest)
	entries[0] = front
	return &value.List{Entries: entries}
}

// ruledOut reports whether a Bloom filter says that a key is absent. The key may still exist, if another program wrote
// it.
func (p *Prepender) ruledOut(keyPart string) (ruledOut bool) {
	p.eachReader(keyPart, func(s *source, keyPart string) {
		ruledOut = ruledOut || s.filter != nil && s.filter.Ask(s.filter.addresses, keyPart) == bloom.No
	})
	return ruledOut
}

// eachReader calls do for every source that reads a written key, with the key part by which that source reads it.
func (p *Prepender) eachReader(written string, do func(s *source, keyPart string)) {
	for _, a := range p.writer.aliases {
		if keyPart, ok := a.keyPartOf(written); ok {
			do(p.reader.sources[a.source.Index], keyPart)
		}
	}
}
