package tier

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// checkVectors refuses pairs that would give a field vectors of several lengths, if the field is searched or declares a length.
func (w *Writer) checkVectors(ctx context.Context, pairs iter.Seq2[store.Pair, error]) error {
	for at, field := range w.bare.Fields {
		index := w.plan.IndexOn(w.source, field.Name)
		if field.Type != value.VectorType || index == nil && field.Length == 0 {
			continue
		}
		if field.Length == 0 {
			field.Length = index.Vector.Length
		}
		length, key, err := lengthIn(pairs, field)
		if err == nil && length > 0 && field.Length == 0 && !w.ReplacesAll {
			err = w.checkStoredLength(ctx, index, at, pairs, length, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lengthIn returns the one length of the pairs' vectors in a field, or 0 if they have none. key is the first key that has a vector.
func lengthIn(pairs iter.Seq2[store.Pair, error], field value.Field) (length int, key string, _ error) {
	schema := value.NewSchema(value.RecordType, []value.Field{vectorField(field.Name)})
	for pair, err := range pairs {
		if err != nil {
			return 0, "", err
		}
		cell, err := native.Decode(schema, pair.Value)
		if err != nil {
			return 0, "", err
		}
		vector := cell.Field(0).Ref.([]float64)
		switch err := vectors.Check(vector); {
		case len(vector) == 0:
		case err != nil:
			return 0, "", refusef("the %s of %.100q: %w", field.Name, pair.Key, err)
		case field.Length > 0 && len(vector) != field.Length:
			return 0, "", refusef("the %s of %.100q has %d numbers, and the rules declare %d", field.Name, pair.Key, len(vector), field.Length)
		case length == 0:
			length = len(vector)
			key = pair.Key
		case len(vector) != length:
			return 0, "", refusef("the %s of %.100q has %d numbers, and that of %.100q has %d", field.Name, pair.Key, len(vector), key, length)
		}
	}
	return length, key, nil
}

// checkStoredLength refuses pairs whose vectors have a length other than that of the stored vectors which they do not replace.
func (w *Writer) checkStoredLength(ctx context.Context, index *plan.VectorIndex, field int, pairs iter.Seq2[store.Pair, error], length int, key string) error {
	if w.node != nil {
		if held := w.node.Index(index).Current(); held != nil && (held.Dimensions() == length || held.Len() == 0) {
			return nil
		}
	}
	stored, _, err := w.storedLength(ctx, index.Vector.Name, nil)
	if err != nil || stored == 0 || stored == length {
		return err
	}
	replaced := map[string]bool{}
	for pair, err := range pairs {
		if err != nil {
			return err
		}
		keyPart, _ := w.source.Key.KeyPartOf(pair.Key)
		replaced[keyPart] = !slices.Contains(pair.Omitted, field)
	}
	stored, leftover, err := w.storedLength(ctx, index.Vector.Name, replaced)
	if err != nil || stored == 0 || stored == length {
		return err
	}
	return refusef("the %s of %.100q has %d numbers, and the stored vectors have %d, such as that of %.100q, which this write does not replace; "+
		"to change the length, replace every vector in one load, with --prune to remove the keys that the file lacks",
		index.Vector.Name, key, length, stored, w.source.Key.Key(leftover))
}

// storedLength returns the commonest length among the first vectors that storage has in a field, or 0 if it has none. It skips some
// key parts. example is the key part of a vector with that length.
func (w *Writer) storedLength(ctx context.Context, field string, skipped map[string]bool) (commonest int, example string, _ error) {
	u, err := w.lease.fieldsOf(w.source, vectorField(field))
	if err != nil {
		return 0, "", err
	}
	counts := map[int]int{}
	err = inChunks(u.keyParts(ctx, w.plan), func(string) int { return 0 }, func(keyParts []string) error {
		keyParts = slices.DeleteFunc(keyParts, func(keyPart string) bool { return skipped[keyPart] })
		cells, err := u.read(ctx, keyParts)
		for at, cell := range cells {
			length := len(cell.Field(0).Ref.([]float64))
			counts[length]++
			if length > 0 && (commonest == 0 || counts[length] > counts[commonest]) {
				commonest = length
				example = keyParts[at]
			}
		}
		if commonest > 0 {
			return errStopped
		}
		return err
	})
	if errors.Is(err, errStopped) {
		err = nil
	}
	return commonest, example, err
}
