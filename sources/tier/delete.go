package tier

import (
	"context"
	"slices"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
)

// Delete removes the keys with these key parts. It returns how many of them each declared storage tier had, which includes
// those in its store's output of a build. After an error, the counts stop before the tier that failed.
func (w *Writer) Delete(ctx context.Context, keyParts []string) (deleted []int, err error) {
	type builtKey struct {
		in      *store.Declaration
		keyPart string
	}
	wasBuilt := map[builtKey]bool{}
	for _, tier := range w.source.Storage {
		count := 0
		for chunk := range slices.Chunk(keyParts, chunkKeys) {
			outcomes := w.stores[tier.Store].Write(ctx, store.Deletes(keysIn(tier, chunk)))
			w.clearCaches(ctx, tier, chunk)
			if err := store.FirstError(outcomes); err != nil {
				return deleted, w.finishWrite(ctx, w.Keys(keyParts), w.stoppedAt(tier, err))
			}
			for i, outcome := range outcomes {
				key := builtKey{tier.Store, chunk[i]}
				if outcome.Done && tier.Build != 0 {
					wasBuilt[key] = true
				} else if outcome.Done || wasBuilt[key] {
					count++
				}
			}
		}
		if tier.Build == 0 {
			deleted = append(deleted, count)
		}
	}
	return deleted, w.finishWrite(ctx, w.Keys(keyParts), w.cacheFailures())
}

// DeleteOwnData deletes keys as Delete does, but keeps a record that also holds another source's fields. In such a
// record it clears only the fields of the Writer's source.
func (w *Writer) DeleteOwnData(ctx context.Context, keyParts []string) error {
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

// HoldingOthersFields returns, sorted, the key parts whose records hold a field that only another source has. A field that is
// derived from the record does not count, since it goes when the record does.
func (w *Writer) HoldingOthersFields(ctx context.Context, keyParts []string) (shared []string, _ error) {
	if !w.sharesRecords() {
		return nil, nil
	}
	whole := *w.source
	whole.Schema = w.whole
	stored, err := ReadStored(ctx, w.lease, &whole, keyParts)
	for keyPart, cell := range stored {
		for field := len(w.bare.Fields); field < len(w.whole.Fields); field++ {
			if !cell.Field(field).Nil && !w.derives(w.whole.Fields[field].Name) {
				shared = append(shared, keyPart)
				break
			}
		}
	}
	slices.Sort(shared)
	return shared, err
}
