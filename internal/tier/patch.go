package tier

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// A patch is a record that leaves some fields as they are stored: those that its file has no column for,
// and those that only another source of the same keys declares.

func (w *Writer) isPatch(pair store.Pair) bool { return pair.Omitted != nil || w.sharesRecords }

// sharesRecords reports whether another source reads the same records as s, and has fields that s does not.
func sharesRecords(p *plan.Plan, s *plan.Source) bool {
	isOthers := func(f value.Field) bool { return s.Schema.FieldIndex(f.Name) < 0 }
	return s.Schema.Type == value.RecordType && slices.ContainsFunc(p.Sources, func(other *plan.Source) bool {
		return other.SharesKeysWith(s) && slices.ContainsFunc(other.Schema.Fields, isOthers)
	})
}

// patch turns the writes of the patches among some pairs into swaps, which keep the other stored fields.
func (w *Writer) patch(ctx context.Context, tier *plan.Tier, pairs []store.Pair, writes []store.Write) error {
	var positions []int
	var keys []store.Key
	for at, pair := range pairs {
		if w.isPatch(pair) {
			positions = append(positions, at)
			keys = append(keys, writes[at].Key)
		}
	}
	if keys == nil {
		return nil
	}
	held := store.ReadAll(ctx, w.stores[tier.Store], keys...)
	bases, err := w.basesOf(ctx, tier, keys, held)
	if err != nil {
		return err
	}
	for i, at := range positions {
		swap := store.SwapOf(keys[i], held[i])
		swap.Value = writes[at].Value
		if bases[i].Found {
			if swap.Value, err = w.addFields(tier, pairs[at], swap.Value, bases[i].Value); err != nil {
				return fmt.Errorf("the key %.100q in %s: %w: %w; a file with every field replaces it", swap.Name, tier.Store.Name, ErrUndecodable, err)
			}
		}
		writes[at] = swap
	}
	return nil
}

func (w *Writer) addFields(tier *plan.Tier, pair store.Pair, record, stored store.Value) (store.Value, error) {
	patched, err := tier.Format.AddFields(record, stored, func(name string) bool {
		at := w.bare.FieldIndex(name)
		return at < 0 || slices.Contains(pair.Omitted, at)
	})
	if err != nil && pair.Omitted == nil { // what is stored is no record, so it has no fields to lose
		return record, nil
	}
	return patched, err
}

// basesOf returns the records that patches apply to, in a tier's format. Where the tier lacks a key, that is
// the record of a later tier, which is what a read gives.
func (w *Writer) basesOf(ctx context.Context, tier *plan.Tier, keys []store.Key, held []store.Result) ([]store.Result, error) {
	fillings := make([]string, len(keys))
	var lacking []string
	for i, result := range held {
		if result.Err != nil {
			return nil, result.Err
		}
		fillings[i], _ = tier.Key.FillingOf(keys[i].Name)
		if !result.Found {
			lacking = append(lacking, fillings[i])
		}
	}
	later := *w.source
	later.Schema = w.bare
	later.Storage = later.Storage[slices.Index(later.Storage, tier)+1:]
	found, err := ReadStored(ctx, w.lease, &later, lacking)
	bases := slices.Clone(held)
	for i := 0; i < len(bases) && err == nil; i++ {
		if cell := found[fillings[i]]; cell != nil {
			bases[i].Found = true
			bases[i].Value, err = tier.Format.Encode(w.bare, cell)
		}
	}
	return bases, err
}

// checkRequired returns an error if a write leaves a required field blank.
func (w *Writer) checkRequired(tier *plan.Tier, write store.Write) error {
	if !w.requiresFields {
		return nil
	}
	cell, err := tier.Format.Decode(w.bare, write.Value)
	if err != nil {
		return fmt.Errorf("the key %.100q in %s: %w", write.Name, tier.Store.Name, err)
	}
	for i, field := range w.bare.Fields {
		if field.Lacks(cell.Field(i)) {
			return fmt.Errorf("the rules require %s, but the key %.100q has none, in the file or in %s", field.Name, write.Name, tier.Store.Name)
		}
	}
	return nil
}
