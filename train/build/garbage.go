package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/store"
)

// keysPerDelete is small enough that a deletion delays no event for long.
const keysPerDelete = 1000

// collect removes old builds. A failure is only noted, since the next build tries again.
func (k *Keeper) collect(ctx context.Context) {
	if err := k.removeGarbage(ctx); err != nil {
		k.Note(fmt.Sprintf("old builds could not be removed, so the next build will try again: %v", err))
	}
}

// removeGarbage removes the keys of the manifest's garbage, and then takes the garbage off the manifest.
func (k *Keeper) removeGarbage(ctx context.Context) error {
	m, err := k.Manifest()
	if err == nil {
		err = k.removeUnnumbered(ctx, m)
	}
	if err != nil || len(m.Garbage) == 0 {
		return err
	}
	removed := m.Garbage
	for _, o := range removed {
		for _, in := range k.Plan.BuildHomes {
			if err := k.removeFrom(ctx, in, o); err != nil {
				return fmt.Errorf("%s of build %d, in %s: %w", o.Name, o.Build, in.Name, err)
			}
		}
	}
	_, err = k.change(ctx, func(m *builds.Manifest) error {
		m.Garbage = slices.DeleteFunc(m.Garbage, func(o builds.Output) bool { return slices.Contains(removed, o) })
		return nil
	})
	return err
}

// removeFrom removes what a store has of an output. The record goes last, so that an interrupted removal can be repeated.
func (k *Keeper) removeFrom(ctx context.Context, in *store.Declaration, o builds.Output) error {
	r, err := outputRecord(ctx, k.Lease, in, o.ID, o.Build)
	if err != nil {
		return err
	}
	names, err := r.keyParts(ctx)
	if err != nil {
		return err
	}
	prefix := in.BuildOutput(o.ID, o.Build)
	for i, keyPart := range names {
		names[i] = prefix + r.Before + keyPart + r.After
	}
	if err := deleteKeys(ctx, r.store, names); err != nil {
		return err
	}
	if r.exists() { // The record does not list the keys that were loaded while the output was served.
		if err := deleteUnder(ctx, r.store, prefix); err != nil {
			return err
		}
	}
	return r.remove(ctx)
}

// removeUnnumbered removes what builds with no numbers have made, once no rollback can return to it. The keys that the
// build in force lacks go at once, or requests would read them.
func (k *Keeper) removeUnnumbered(ctx context.Context, m *builds.Manifest) (all error) {
	served := m.Served()
	for _, s := range k.remade() {
		o := s.BuildOutput()
		if o.Copied || served[o.ID] == 0 {
			continue
		}
		own, err := ownRecord(ctx, k.Lease, s)
		if err != nil || own.Parts == 0 {
			all = errors.Join(all, err)
			continue
		}
		var hidden []string
		if !slices.Contains(m.Trimmed, o.ID) {
			hidden, err = k.keyPartsIn(ctx, s, served[o.ID])
		}
		if err == nil {
			_, _, err = k.startCopy(ctx, s, hidden)
		}
		all = errors.Join(all, err)
	}
	for _, model := range k.Plan.Models {
		if model.BuildOutput == nil || !slices.Contains(m.Trimmed, model.BuildOutput.ID) {
			continue
		}
		all = errors.Join(all, k.removeUnnumberedModel(ctx, model))
	}
	return all
}

// removeUnnumberedModel first looks for the model, since a scan can go through every key of a store.
func (k *Keeper) removeUnnumberedModel(ctx context.Context, m *plan.Model) error {
	home, err := k.Lease.Store(m.Store)
	if err != nil {
		return err
	}
	shelf := registry.Shelf{Declared: m, Store: home, Prefix: m.KeyPrefix(0)}
	if _, err := shelf.Read(ctx); errors.Is(err, registry.ErrNotBuilt) {
		return nil
	}
	return deleteUnder(ctx, home, shelf.Prefix)
}

// deleteUnder deletes the keys that have a prefix, if the store can list them and allows that.
func deleteUnder(ctx context.Context, in store.Store, prefix string) error {
	var names []string
	for name, err := range in.Scan(ctx, store.Key{Name: prefix}) {
		if errors.Is(err, store.ErrCannotScan) || errors.Is(err, store.ErrDenied) {
			return nil
		}
		if err != nil {
			return err
		}
		names = append(names, name)
	}
	return deleteKeys(ctx, in, names)
}

// deleteKeys leaves no marker under a key, which may have a user's id. Erasure does not look at a build that has been removed.
func deleteKeys(ctx context.Context, in store.Store, names []string) error {
	for chunk := range slices.Chunk(names, keysPerDelete) {
		keys := make([]store.Key, len(chunk))
		for i, name := range chunk {
			keys[i].Name = name
		}
		if err := store.Purge(ctx, in, keys); err != nil {
			return err
		}
	}
	return nil
}
