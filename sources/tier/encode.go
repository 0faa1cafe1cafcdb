package tier

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// prepare returns the write that stores each pair in a tier. It fails if the tier cannot hold one of the pairs.
func (w *Writer) prepare(ctx context.Context, tier *plan.Tier, pairs []store.Pair, mode patchMode) ([]store.Write, error) {
	writes := make([]store.Write, len(pairs))
	for i, pair := range pairs {
		keyPart, _ := w.source.Key.KeyPartOf(pair.Key)
		writes[i].Key = tier.KeyOf(keyPart)
		var err error
		writes[i].Value, err = w.transcode(tier, pair.Value)
		if err != nil {
			return nil, unfit(tier, writes[i], err)
		}
	}
	if err := w.patch(ctx, tier, pairs, writes, mode); err != nil {
		return nil, err
	}
	for i := range writes {
		writes[i].TTL = w.source.Expires
		w.markIfEmpty(tier, &writes[i])
		if err := cmp.Or(w.checkFits(tier, writes[i]), w.checkRequired(tier, writes[i])); err != nil {
			return nil, err
		}
	}
	return writes, nil
}

// transcode turns a native value into a tier's format.
func (w *Writer) transcode(tier *plan.Tier, data []byte) (store.Value, error) {
	if w.bare.HasCounters() {
		dated, err := w.ownCounters.Date(data, time.Now())
		return store.Value{Bytes: slices.Clip(dated)}, err
	}
	if tier.Format.Kind == format.Native {
		return store.Value{Bytes: slices.Clip(data)}, nil // Clipped, because a patch appends to the value.
	}
	cell, err := native.Decode(w.bare, data)
	if err != nil {
		return store.Value{}, err
	}
	return tier.Format.Encode(w.bare, cell)
}

// encode sets a write's value to a cell in a tier's format. It fails if the store cannot hold that value.
func (w *Writer) encode(tier *plan.Tier, write *store.Write, cell *value.Cell) (err error) {
	write.TTL = w.source.Expires
	write.Value, err = tier.Format.Encode(w.bare, cell)
	if err != nil {
		return unfit(tier, *write, err)
	}
	w.markIfEmpty(tier, write)
	return w.checkFits(tier, *write)
}

// markIfEmpty gives an empty block list or record a placeholder member. A store drops a collection that has no members,
// so the block list would look lost, and the record deleted.
func (w *Writer) markIfEmpty(tier *plan.Tier, write *store.Write) {
	mustStay := len(tier.Key.Placeholders) == 0 || w.bare.Type == value.RecordType
	if tier.Format.Kind.IsCollection() && len(write.Members) == 0 && mustStay {
		write.Members = []store.Member{tier.Format.EmptyPlaceholder()}
	}
}

func (w *Writer) checkFits(tier *plan.Tier, write store.Write) error {
	return unfit(tier, write, w.stores[tier.Store].Fits(write.Key, write.Value))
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
			return refusef("the rules require %s, but the key %.100q has no value for it in the file or in %s", field.Name, write.Name, tier.Store.Name)
		}
	}
	return nil
}

// unfit says which tier and key an encoding or size error is about. It returns nil if cause is nil.
func unfit(tier *plan.Tier, write store.Write, cause error) error {
	if cause == nil {
		return nil
	}
	return refusef("%s cannot hold %.100q as %s: %w", tier.Store.Name, write.Name, tier.Format.Kind, cause)
}
