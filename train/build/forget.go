package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

// Forget removes the chosen key parts from the records that builds keep of a source, in each store that has a copy of one.
func Forget(ctx context.Context, lease *tier.Lease, s *plan.Source, chosen func(keyPart string) bool) (all error) {
	forget := func(in *store.Declaration, key string) {
		for _, holder := range in.Holders() {
			home, err := lease.Store(holder)
			if err == nil {
				r := &record{store: home, prefix: key}
				err = r.forget(ctx, chosen)
			}
			if err != nil {
				all = errors.Join(all, fmt.Errorf("the record of a build in %s: %w", holder.Name, err))
			}
		}
	}
	forget(s.Storage[0].Store, recordKey(s))
	for _, t := range s.AssumingBuilt().Storage {
		if t.BuildOutput == nil {
			continue
		}
		reading := lease.ReadBuilds(t.BuildOutput.Homes)
		all = errors.Join(all, reading.Err)
		for _, number := range reading.Manifest.Stored(t.BuildOutput.ID) {
			forget(t.Store, t.Store.BuildOutputRecord(t.BuildOutput.ID, number))
		}
	}
	return all
}

// forget rewrites the parts on both sides of the record, since an interrupted build leaves parts on the side that is not in use.
func (r *record) forget(ctx context.Context, chosen func(keyPart string) bool) error {
	if err := r.read(ctx, r.prefix, r); err != nil {
		return err
	}
	for side := range 2 {
		r.Side = side
		for part, found := 0, true; found || part < r.Parts; part++ {
			var err error
			found, err = r.forgetIn(ctx, r.partKey(part), chosen)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// forgetIn rewrites one part by compare-and-swap, so that a concurrent erasure or build is not undone.
func (r *record) forgetIn(ctx context.Context, name string, chosen func(keyPart string) bool) (found bool, _ error) {
	key := store.Key{Name: name}
	for {
		held := store.ReadAll(ctx, r.store, key)[0]
		if !held.Found {
			return false, held.Err
		}
		var keyParts []string
		if err := json.Unmarshal(held.Bytes, &keyParts); err != nil {
			return true, fmt.Errorf("the key %q is damaged, so remove it: %w", name, err)
		}
		if !slices.ContainsFunc(keyParts, chosen) {
			return true, nil
		}
		swap := store.SwapOf(key, held)
		swap.Bytes, _ = json.Marshal(slices.DeleteFunc(keyParts, chosen))
		if outcome := r.store.Write(ctx, []store.Write{swap})[0]; outcome.Done || outcome.Err != nil {
			return true, outcome.Err
		}
	}
}
