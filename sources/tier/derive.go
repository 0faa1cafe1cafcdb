package tier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// A derived source, as content vectors are, gets new values whenever a Writer puts or deletes the records that it is made from.

// deriveAttempts is how often a write derives a value from a record that keeps changing. Each later write derives it too.
const deriveAttempts = 5

// openFollowers opens the change logs of the Writer's tiers, and the Writers of the derived sources.
func (w *Writer) openFollowers() error {
	if err := w.openLogs(); err != nil {
		return err
	}
	for _, s := range w.plan.Sources {
		if !s.Derived() || w.source.Derived() || !w.plan.Sources[s.Recipe.Catalogue.Index].SharesKeysWith(w.source) {
			continue
		}
		derived, err := NewWriter(w.plan, s, w.lease)
		if err != nil {
			return err
		}
		derived.isDerived = true
		w.derived = append(w.derived, derived)
	}
	return nil
}

// derives reports whether a field of the Writer's records belongs to a source that is derived from them.
func (w *Writer) derives(field string) bool {
	return slices.ContainsFunc(w.derived, func(derived *Writer) bool {
		return derived.source.SharesKeysWith(w.source) && derived.bare.FieldIndex(field) >= 0
	})
}

// finishWrite tells the followers about a write of some keys, and returns the write's error or else its own. A write that failed may have
// been applied in part.
func (w *Writer) finishWrite(ctx context.Context, keys iter.Seq2[string, error], writeErr error) error {
	all := w.logChanges(ctx, keys)
	for _, derived := range w.derived {
		derived.node = w.node
		derived.clearWithin = w.clearWithin
		if err := derived.derive(ctx, w.source, keys); err != nil {
			all = errors.Join(all, derived.notDerived(err))
		}
	}
	return cmp.Or(writeErr, all)
}

// Derive makes the values of the Writer's source again, from the records that its catalogue has now under some key parts.
func (w *Writer) Derive(ctx context.Context, keyParts []string) error {
	return w.derive(ctx, w.source, w.Keys(keyParts))
}

// notDerived adds the remedy to an error of derive.
func (w *Writer) notDerived(err error) error {
	name := w.source.Name
	if _, needsBuild := errors.AsType[plan.NeedsBuildError](err); needsBuild {
		return fmt.Errorf("the records are stored, but %s cannot be made from them until you run `recod build %s`: %w", name, name, err)
	}
	return fmt.Errorf("%s could not be made from the records, so write them again: %w", name, err)
}

// derive makes the values of the Writer's source again, for the records that another source has under some keys.
func (w *Writer) derive(ctx context.Context, written *plan.Source, keys iter.Seq2[string, error]) error {
	// Only a record that exists needs what was learnt, so a deletion works even if that is of no use.
	prepare := sync.OnceValues(func() (valueMaker, error) {
		learnt, err := w.readOrStartLearnt(ctx)
		if err != nil {
			return nil, err
		}
		return w.source.Recipe.Derive.Using(learnt)
	})
	catalogue, err := w.lease.uncached(w.plan.Sources[w.source.Recipe.Catalogue.Index])
	if err != nil {
		return err
	}
	catalogue.toleratesDamage = true
	return inChunks(keys, func(string) int { return 0 }, func(keys []string) error {
		keyParts := keyPartsOf(written.Key.KeyPartOf, keys)
		// Another writer may change a record meanwhile, and store its value before this one does. So the records are read again
		// after each write, until they give the values that were written.
		var stored [][]byte
		for range deriveAttempts {
			values, err := w.valuesFrom(ctx, catalogue, keyParts, prepare)
			if err != nil || slices.EqualFunc(values, stored, bytes.Equal) {
				return err
			}
			if err := w.storeChanged(ctx, keyParts, values); err != nil {
				return err
			}
			stored = values
		}
		return nil
	})
}

// valueMaker makes the value of a derived source from a record.
type valueMaker = func(record *value.Cell) *value.Cell

// valuesFrom returns the encoded value that each of some records gives, or nil where the key should be removed.
func (w *Writer) valuesFrom(ctx context.Context, catalogue uncached, keyParts []string, prepare func() (valueMaker, error)) ([][]byte, error) {
	records, err := catalogue.read(ctx, keyParts) // A patch has only some of the fields.
	values := make([][]byte, len(records))
	for i, record := range records {
		if record.State != value.Found {
			continue
		}
		valueOf, err := prepare()
		if err != nil {
			return nil, err
		}
		cell := valueOf(record)
		if cell == nil && catalogue.source.SharesKeysWith(w.source) { // Removing the key would remove the record.
			cell = w.bare.Absent
		}
		if cell != nil {
			values[i] = native.Append(nil, w.bare, cell)
		}
	}
	return values, err
}

// storeChanged is like putOrDelete, but does not write a value that storage already has.
func (w *Writer) storeChanged(ctx context.Context, keyParts []string, values [][]byte) error {
	differs, err := w.differFromStored(ctx, keyParts, values)
	if err != nil {
		return err
	}
	var changed, unchanged []string
	var newValues [][]byte
	for i, keyPart := range keyParts {
		if differs[i] || w.source.Expires > 0 { // A write also renews the life of a key that expires.
			changed = append(changed, keyPart)
			newValues = append(newValues, values[i])
		} else {
			unchanged = append(unchanged, keyPart)
		}
	}
	if err := w.putOrDelete(ctx, changed, newValues); err != nil || unchanged == nil {
		return err
	}
	// This may repeat a write that stored its values, and then failed to tell the caches or the indexes.
	for _, tier := range w.source.Storage {
		w.clearCaches(ctx, tier, unchanged)
	}
	return w.finishWrite(ctx, w.Keys(unchanged), w.cacheFailures())
}

// differFromStored reports, for each key part, whether some tier holds anything other than its value. A nil value stands for no key.
func (w *Writer) differFromStored(ctx context.Context, keyParts []string, values [][]byte) ([]bool, error) {
	differs := make([]bool, len(keyParts))
	for _, tier := range w.source.Storage {
		inTier := *w.source
		inTier.Storage = []*plan.Tier{tier}
		u, err := w.lease.fieldsOf(&inTier, w.bare.Fields...)
		if err != nil {
			return nil, err
		}
		cells, err := u.read(ctx, keyParts)
		if err != nil {
			return nil, err
		}
		for i, cell := range cells {
			var stored []byte
			if cell.State == value.Found {
				stored = native.Append(nil, w.bare, cell)
			}
			differs[i] = differs[i] || cell.State == value.Failed || !bytes.Equal(stored, values[i])
		}
	}
	return differs, nil
}

// putOrDelete stores a value under each key part, and removes the key where the value is nil.
func (w *Writer) putOrDelete(ctx context.Context, keyParts []string, values [][]byte) (err error) {
	var kept, gone []string
	var pairs []store.Pair
	for i, keyPart := range keyParts {
		if values[i] == nil {
			gone = append(gone, keyPart)
			continue
		}
		kept = append(kept, keyPart)
		pairs = append(pairs, store.Pair{Key: w.source.Key.Key(keyPart), Value: values[i]})
	}
	if kept != nil {
		err = w.Put(ctx, w.Keys(kept), pairsIn(pairs))
	}
	if gone != nil && err == nil {
		err = w.DeleteOwnData(ctx, gone)
	}
	return err
}

func pairsIn(pairs []store.Pair) iter.Seq2[store.Pair, error] {
	return func(yield func(store.Pair, error) bool) {
		for _, pair := range pairs {
			if !yield(pair, nil) {
				return
			}
		}
	}
}

// SaveLearnt stores the [plan.Values.Learnt] of a build of the Writer's source.
func (w *Writer) SaveLearnt(ctx context.Context, learnt []byte) error {
	home, key := w.learntKey()
	return home.Write(ctx, []store.Write{{Key: key, Value: store.Value{Bytes: learnt}}})[0].Err
}

// ReadLearnt returns what the stored values of the Writer's source were made by, or nil if none have been made.
func (w *Writer) ReadLearnt(ctx context.Context) ([]byte, error) {
	home, key := w.learntKey()
	learnt := store.ReadAll(ctx, home, key)[0]
	return learnt.Bytes, learnt.Err
}

// readOrStartLearnt is like ReadLearnt, but the first write stores the rules' options, so that later writes keep to them.
func (w *Writer) readOrStartLearnt(ctx context.Context) (learnt []byte, _ error) {
	home, key := w.learntKey()
	err := retryOnConflict(ctx, func() (done bool, err error) {
		learnt, err = w.ReadLearnt(ctx)
		if err != nil || learnt != nil {
			return true, err
		}
		learnt = w.source.Recipe.Derive.Initial()
		// A swap, because a build or another writer may store its own meanwhile.
		outcome := home.Write(ctx, []store.Write{{Op: store.Swap, Key: key, Value: store.Value{Bytes: learnt}}})[0]
		return outcome.Done, outcome.Err
	})
	return learnt, err
}

func (w *Writer) learntKey() (store.Store, store.Key) {
	tier := w.source.Storage[0]
	return w.stores[tier.Store], store.Key{Name: fmt.Sprintf("%s%016x:learnt", tier.Store.BuildRecords(), tier.Hash())}
}
