package tier

import (
	"context"
	"slices"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
)

// Withdraw deletes keys. Of a record that also holds another source's fields, it clears only this source's.
func (w *Writer) Withdraw(ctx context.Context, keyParts []string) error {
	shared, err := w.HoldingOthersFields(ctx, keyParts)
	if err != nil {
		return err
	}
	isShared := func(keyPart string) bool {
		_, found := slices.BinarySearch(shared, keyPart)
		return found
	}
	if _, err := w.Delete(ctx, slices.DeleteFunc(slices.Clone(keyParts), isShared)); err != nil || shared == nil {
		return err
	}
	blank := native.Append(nil, w.bare, w.bare.Absent)
	return w.Put(ctx, w.Keys(shared), func(yield func(store.Pair, error) bool) {
		for key := range w.Keys(shared) {
			if !yield(store.Pair{Key: key, Value: blank}, nil) {
				return
			}
		}
	})
}

// HoldingOthersFields returns, sorted, the key parts whose records hold a field that only another source has.
func (w *Writer) HoldingOthersFields(ctx context.Context, keyParts []string) (shared []string, _ error) {
	if !w.sharesRecords() {
		return nil, nil
	}
	whole := *w.source
	whole.Schema = w.whole
	stored, err := ReadStored(ctx, w.lease, &whole, keyParts)
	for keyPart, cell := range stored {
		for field := len(w.bare.Fields); field < len(w.whole.Fields); field++ {
			if !cell.Field(field).Nil {
				shared = append(shared, keyPart)
				break
			}
		}
	}
	slices.Sort(shared)
	return shared, err
}
