package bloom

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// Rebuild replaces the filter with a new generation, made from the keys that its sources have in storage. Meanwhile
// nodes go on using the old generation, and writers go on writing. Rebuild calls progress with the number of keys
// scanned. If two rebuilds overlap, the one that began later succeeds.
func (f *Filter) Rebuild(ctx context.Context, open func(*store.Declaration) (store.Store, error), progress func(keys int)) error {
	epoch, err := f.home.Epoch(ctx)
	if err != nil {
		return fmt.Errorf("store %s: %w", f.Store.Name, err)
	}
	g := f.newGeneration(epoch)
	if err := f.writeShards(ctx, g, store.Put, encodeShard(g.newShard())); err != nil {
		f.discard(ctx, g)
		return fmt.Errorf("store %s: %w", f.Store.Name, err)
	}
	var replaced *generation
	err = f.changeHeader(ctx, func(h *header) error {
		if !h.Building.is(g) { // It is g already if an earlier try succeeded and only its answer was lost.
			replaced = h.Building
			h.Building = g
		}
		return nil
	})
	if err == nil {
		f.discard(ctx, replaced)
		err = f.build(ctx, g, f.scan(ctx, open, progress))
	}
	if err != nil {
		f.abandon(context.WithoutCancel(ctx), g)
	}
	return err
}

// build adds the members to a registered generation, and then publishes the generation.
func (f *Filter) build(ctx context.Context, g *generation, members iter.Seq2[string, error]) error {
	touched, err := f.add(ctx, g, members)
	if err != nil {
		return err
	}
	epoch, err := f.home.Epoch(ctx)
	if err != nil {
		return fmt.Errorf("store %s: %w", f.Store.Name, err)
	}
	var replaced *generation
	err = f.changeHeader(ctx, func(h *header) error {
		h.count(g.ID, touched)
		switch {
		case h.Published.is(g):
			return nil
		case !h.Building.is(g):
			return fmt.Errorf("another rebuild began after this one, or %s lost the filter meanwhile", f.Store.Name)
		case !store.SameEpoch(g.Epoch, epoch) || slices.Contains(h.Building.Changes, lost):
			return fmt.Errorf("%s lost part of the filter meanwhile: it restarted, or is short of memory", f.Store.Name)
		}
		replaced = h.Published
		h.Published = h.Building
		h.Building = nil
		return nil
	})
	if err == nil {
		f.discard(ctx, replaced)
	}
	return err
}

// scan yields the key part of each key that the filter's sources have in storage.
func (f *Filter) scan(ctx context.Context, open func(*store.Declaration) (store.Store, error), progress func(int)) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		keys := 0
		for _, tier := range f.Tiers() {
			storage, err := open(tier.Store)
			if err != nil {
				yield("", err)
				return
			}
			for keyPart, err := range keyPartsIn(ctx, storage, tier) {
				if err != nil {
					yield("", fmt.Errorf("scanning %s for %s: %w", tier.Store.Name, tier.Key.Text, err))
					return
				}
				if !yield(keyPart, nil) {
					return
				}
				keys++
				progress(keys)
			}
		}
	}
}

// keyPartsIn yields the key parts of a tier's keys, and of those in every build's output for the tier. Any of the builds may be put in force.
func keyPartsIn(ctx context.Context, storage store.Store, tier *plan.Tier) iter.Seq2[string, error] {
	prefixes := []store.Key{tier.Prefix()}
	if tier.BuildOutput != nil {
		prefixes = append(prefixes, store.Key{Name: tier.OutputPrefix()})
	}
	return func(yield func(string, error) bool) {
		for i, prefix := range prefixes {
			for key, err := range storage.Scan(ctx, prefix) {
				if i > 0 {
					_, key, _ = strings.Cut(strings.TrimPrefix(key, prefix.Name), ":") // drops the build's number
				}
				keyPart, ok := tier.Key.KeyPartOf(key)
				if (ok || err != nil) && !yield(keyPart, err) {
					return
				}
			}
		}
	}
}

// abandon unregisters and deletes the generation of a rebuild that failed, as far as the store allows.
func (f *Filter) abandon(ctx context.Context, g *generation) {
	err := f.changeHeader(ctx, func(h *header) error {
		if h.Published.is(g) {
			return errors.New("the filter was published, although the store's reply was lost")
		}
		if h.Building.is(g) {
			h.Building = nil
		}
		return nil
	})
	if err == nil {
		f.discard(ctx, g)
	}
}

// discard deletes the shards of a generation that the header no longer names. g may be nil.
func (f *Filter) discard(ctx context.Context, g *generation) {
	if g != nil {
		_ = f.writeShards(ctx, g, store.Delete, store.Value{}) // Shards that stay only take up room.
	}
}
