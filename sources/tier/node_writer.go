package tier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// ErrAbsent reports a change to a value that does not exist.
var ErrAbsent = errors.New("the key has no value")

// NodeWriter is a Writer on a node that also serves. Once a write returns, that node's reads see it, even those under
// rules that were loaded during the write. It adds methods that change one value.
type NodeWriter struct{ *Writer }

// NewNodeWriter opens the stores that are needed to change a source that r reads. Call CheckWritable before a write.
func NewNodeWriter(p *plan.Plan, s *plan.Source, r *Reader, lease *Lease) (NodeWriter, error) {
	w, err := openWriter(p, s, lease)
	if err != nil {
		return NodeWriter{}, err
	}
	w.node = r
	w.clearWithin = 2 * time.Second // longer than an event's, since it may be for a whole chunk of keys
	return NodeWriter{w}, nil
}

// invalidateOnNode makes every Reader of the node drop what it knows about keys that have just been written.
func (w *Writer) invalidateOnNode(written []string) {
	uncleared := w.cacheFailures() != nil
	for _, r := range w.node.pool.readers.list() {
		for _, s := range r.sources {
			for _, keyPart := range written {
				for _, own := range s.keyPartsReading(w.source, keyPart) {
					s.filter.admitOneOf(len(written), own)
					// The write cleared only the shared caches that its own rules name.
					s.dropCached(own, uncleared || r != w.node)
				}
			}
		}
	}
}

// admitOneOf keeps a filter from ruling out one of several keys that were written together. A nil filter does nothing.
func (f *filter) admitOneOf(written int, keyPart string) {
	switch {
	case f == nil:
	case written < chunkKeys:
		f.Admit(keyPart)
	default: // A file can have too many keys to remember.
		f.AdmitAll()
	}
}

// Read returns what storage has for a key, with no defaults filled in. Its counts are as of now, and include the node's
// unwritten sums. It returns ErrAbsent if there is no value.
func (w NodeWriter) Read(ctx context.Context, keyPart string) (*value.Cell, error) {
	bare := *w.source
	bare.Schema = w.bare
	cell, err := w.node.withPending(w.source, keyPart, time.Now(), func() (*value.Cell, error) {
		found, err := ReadStored(ctx, w.lease, &bare, []string{keyPart})
		return cmp.Or(found[keyPart], w.bare.Absent), err
	})
	if err == nil && cell.State != value.Found {
		return nil, ErrAbsent
	}
	return cell, err
}

// flushKey adds the node's unwritten sums for a key to storage, if the source has counters.
func (w NodeWriter) flushKey(ctx context.Context, keyPart string) error {
	if !w.bare.HasCounters() {
		return nil
	}
	return (&Editor{writer: w.Writer, reader: w.node}).FlushKey(ctx, keyPart)
}

// Flush adds all the node's unwritten sums to storage, if the source has counters.
func (w NodeWriter) Flush(ctx context.Context) (err error) {
	if !w.bare.HasCounters() {
		return nil
	}
	// A key has at most two sums: those that are sealed already, and those that were open at the call.
	for range 2 {
		err = cmp.Or(err, (&Editor{writer: w.Writer, reader: w.node}).Flush(ctx))
	}
	return err
}

// dropPending discards the node's unwritten sums for a key, so that they are not added to what replaces its value.
func (w NodeWriter) dropPending(keyPart string) {
	w.node.DropPending(w.source, func(pending string) bool { return pending == keyPart })
}

// Remove deletes a value, with the node's unwritten sums for it.
func (w NodeWriter) Remove(ctx context.Context, keyPart string) error {
	w.dropPending(keyPart)
	_, err := w.Delete(ctx, []string{keyPart})
	return err
}

// Replace stores a value. A record keeps its fields at the positions kept, and those that only another source declares.
func (w NodeWriter) Replace(ctx context.Context, keyPart string, cell *value.Cell, kept []int) error {
	return w.putOne(ctx, keyPart, cell, kept, createIfAbsent)
}

// PatchRecord gives a stored record the fields of a cell, but for those at the omitted positions. It returns ErrAbsent
// if there is no record. No concurrent write is lost.
func (w NodeWriter) PatchRecord(ctx context.Context, keyPart string, cell *value.Cell, omitted []int) error {
	return w.putOne(ctx, keyPart, cell, append([]int{}, omitted...), failIfAbsent) // A pair is a patch only if Omitted is not nil.
}

// putOne is Put for one value. It does without a store's transactions, so that it shares a commit with other writes.
func (w NodeWriter) putOne(ctx context.Context, keyPart string, cell *value.Cell, omitted []int, mode patchMode) error {
	pairs := []store.Pair{{Key: w.source.Key.Key(keyPart), Value: native.Append(nil, w.bare, cell), Omitted: omitted}}
	if err := w.checkVectors(ctx, pairsIn(pairs)); err != nil {
		return err
	}
	isPatch := w.isPatch(pairs[0])
	if isPatch { // The sums of a count that is kept must not be lost.
		if err := w.flushKey(ctx, keyPart); err != nil {
			return err
		}
	}
	// Every tier is checked before any is written. A patch skips the last tiers if they all lack the record.
	tiers := w.source.Storage
	for i, tier := range tiers {
		_, err := w.prepare(ctx, tier, pairs, mode)
		if errors.Is(err, ErrAbsent) && i > 0 {
			tiers = tiers[:i]
			break
		}
		if err != nil {
			return err
		}
	}
	if !isPatch {
		w.dropPending(keyPart)
	}
	return w.writeOne(ctx, keyPart, tiers, func(tier *plan.Tier) error { return w.putChunk(ctx, tier, pairs, mode) })
}

// EditList replaces a list with what edit makes of it, by compare-and-swap, so that no concurrent write is lost. edit is
// given nil if there is no list. It may be called many times, and also with its own result. Unlike Change, EditList
// never shortens a list to make it fit.
func (w NodeWriter) EditList(ctx context.Context, keyPart string, edit func(old *value.List) (*value.List, error)) error {
	memory := &reservation{home: w.node.sources[w.source.Index].home()}
	defer memory.release()
	return w.writeOne(ctx, keyPart, w.source.Storage, func(tier *plan.Tier) error {
		return retryOnConflict(ctx, func() (done bool, err error) {
			stored := store.ReadAll(ctx, w.stores[tier.Store], tier.KeyOf(keyPart))
			if cost := editingCost(stored); !memory.tryToCover(cost) {
				return false, memory.await(ctx, cost)
			}
			old, err := w.listToEdit(ctx, tier, keyPart, stored[0])
			if err != nil {
				return false, err
			}
			edited, err := edit(old)
			if err != nil {
				return false, err
			}
			swap := store.SwapOf(tier.KeyOf(keyPart), stored[0])
			if err := w.encode(tier, &swap, value.Heap.NewCell(value.Value{Ref: edited})); err != nil {
				return false, err
			}
			outcome := w.stores[tier.Store].Write(ctx, []store.Write{swap})[0]
			return outcome.Done, outcome.Err
		})
	})
}

// listToEdit returns the list that a tier holds, or else the list of another tier, or else nil.
func (w NodeWriter) listToEdit(ctx context.Context, tier *plan.Tier, keyPart string, held store.Result) (*value.List, error) {
	if held.Err != nil {
		return nil, held.Err
	}
	cell, err := cellOf(tier, w.bare, held)
	if err != nil {
		return nil, fmt.Errorf("the key %.100q: %w: %w", tier.Key.Key(keyPart), ErrUndecodable, err)
	}
	if cell.State != value.Found && len(w.source.Storage) > 1 {
		cell, err = w.Read(ctx, keyPart)
	}
	switch {
	case errors.Is(err, ErrAbsent), err == nil && cell.State != value.Found:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return cell.List(), nil
}

// writeOne calls write for each of the tiers, and keeps the Bloom filters and the caches consistent with the key.
func (w NodeWriter) writeOne(ctx context.Context, keyPart string, tiers []*plan.Tier, write func(*plan.Tier) error) error {
	// Writes of one key take turns on this node, so that swaps conflict only between nodes.
	unlock, err := w.node.pool.valueLocks.lock(ctx, w.source.Key.Key(keyPart))
	if err != nil {
		return fmt.Errorf("waiting for other writes of the same key: %w", err)
	}
	defer unlock()
	keyParts := []string{keyPart}
	updates, err := w.addToFilters(ctx, w.Keys(keyParts))
	if err != nil {
		return err
	}
	for _, tier := range tiers {
		writeErr := write(tier) // Even after an error, the write may have been applied.
		if err := cmp.Or(writeErr, w.afterWrite(ctx, tier, updates, keyParts)); err != nil {
			return w.finishWrite(ctx, w.Keys(keyParts), w.stoppedAt(tier, err))
		}
	}
	return w.finishWrite(ctx, w.Keys(keyParts), w.cacheFailures())
}
