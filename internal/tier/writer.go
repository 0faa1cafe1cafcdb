package tier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/recod/recod/internal/bloom"
	"github.com/recod/recod/internal/format"
	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// Writer changes what a source has in storage. It keeps the Bloom filters and shared caches true, of
// that source and of every other that reads the same keys. It is not safe for concurrent use.
type Writer struct {
	source  *plan.Source
	bare    *value.Schema // with no defaults, which a write must not turn into data
	aliases []alias
	stores  map[*plan.Store]store.Store
	filters map[*plan.Bloom]*bloom.Filter

	working map[*plan.Store]bool // whose latest chunk was written
	// clearWithin, unless it is 0, is how long the shared caches have for each clearing.
	clearWithin time.Duration

	// Piecemeal has Put let other writers in between its chunks, even where a store could take all or nothing.
	Piecemeal bool
	// Unbuilt are the filters that Put found not to have been built.
	Unbuilt []*plan.Bloom
	// uncleared is the first failure of each shared cache that has had one.
	uncleared map[*plan.Store]error
}

// NewWriter opens what is needed to change a source.
func NewWriter(p *plan.Plan, s *plan.Source, lease *Lease) (w *Writer, err error) {
	if s.Key == nil {
		return nil, fmt.Errorf("%s is computed from other sources, and has nothing stored", s.Name)
	}
	fields := slices.Clone(s.Schema.Fields)
	for i := range fields {
		fields[i].Default = value.Value{Nil: true}
		fields[i].HasDefault = true
	}
	w = &Writer{
		source: s, bare: value.NewSchema(s.Schema.Type, fields), aliases: aliasesOf(p, s),
		stores: map[*plan.Store]store.Store{}, filters: map[*plan.Bloom]*bloom.Filter{},
		working: map[*plan.Store]bool{}, uncleared: map[*plan.Store]error{},
	}
	for _, a := range w.aliases {
		stores := []*plan.Store{a.writes.Store}
		for _, cache := range a.source.Shared {
			stores = append(stores, cache.Store)
		}
		for _, s := range stores {
			if w.stores[s], err = lease.Store(s); err != nil {
				return nil, err
			}
		}
		if b := a.source.Bloom; b != nil {
			if w.filters[b], err = lease.Filter(b); err != nil {
				return nil, err
			}
		}
	}
	return w, nil
}

// copy returns a writer of the same stores that can be used beside w, and does not wait long for caches.
func (w *Writer) copy(clearWithin time.Duration) *Writer {
	other := *w
	other.working, other.uncleared, other.clearWithin = map[*plan.Store]bool{}, map[*plan.Store]error{}, clearWithin
	return &other
}

// Check returns why a tier could not hold one of the pairs, which are as Put takes them, or nil.
func (w *Writer) Check(pairs iter.Seq2[store.Pair, error]) error {
	for _, tier := range w.source.Storage {
		if _, allOrNothing := w.stores[tier.Store].(store.Transactor); allOrNothing && tier.Format.Kind == format.Native {
			continue // which holds anything, so a large file need not be gone through again
		}
		for _, err := range w.writes(tier, pairs) {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) writes(tier *plan.Tier, pairs iter.Seq2[store.Pair, error]) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		for pair, err := range pairs {
			var write store.Write
			if err == nil {
				write, err = w.write(tier, pair)
			}
			if !yield(write, err) {
				return
			}
		}
	}
}

func (w *Writer) write(tier *plan.Tier, pair store.Pair) (write store.Write, err error) {
	filling, _ := w.source.Key.FillingOf(pair.Key)
	if write.Key = tier.KeyOf(filling); tier.Format.Kind == format.Native {
		write.Bytes = slices.Clone(pair.Value)
		return write, unfit(tier, write, w.stores[tier.Store].Fits(write.Key, write.Value))
	}
	cell, err := native.Decode(w.bare, pair.Value)
	if err == nil {
		err = w.encode(tier, &write, cell)
	}
	return write, err
}

// encode gives a write the value of a cell, in a tier's format.
func (w *Writer) encode(tier *plan.Tier, write *store.Write, cell *value.Cell) (err error) {
	if write.Value, err = tier.Format.Encode(w.bare, cell); err != nil {
		return unfit(tier, *write, err)
	}
	return w.complete(tier, write)
}

// complete checks that a write's value fits. It marks an empty value that would vanish from Redis, where
// that means something else: a block list that was lost, or a record that was deleted.
func (w *Writer) complete(tier *plan.Tier, write *store.Write) error {
	mustStay := len(tier.Key.Placeholders) == 0 || w.bare.Type == value.RecordType
	if tier.Format.Kind.OfRedis() && len(write.Members) == 0 && mustStay {
		write.Members = []store.Member{tier.Format.EmptyMark()}
	}
	return unfit(tier, *write, w.stores[tier.Store].Fits(write.Key, write.Value))
}

func unfit(tier *plan.Tier, write store.Write, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s cannot hold %.100q as %s: %w", tier.Store.Name, write.Name, tier.Format.Kind, cause)
}

// Put stores pairs of the source's keys and native values in each storage tier. The keys are those of
// the pairs. It may go through either more than once.
func (w *Writer) Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	updates, err := w.enlist(ctx, keys)
	if err != nil {
		return err
	}
	for _, tier := range w.source.Storage {
		if err := w.putIn(ctx, tier, updates, keys, pairs); err != nil {
			return w.stoppedAt(tier, err)
		}
	}
	return w.cacheFailures()
}

// enlist adds keys to the filters, which comes before writing them.
func (w *Writer) enlist(ctx context.Context, keys iter.Seq2[string, error]) (updates []*bloom.Update, err error) {
	for b, filter := range w.filters {
		update := filter.Update(w.members(b, keys))
		if err := update.Apply(ctx); err != nil {
			return nil, fmt.Errorf("nothing was stored, since the filter would hide it: %w", err)
		}
		if updates = append(updates, update); update.Unbuilt {
			w.Unbuilt = append(w.Unbuilt, b)
		}
	}
	return updates, nil
}

func (w *Writer) putIn(ctx context.Context, tier *plan.Tier, updates []*bloom.Update,
	keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error],
) error {
	if transactor, ok := w.stores[tier.Store].(store.Transactor); ok && !w.Piecemeal {
		if err := transactor.PutAll(ctx, w.writes(tier, pairs)); err != nil {
			return err
		}
		if !slices.ContainsFunc(w.aliases, func(a alias) bool { return len(a.source.Shared) > 0 }) {
			return w.announce(ctx, tier, updates, nil)
		}
		return inChunks(keys, func(string) int { return 0 }, func(keys []string) error {
			return w.announce(ctx, tier, updates, fillingsOf(w.source.Key.FillingOf, keys))
		})
	}
	return inChunks(w.writes(tier, pairs), sizeOf, func(writes []store.Write) error {
		names := make([]string, len(writes))
		for i, write := range writes {
			names[i] = write.Name
		}
		err := w.writeChunk(ctx, tier.Store, writes) // after which some may have been made
		return errors.Join(err, w.announce(ctx, tier, updates, fillingsOf(tier.Key.FillingOf, names)))
	})
}

// Delete removes the keys with these fillings, and returns how many of them each storage tier had,
// up to any that failed.
func (w *Writer) Delete(ctx context.Context, fillings []string) (deleted []int, err error) {
	for _, tier := range w.source.Storage {
		count := 0
		for chunk := range slices.Chunk(fillings, chunkKeys) {
			writes := make([]store.Write, len(chunk))
			for i, filling := range chunk {
				writes[i] = store.Write{Op: store.Delete, Key: tier.KeyOf(filling)}
			}
			outcomes := w.stores[tier.Store].Write(ctx, writes)
			w.clearCaches(ctx, tier, chunk)
			if err := store.FirstError(outcomes); err != nil {
				return deleted, w.stoppedAt(tier, err)
			}
			count += len(slices.DeleteFunc(outcomes, func(o store.Outcome) bool { return !o.Done }))
		}
		deleted = append(deleted, count)
	}
	return deleted, w.cacheFailures()
}

func (w *Writer) stoppedAt(tier *plan.Tier, err error) error {
	if err = fmt.Errorf("store %s: %w", tier.Store.Name, err); tier != w.source.Storage[len(w.source.Storage)-1] {
		err = fmt.Errorf("%w; the tiers after it were not changed", err)
	}
	return errors.Join(err, w.cacheFailures())
}
