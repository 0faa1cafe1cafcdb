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

// announce follows a write to storage. It clears the shared caches, and tells any rebuild of a filter
// that began meanwhile.
func (w *Writer) announce(ctx context.Context, tier *plan.Tier, updates []*bloom.Update, keyParts []string) error {
	w.clearCaches(ctx, tier, keyParts)
	for _, update := range updates {
		if err := update.Apply(ctx); err != nil {
			return err
		}
	}
	return nil
}

// clearCaches goes from the lowest cache up, or a node could fill a cleared one from the next.
func (w *Writer) clearCaches(ctx context.Context, tier *plan.Tier, written []string) {
	if w.clearWithin > 0 { // a caller that has left may still have changed storage
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), w.clearWithin)
		defer cancel()
	}
	for _, a := range w.aliases {
		for i := len(a.source.Shared) - 1; i >= 0 && a.writes == tier; i-- {
			cache := a.source.Shared[i].Store
			var writes []store.Write
			for _, keyPart := range keyPartsOf(a.keyPartOf, written) {
				writes = append(writes, store.Write{Key: cacheKey(cache, a.source, keyPart), Value: store.Value{Bytes: tombstone()}, TTL: tombstoneTTL})
			}
			// After a failure the rest are still written, for the sake of the cache's other servers.
			w.uncleared[cache] = cmp.Or(w.uncleared[cache], w.writeChunk(ctx, cache, writes))
		}
	}
}

func (w *Writer) cacheFailures() (all error) {
	for cache, err := range w.uncleared {
		if err != nil {
			all = errors.Join(all, fmt.Errorf("storage has changed, but the cache %s could not be cleared, "+
				"and may serve the old values for its ttl; run this again when it is back: %w", cache.Name, err))
		}
	}
	return all
}
