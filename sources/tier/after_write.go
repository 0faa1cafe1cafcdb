package tier

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/bloom"
	"github.com/recod/recod/sources/store"
)

// afterWrite follows a write to a storage tier. It clears the keys from the shared caches, and adds them to any Bloom
// filter rebuild that began during the write.
func (w *Writer) afterWrite(ctx context.Context, tier *plan.Tier, updates []*bloom.Update, keyParts []string) error {
	w.clearCaches(ctx, tier, keyParts)
	for _, update := range updates {
		if err := update.Apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// clearCaches replaces the written keys with tombstones in the shared caches of every alias. It starts at the lowest
// cache, because otherwise a node could refill a cleared cache from the one below it.
func (w *Writer) clearCaches(ctx context.Context, tier *plan.Tier, written []string) {
	if w.clearWithin > 0 { // A caller whose context has ended may still have changed storage.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), w.clearWithin)
		defer cancel()
	}
	for _, a := range w.aliases {
		for i := len(a.source.SharedCaches) - 1; i >= 0 && a.writes == tier; i-- {
			cache := a.source.SharedCaches[i].Store
			var writes []store.Write
			for _, keyPart := range keyPartsOf(a.keyPartOf, written) {
				writes = append(writes, store.Write{Key: cacheKey(cache, a.source, keyPart), Value: store.Value{Bytes: tombstone()}, TTL: tombstoneTTL})
			}
			// Later chunks are still written after a failure, because the cache's other servers may be up.
			w.uncleared[cache] = cmp.Or(w.uncleared[cache], w.writeChunk(ctx, cache, writes))
		}
	}
	if w.node != nil {
		w.invalidateOnNode(written)
	}
}

// cacheFailures returns an error for each shared cache that could not be cleared, or nil.
func (w *Writer) cacheFailures() (all error) {
	for cache, err := range w.uncleared {
		if err != nil {
			all = errors.Join(all, fmt.Errorf("storage has changed, but the cache %s could not be cleared, "+
				"and may serve the old values for its ttl; run this again when it is back: %w", cache.Name, err))
		}
	}
	return all
}
