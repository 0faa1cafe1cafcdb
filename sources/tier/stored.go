package tier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// ReadStored reads keys from a source's storage, bypassing every cache. It returns the values that it finds, by key
// part.
func ReadStored(ctx context.Context, lease *Lease, s *plan.Source, keyParts []string) (map[string]*value.Cell, error) {
	found := map[string]*value.Cell{}
	for _, tier := range s.Storage {
		from, err := lease.Store(tier.Store)
		if err != nil {
			return nil, err
		}
		missing := slices.DeleteFunc(slices.Clone(keyParts), func(keyPart string) bool { return found[keyPart] != nil })
		for chunk := range slices.Chunk(missing, chunkKeys) {
			keys := keysIn(tier, chunk)
			for i, result := range store.ReadAll(ctx, from, keys...) {
				cell, err := cellOf(tier, s.Schema, result)
				if err != nil {
					return nil, fmt.Errorf("reading %.100q from %s: %w", keys[i].Name, tier.Store.Name, err)
				}
				if cell.State == value.Found {
					found[chunk[i]] = cell
				}
			}
		}
	}
	return found, nil
}

func keysIn(tier *plan.Tier, keyParts []string) []store.Key {
	keys := make([]store.Key, len(keyParts))
	for i, keyPart := range keyParts {
		keys[i] = tier.KeyOf(keyPart)
	}
	return keys
}

// ListStored returns the sorted key parts of the keys in a source's storage. It leaves out a key that also matches
// another source's key template with at least as much fixed text. complete is false if some store cannot list its keys.
func ListStored(ctx context.Context, lease *Lease, p *plan.Plan, s *plan.Source) (keyParts []string, complete bool, err error) {
	listed := map[string]bool{}
	aliases := aliasesOf(p, s)
	complete = true
	for _, tier := range s.Storage {
		from, err := lease.Store(tier.Store)
		if err != nil {
			return nil, false, err
		}
		for key, err := range from.Scan(ctx, tier.Prefix()) {
			if errors.Is(err, store.ErrCannotScan) {
				complete = false
				break
			}
			if err != nil {
				return nil, false, fmt.Errorf("listing the keys of %s in %s: %w", s.Name, tier.Store.Name, err)
			}
			belongsToAnother := slices.ContainsFunc(aliases, func(a alias) bool {
				return a.writes == tier && isAsSpecific(a.reads, tier) && a.reads.Key.CanProduce(key)
			})
			if keyPart, ok := tier.Key.KeyPartOf(key); ok && !belongsToAnother && !tier.Store.Owns(key) {
				listed[keyPart] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(listed)), complete, nil
}

// isAsSpecific reports whether other has a different key template from own, with at least as much fixed text.
func isAsSpecific(other, own *plan.Tier) bool {
	fixed := func(t *plan.Tier) int { return len(strings.Join(t.Key.Literals, "")) }
	return !slices.Equal(other.Key.Literals, own.Key.Literals) && fixed(other) >= fixed(own)
}
