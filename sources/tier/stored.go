package tier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// uncached reads a source straight from its storage tiers. It is safe for concurrent use.
type uncached struct {
	source *plan.Source
	stores []store.Store // by tier
	// toleratesDamage makes a value that cannot be decoded a failed cell, and not an error.
	toleratesDamage bool
}

func (l *Lease) uncached(s *plan.Source) (u uncached, err error) {
	u.source, err = l.withServed(s)
	if err != nil {
		return u, err
	}
	for _, tier := range u.source.Storage {
		opened, err := l.tracedStore(tier.Store)
		if err != nil {
			return u, err
		}
		u.stores = append(u.stores, opened)
	}
	return u, nil
}

// withFields returns a reader of only some fields of the source's records. One damaged record does not fail the others.
func (u uncached) withFields(fields ...value.Field) uncached {
	narrow := *u.source
	narrow.Schema = value.NewSchema(value.RecordType, fields)
	u.source = &narrow
	u.toleratesDamage = true
	return u
}

// read returns a cell for each key part.
func (u uncached) read(ctx context.Context, keyParts []string) ([]*value.Cell, error) {
	schema := u.source.Schema
	cells := slices.Repeat([]*value.Cell{schema.Absent}, len(keyParts))
	missing := value.Heap.Sequence(len(keyParts))
	for i, tier := range u.source.Storage {
		for chunk := range slices.Chunk(missing, chunkKeys) {
			keys := make([]store.Key, len(chunk))
			for j, at := range chunk {
				keys[j] = tier.KeyOf(keyParts[at])
			}
			for j, result := range store.ReadAll(ctx, u.stores[i], keys...) {
				cell, err := cellOf(tier, schema, result)
				isDamaged := result.Err == nil || errors.Is(result.Err, store.ErrOtherShape)
				switch {
				case err == nil:
					cells[chunk[j]] = cell
				case u.toleratesDamage && isDamaged:
					cells[chunk[j]] = schema.Failed
				default:
					return nil, fmt.Errorf("reading %.100q from %s: %w", keys[j].Name, tier.Store.Name, err)
				}
			}
		}
		missing = slices.DeleteFunc(missing, func(at int32) bool { return cells[at].State != value.Absent })
	}
	return cells, nil
}

// keyParts yields the key part of each stored key, perhaps with repeats. It leaves out a key that also matches another source's key
// template with at least as much fixed text. After a tier's error, it goes on to the next tier.
func (u uncached) keyParts(ctx context.Context, p *plan.Plan) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		aliases := aliasesOf(p, u.source)
		for i, tier := range u.source.Storage {
			rivals := slices.DeleteFunc(slices.Clone(aliases), func(a alias) bool { return a.writes != tier || !isAsSpecific(a.reads, tier) })
			for key, err := range u.stores[i].Scan(ctx, tier.Prefix()) {
				keyPart, isOwn := tier.KeyPartOf(key)
				isOwn = isOwn && !slices.ContainsFunc(rivals, func(a alias) bool { return a.reads.Key.CanProduce(key) })
				if err != nil {
					err = fmt.Errorf("listing the keys of %s in %s: %w", u.source.Name, tier.Store.Name, err)
				}
				if (isOwn || err != nil) && !yield(keyPart, err) {
					return
				}
			}
		}
	}
}

// list is ListStored.
func (u uncached) list(ctx context.Context, p *plan.Plan) (keyParts []string, complete bool, _ error) {
	complete = true
	for keyPart, err := range u.keyParts(ctx, p) {
		switch {
		case errors.Is(err, store.ErrCannotScan):
			complete = false
		case err != nil:
			return nil, false, err
		default:
			keyParts = append(keyParts, keyPart)
		}
	}
	slices.Sort(keyParts)
	return slices.Compact(keyParts), complete, nil
}

// ReadStored reads keys from a source's storage, bypassing every cache. It returns the values that it finds, by key
// part.
func ReadStored(ctx context.Context, lease *Lease, s *plan.Source, keyParts []string) (map[string]*value.Cell, error) {
	u, err := lease.uncached(s)
	if err != nil {
		return nil, err
	}
	cells, err := u.read(ctx, keyParts)
	found := map[string]*value.Cell{}
	for at, cell := range cells {
		if cell.State == value.Found {
			found[keyParts[at]] = cell
		}
	}
	return found, err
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
	u, err := lease.uncached(s)
	if err != nil {
		return nil, false, err
	}
	return u.list(ctx, p)
}

// isAsSpecific reports whether other has a different key template from own, with at least as much fixed text.
func isAsSpecific(other, own *plan.Tier) bool {
	fixed := func(t *plan.Tier) int { return len(strings.Join(t.Key.Literals, "")) }
	return !slices.Equal(other.Key.Literals, own.Key.Literals) && fixed(other) >= fixed(own)
}
