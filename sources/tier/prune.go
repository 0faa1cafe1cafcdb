package tier

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

const howToForce = "--force prunes them all the same"

// Pruner is a Writer whose Put also removes the source's keys that are not among the pairs.
type Pruner struct {
	*Writer
	Plan *plan.Plan
	// Force allows removing more than half of the keys, or records that hold the fields of other sources.
	Force bool
	// MaxKeys, unless it is 0, refuses a source that has more stored keys. Pruning holds them all in memory.
	MaxKeys int
	// Surplus has the key parts of the keys to remove, once Check has passed.
	Surplus []string
}

// Check validates the pairs and finds the Surplus. The Surplus is found before the write, so that keys which others add
// during the write are kept.
func (p *Pruner) Check(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	p.ReplacesAll = true
	if err := p.Writer.Check(ctx, pairs); err != nil {
		return err
	}
	if err := p.checkKeyCount(ctx); err != nil {
		return err
	}
	stored, complete, err := ListStored(ctx, p.lease, p.Plan, p.source)
	if err != nil {
		return err
	}
	if !complete {
		return refusef("the keys of %s cannot be listed in its storage, so they cannot be pruned", p.source.Name)
	}
	given := make([]bool, len(stored))
	for pair, err := range pairs {
		if err != nil {
			return err
		}
		keyPart, _ := p.source.Key.KeyPartOf(pair.Key)
		if at, isStored := slices.BinarySearch(stored, keyPart); isStored {
			given[at] = true
		}
	}
	var others []string
	for at, keyPart := range stored {
		if !given[at] {
			others = append(others, keyPart)
		}
	}
	p.Surplus, err = p.ownAmong(ctx, others)
	if err != nil {
		return err
	}
	if p.Force {
		return nil
	}
	if kept := len(stored) - len(others); len(p.Surplus) > kept {
		return refusef("the file lacks %d of the %d stored keys of %s, so it may be cut short; "+howToForce,
			len(p.Surplus), len(p.Surplus)+kept, p.source.Name)
	}
	shared, err := p.HoldingOthersFields(ctx, p.Surplus)
	if err == nil && shared != nil {
		return refusef("the file lacks records, such as %.100q, that also hold the fields of another source; "+howToForce, shared[0])
	}
	return err
}

// checkKeyCount returns an error if a storage tier has more than MaxKeys keys. ListStored reports a scan that fails.
func (p *Pruner) checkKeyCount(ctx context.Context) error {
	if p.MaxKeys == 0 {
		return nil
	}
	for _, tier := range p.source.Storage {
		count := 0
		for key := range p.stores[tier.Store].Scan(ctx, tier.Prefix()) {
			if tier.Key.CanProduce(key) {
				count++
			}
			if count > p.MaxKeys {
				return refusef("%s has more than the limit of %d keys that a daemon prunes: use recod load", p.source.Name, p.MaxKeys)
			}
		}
	}
	return nil
}

// ownAmong returns the key parts whose stored values are of the source's type. Other values belong to someone else.
func (p *Pruner) ownAmong(ctx context.Context, keyParts []string) (own []string, _ error) {
	// With no fields, so that a record whose fields have other types still counts as the source's.
	anyOfType := value.NewSchema(p.source.Schema.Type, nil)
	for chunk := range slices.Chunk(keyParts, chunkKeys) {
		foreign := make([]bool, len(chunk))
		for _, tier := range p.source.Storage {
			keys := keysIn(tier, chunk)
			for i, result := range store.ReadAll(ctx, p.stores[tier.Store], keys...) {
				if result.Err != nil && !errors.Is(result.Err, store.ErrOtherShape) {
					return nil, fmt.Errorf("reading %.100q from %s: %w", keys[i].Name, tier.Store.Name, result.Err)
				}
				_, undecodable := cellOf(tier, anyOfType, result)
				foreign[i] = foreign[i] || undecodable != nil
			}
		}
		for i, keyPart := range chunk {
			if !foreign[i] {
				own = append(own, keyPart)
			}
		}
	}
	return own, nil
}

// Put stores the pairs, and then removes the Surplus.
func (p *Pruner) Put(ctx context.Context, keys iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	if err := p.Writer.Put(ctx, keys, pairs); err != nil {
		return err
	}
	_, err := p.Delete(ctx, p.Surplus)
	return err
}
