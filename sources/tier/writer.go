package tier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/changelog"
	"github.com/recod/recod/sources/counter"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Writer changes what a source has in storage. It keeps the Bloom filters and shared caches consistent, for that source
// and for every other source that reads the same keys. A Writer is not safe for concurrent use.
type Writer struct {
	plan    *plan.Plan
	source  *plan.Source
	bare    *value.Schema // the source's schema, with no defaults
	whole   *value.Schema // bare, with the fields that other sources keep in the same records
	lease   *Lease
	aliases []alias
	stores  map[*store.Declaration]store.Store
	filters map[*plan.Bloom]*bloom.Filter

	// logs are the change logs of the tiers that are indexed. derived writes the sources that are made from the records.
	logs      []*changelog.Log
	derived   []*Writer
	isDerived bool // the Writer is in the derived of another

	// ownCounters changes the source's own counters, and allCounters also those that other sources keep in the same records.
	ownCounters, allCounters counter.Codec

	requiresFields bool // whether the source has a required field

	// working marks the stores that accepted their latest chunk. Only writes to those stores are retried.
	working map[*store.Declaration]bool
	// clearWithin, unless it is 0, is how long the shared caches have for each clearing.
	clearWithin time.Duration
	// node, unless it is nil, is the Reader of this process, which must see each write at once.
	node *Reader

	// NewKeyLife, if set, gives the time until a key that Change creates expires, in place of the source's Expires.
	NewKeyLife func(*value.List) time.Duration

	// ReplacesAll says that the caller will remove the keys that it does not put, so their vectors may have another length.
	ReplacesAll bool

	// Unbuilt lists the Bloom filters that Put found had never been built.
	Unbuilt []*plan.Bloom
	// uncleared has the first error of each shared cache that could not be cleared.
	uncleared map[*store.Declaration]error
}

// NewWriter opens the stores and Bloom filters that are needed to change a source.
func NewWriter(p *plan.Plan, s *plan.Source, lease *Lease) (*Writer, error) {
	if err := CheckWritable(s); err != nil {
		return nil, err
	}
	return openWriter(p, s, lease)
}

// openWriter is like NewWriter, but also accepts a source that a query reads, for callers that read it or clear its caches.
func openWriter(p *plan.Plan, s *plan.Source, lease *Lease) (w *Writer, err error) {
	if !s.Stored() {
		return nil, fmt.Errorf("%s is computed from other sources, and has nothing stored", s.Name)
	}
	if readsOutputs(s) {
		s, err = lease.withServed(s)
		if err != nil {
			return nil, err
		}
		p = lease.planWithServed(p)
	}
	w = &Writer{
		plan: p, source: s, bare: s.Schema.Bare(), whole: wholeSchema(p, s), aliases: aliasesOf(p, s), lease: lease,
		requiresFields: slices.ContainsFunc(s.Schema.Fields, func(f value.Field) bool { return f.Required }),
		stores:         map[*store.Declaration]store.Store{}, filters: map[*plan.Bloom]*bloom.Filter{},
		working: map[*store.Declaration]bool{}, uncleared: map[*store.Declaration]error{},
	}
	if s.Schema.HasCounters() {
		w.ownCounters = counter.NewCodec(w.bare)
		w.allCounters = counter.NewCodec(w.whole)
	}
	for _, a := range w.aliases {
		stores := []*store.Declaration{a.writes.Store}
		for _, cache := range a.source.SharedCaches {
			stores = append(stores, cache.Store)
		}
		for _, s := range stores {
			w.stores[s], err = lease.tracedStore(s)
			if err != nil {
				return nil, err
			}
		}
		if b := a.source.Bloom; b != nil {
			w.filters[b], err = lease.Filter(b)
			if err != nil {
				return nil, err
			}
		}
	}
	return w, w.openFollowers()
}

// copy returns a Writer of the same stores that can be used at the same time as w. It gives caches clearWithin to be
// cleared.
func (w *Writer) copy(clearWithin time.Duration) *Writer {
	other := *w
	other.working = map[*store.Declaration]bool{}
	other.uncleared = map[*store.Declaration]error{}
	other.clearWithin = clearWithin
	return &other
}

// Check returns an error if some storage tier could not hold one of the pairs. It takes the same pairs as Put.
func (w *Writer) Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	for _, tier := range w.source.Storage {
		if w.isAtomic(tier) && tier.Format.Kind == format.Native && !w.requiresFields {
			// Such a tier holds any value, so a large file need not be read an extra time.
			continue
		}
		for _, err := range w.writes(ctx, tier, pairs) {
			if err != nil {
				return err
			}
		}
	}
	return w.checkVectors(ctx, pairs)
}

var errStopped = errors.New("the caller has stopped")

// writes yields the write that stores each pair in a tier.
func (w *Writer) writes(ctx context.Context, tier *plan.Tier, pairs iter.Seq2[store.Pair, error]) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		err := inChunksOfPairs(pairs, func(chunk []store.Pair) error {
			writes, err := w.prepare(ctx, tier, chunk, createIfAbsent)
			for _, write := range writes {
				if !yield(write, nil) {
					return errStopped
				}
			}
			return err
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(store.Write{}, err)
		}
	}
}

// Put stores pairs in each storage tier. keys must yield the keys of the pairs. Put may iterate over either sequence
// more than once.
func (w *Writer) Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	updates, err := w.addToFilters(ctx, keys)
	if err != nil {
		return err
	}
	for _, tier := range w.source.Storage {
		if err := w.putIn(ctx, tier, updates, keys, pairs); err != nil {
			return w.finishWrite(ctx, keys, w.stoppedAt(tier, err))
		}
	}
	return w.finishWrite(ctx, keys, w.cacheFailures())
}

// addToFilters adds keys to the Bloom filters. That must happen before the keys are written, or a filter could hide
// them.
func (w *Writer) addToFilters(ctx context.Context, keys iter.Seq2[string, error]) (updates []*bloom.Update, err error) {
	for b, filter := range w.filters {
		update := filter.Update(w.members(b, keys))
		if err := update.Apply(ctx); err != nil {
			return nil, fmt.Errorf("nothing was stored, since the keys could not be added to the Bloom filter: %w", err)
		}
		updates = append(updates, update)
		if update.Unbuilt {
			w.Unbuilt = append(w.Unbuilt, b)
		}
	}
	return updates, nil
}

// isAtomic reports whether Put writes a tier in one transaction. Records that have counters change all the time, so a
// transaction that kept their counts would have to start again for ever. A derived source is written a few keys at a time.
func (w *Writer) isAtomic(tier *plan.Tier) bool {
	return tier.Store.Transactions && !w.isDerived && (w.whole.Type != value.RecordType || !w.whole.HasCounters())
}

// putIn stores the pairs in one tier: in one transaction, or else a chunk at a time.
func (w *Writer) putIn(ctx context.Context, tier *plan.Tier, updates []*bloom.Update,
	keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error],
) error {
	if w.isAtomic(tier) {
		// If another writer changes a record that a patch has read, the store iterates over the writes again.
		if err := w.stores[tier.Store].PutAll(ctx, w.writes(ctx, tier, pairs)); err != nil {
			return err
		}
		if w.node == nil && !slices.ContainsFunc(w.aliases, func(a alias) bool { return len(a.source.SharedCaches) > 0 }) {
			return w.afterWrite(ctx, tier, updates, nil)
		}
		return inChunks(keys, func(string) int { return 0 }, func(keys []string) error {
			return w.afterWrite(ctx, tier, updates, keyPartsOf(w.source.Key.KeyPartOf, keys))
		})
	}
	return inChunksOfPairs(pairs, func(chunk []store.Pair) error {
		keyParts := make([]string, len(chunk))
		for i, pair := range chunk {
			keyParts[i], _ = w.source.Key.KeyPartOf(pair.Key)
		}
		err := w.putChunk(ctx, tier, chunk, createIfAbsent) // Even after an error, some writes may have been applied.
		return errors.Join(err, w.afterWrite(ctx, tier, updates, keyParts))
	})
}

// putChunk stores some pairs. It redoes a patch if another writer has changed its record meanwhile.
func (w *Writer) putChunk(ctx context.Context, tier *plan.Tier, pending []store.Pair, mode patchMode) error {
	return retryOnConflict(ctx, func() (done bool, err error) {
		err = w.retryOnError(ctx, tier.Store, func() error {
			writes, err := w.prepare(ctx, tier, pending, mode)
			if err != nil || len(writes) == 0 {
				return err
			}
			outcomes := w.stores[tier.Store].Write(ctx, writes)
			pending = notDone(pending, outcomes)
			return store.FirstError(outcomes)
		})
		return len(pending) == 0, err
	})
}

// stoppedAt describes an error that ended a write at a tier, together with any caches that were not cleared.
func (w *Writer) stoppedAt(tier *plan.Tier, err error) error {
	err = fmt.Errorf("store %s: %w", tier.Store.Name, err)
	if tier != w.source.Storage[len(w.source.Storage)-1] {
		err = fmt.Errorf("%w; the tiers after it were not changed", err)
	}
	return errors.Join(err, w.cacheFailures())
}
