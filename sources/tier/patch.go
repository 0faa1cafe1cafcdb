package tier

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// A patch is a write of a record that keeps some of the stored fields. It keeps the fields that the loaded file has no
// column for, and the fields that only another source of the same keys declares.

// patchMode says what a patch does where there is no record.
type patchMode int

const (
	createIfAbsent patchMode = iota
	failIfAbsent             // with ErrAbsent
)

func (w *Writer) isPatch(pair store.Pair) bool { return pair.Omitted != nil || w.sharesRecords() }

// sharesRecords reports whether another source reads the same records, and has fields that the Writer's source lacks.
func (w *Writer) sharesRecords() bool { return len(w.whole.Fields) > len(w.bare.Fields) }

// wholeSchema returns a bare schema with the fields of s, followed by the other fields of every source that has the
// same keys.
func wholeSchema(p *plan.Plan, s *plan.Source) *value.Schema {
	if s.Schema.Type != value.RecordType {
		return s.Schema.Bare()
	}
	fields := slices.Clone(s.Schema.Fields)
	for _, other := range p.Sources {
		if !other.SharesKeysWith(s) {
			continue
		}
		for _, field := range other.Schema.Fields {
			if !slices.ContainsFunc(fields, func(f value.Field) bool { return f.Name == field.Name }) {
				fields = append(fields, field)
			}
		}
	}
	return value.NewSchema(s.Schema.Type, fields).Bare()
}

// patch replaces the write of each pair that is a patch with a swap that keeps the record's other stored fields.
func (w *Writer) patch(ctx context.Context, tier *plan.Tier, pairs []store.Pair, writes []store.Write, mode patchMode) error {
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
		if mode == failIfAbsent && !bases[i].Found {
			return ErrAbsent
		}
		swap := store.SwapOf(keys[i], held[i])
		swap.Value = writes[at].Value
		if bases[i].Found {
			swap.Value, err = w.addFields(tier, pairs[at], swap.Value, bases[i].Value)
			if err != nil {
				return fmt.Errorf("the record %.100q in %s: %w (%w). Load a file with every field to replace it", swap.Name, tier.Store.Name, ErrUndecodable, err)
			}
		}
		writes[at] = swap
	}
	return nil
}

// addFields returns a new record together with the fields of the stored record that the pair does not replace.
func (w *Writer) addFields(tier *plan.Tier, pair store.Pair, record, stored store.Value) (store.Value, error) {
	patched, err := tier.Format.AddFields(record, stored, func(name string) bool {
		at := w.bare.FieldIndex(name)
		return at < 0 || slices.Contains(pair.Omitted, at)
	})
	// The stored value is not a record, so it has no fields to lose.
	if err != nil && pair.Omitted == nil {
		return record, nil
	}
	return patched, err
}

// basesOf returns the records that patches apply to, in a tier's format. If the tier lacks a key, the base is the
// record of a later tier, because that is what a read would return.
func (w *Writer) basesOf(ctx context.Context, tier *plan.Tier, keys []store.Key, held []store.Result) ([]store.Result, error) {
	keyParts := make([]string, len(keys))
	var lacking []string
	for i, result := range held {
		if result.Err != nil {
			return nil, result.Err
		}
		keyParts[i], _ = tier.Key.KeyPartOf(keys[i].Name)
		if !result.Found {
			lacking = append(lacking, keyParts[i])
		}
	}
	later := *w.source
	later.Schema = w.whole
	later.Storage = later.Storage[slices.Index(later.Storage, tier)+1:]
	found, err := ReadStored(ctx, w.lease, &later, lacking)
	bases := slices.Clone(held)
	for i := 0; i < len(bases) && err == nil; i++ {
		if cell := found[keyParts[i]]; cell != nil {
			bases[i].Found = true
			bases[i].Value, err = tier.Format.Encode(w.whole, cell)
		}
	}
	return bases, err
}
