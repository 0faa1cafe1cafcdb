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
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// Writer changes what a source has in storage. It keeps the Bloom filters and shared caches true, of
// that source and of every other that reads the same keys. It is not safe for concurrent use.
type Writer struct {
	source  *plan.Source
	bare    *value.Schema
	whole   *value.Schema // bare, with the fields that other sources keep in the same records
	lease   *Lease
	aliases []alias
	stores  map[*store.Declaration]store.Store
	filters map[*plan.Bloom]*bloom.Filter

	requiresFields bool

	working map[*store.Declaration]bool // whose latest chunk was written
	// clearWithin, unless it is 0, is how long the shared caches have for each clearing.
	clearWithin time.Duration

	// Unbuilt are the filters that Put found not to have been built.
	Unbuilt []*plan.Bloom
	// uncleared is the first failure of each shared cache that has had one.
	uncleared map[*store.Declaration]error
}

// NewWriter opens what is needed to change a source.
func NewWriter(p *plan.Plan, s *plan.Source, lease *Lease) (w *Writer, err error) {
	if s.Key == nil {
		return nil, fmt.Errorf("%s is computed from other sources, and has nothing stored", s.Name)
	}
	w = &Writer{
		source: s, bare: s.Schema.Bare(), whole: wholeSchema(p, s), aliases: aliasesOf(p, s), lease: lease,
		requiresFields: slices.ContainsFunc(s.Schema.Fields, func(f value.Field) bool { return f.Required }),
		stores:         map[*store.Declaration]store.Store{}, filters: map[*plan.Bloom]*bloom.Filter{},
		working: map[*store.Declaration]bool{}, uncleared: map[*store.Declaration]error{},
	}
	for _, a := range w.aliases {
		stores := []*store.Declaration{a.writes.Store}
		for _, cache := range a.source.Shared {
			stores = append(stores, cache.Store)
		}
		for _, s := range stores {
			w.stores[s], err = lease.Store(s)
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
	return w, nil
}

// copy returns a writer of the same stores that can be used beside w, and does not wait long for caches.
func (w *Writer) copy(clearWithin time.Duration) *Writer {
	other := *w
	other.working = map[*store.Declaration]bool{}
	other.uncleared = map[*store.Declaration]error{}
	other.clearWithin = clearWithin
	return &other
}

// Check returns why a tier could not hold one of the pairs, which are as Put takes them, or nil.
func (w *Writer) Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	for _, tier := range w.source.Storage {
		if tier.Store.Transactions && tier.Format.Kind == format.Native && !w.requiresFields {
			continue // which holds anything, so a large file need not be gone through again
		}
		for _, err := range w.writes(ctx, tier, pairs) {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

var errStopped = errors.New("the caller has stopped")

// writes yields what prepare makes of the pairs.
func (w *Writer) writes(ctx context.Context, tier *plan.Tier, pairs iter.Seq2[store.Pair, error]) iter.Seq2[store.Write, error] {
	return func(yield func(store.Write, error) bool) {
		err := inChunksOfPairs(pairs, func(chunk []store.Pair) error {
			writes, err := w.prepare(ctx, tier, chunk)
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
		updates = append(updates, update)
		if update.Unbuilt {
			w.Unbuilt = append(w.Unbuilt, b)
		}
	}
	return updates, nil
}

func (w *Writer) putIn(ctx context.Context, tier *plan.Tier, updates []*bloom.Update,
	keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error],
) error {
	if tier.Store.Transactions {
		// If another writer changes what a patch has read, the store goes through the writes again.
		if err := w.stores[tier.Store].PutAll(ctx, w.writes(ctx, tier, pairs)); err != nil {
			return err
		}
		if !slices.ContainsFunc(w.aliases, func(a alias) bool { return len(a.source.Shared) > 0 }) {
			return w.announce(ctx, tier, updates, nil)
		}
		return inChunks(keys, func(string) int { return 0 }, func(keys []string) error {
			return w.announce(ctx, tier, updates, keyPartsOf(w.source.Key.KeyPartOf, keys))
		})
	}
	return inChunksOfPairs(pairs, func(chunk []store.Pair) error {
		keyParts := make([]string, len(chunk))
		for i, pair := range chunk {
			keyParts[i], _ = w.source.Key.KeyPartOf(pair.Key)
		}
		err := w.putChunk(ctx, tier, chunk) // after which some may have been made
		return errors.Join(err, w.announce(ctx, tier, updates, keyParts))
	})
}

// putChunk stores some pairs. It makes a patch again if another writer has changed its record meanwhile.
func (w *Writer) putChunk(ctx context.Context, tier *plan.Tier, pending []store.Pair) error {
	return untilSwapped(ctx, func() (done bool, err error) {
		err = w.persist(ctx, tier.Store, func() error {
			writes, err := w.prepare(ctx, tier, pending)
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

// Delete removes the keys with these key parts, and returns how many of them each storage tier had,
// up to any that failed.
func (w *Writer) Delete(ctx context.Context, keyParts []string) (deleted []int, err error) {
	for _, tier := range w.source.Storage {
		count := 0
		for chunk := range slices.Chunk(keyParts, chunkKeys) {
			writes := make([]store.Write, len(chunk))
			for i, keyPart := range chunk {
				writes[i] = store.Write{Op: store.Delete, Key: tier.KeyOf(keyPart)}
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
	err = fmt.Errorf("store %s: %w", tier.Store.Name, err)
	if tier != w.source.Storage[len(w.source.Storage)-1] {
		err = fmt.Errorf("%w; the tiers after it were not changed", err)
	}
	return errors.Join(err, w.cacheFailures())
}
