package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// merges reports whether the build adds to a source's stored lists, as it does for a history or a counter.
// Replacing a history would lose the watches that this log lacks: older ones, and those since its export.
func (b *Builder) merges(s *plan.Source) bool {
	return accumulates(s) && !b.Overwrite && !b.Scratch
}

// accumulates reports whether a source is a history or a counter, whose stored values may come from more than the last log.
func accumulates(s *plan.Source) bool { return s.Recipe == nil || s.Recipe.HistoryLength > 0 }

// merge adds built histories to the stored ones. It keeps as many entries as the recipe or any event on the same keys
// does.
func (b *Builder) merge(ctx context.Context, w *tier.Writer, s *plan.Source, values plan.Values, written func(int)) error {
	keep := s.Recipe.HistoryLength
	hasEvents := false
	for _, action := range b.Plan.ActionsOn(s) {
		keep = max(keep, action.Keep)
		hasEvents = true
	}
	removed := b.Replayed.Histories[s].Removed
	keyParts := values.KeyParts
	if !b.Overwrite {
		keyParts = withKeysOf(removed, keyParts)
	}
	if s.Expires > 0 {
		w.NewKeyLife = func(history *value.List) time.Duration { return lifeLeft(s, history) }
	}
	err := w.Change(ctx, keyParts, func(at int, stored *value.List) *value.List {
		logged := value.Empty
		if at < len(values.KeyParts) {
			logged = values.Cell(at).List()
		}
		merged := value.Heap.ListOf(slices.Clone(logged.Entries()))
		if !b.Overwrite {
			merged = value.Heap.Take(mergeHistory(withoutRemoved(stored, removed[keyParts[at]]), logged, hasEvents, time.Now()), keep)
		}
		// A needless write would extend the key's life, or create a key that has nothing in it.
		same := func(a, b value.Entry) bool {
			return a.ID == b.ID && math.Abs(inSeconds(a.Score)-inSeconds(b.Score)) < 1
		}
		if (s.Expires > 0 || logged.Len() == 0) && slices.EqualFunc(merged.Entries(), stored.Entries(), same) {
			return stored
		}
		return merged
	}, written)
	if errors.Is(err, tier.ErrUndecodable) {
		return fmt.Errorf("%w; --overwrite replaces it", err)
	}
	return err
}

// withKeysOf returns the key parts, followed by the other keys of a map.
func withKeysOf[V any](m map[string]V, keyParts []string) []string {
	others := maps.Clone(m)
	for _, keyPart := range keyParts {
		delete(others, keyPart)
	}
	return slices.Concat(keyParts, slices.Sorted(maps.Keys(others)))
}

// mergeHistory returns the watches of both lists, newest first, each scored with its latest known time. If events write
// to the list, its stored order is more recent than the log, even in a format that keeps no times.
func mergeHistory(stored, logged *value.List, hasEvents bool, now time.Time) *value.List {
	merged := value.Heap.NewList(stored.Len() + logged.Len())
	for _, e := range stored.Entries() {
		merged.Add(value.NewEntry(e.ID, inSeconds(e.Score)))
	}
	// A stored time in the future is wrong, and would stay above every later watch. It is replaced by the log's time,
	// or else by the present.
	present := float64(now.UnixMilli()) / 1000
	for _, e := range logged.Entries() {
		position, _ := merged.Add(value.NewEntry(e.ID, e.Score))
		if known := &merged.Entries()[position]; known.Score > present || known.Score < e.Score {
			known.Score = e.Score
		}
	}
	// An entry with no time, as in a format that has no scores, stays just above the entry that follows it in the
	// stored list.
	older := 0.0
	for i, asStored := range slices.Backward(stored.Entries()) {
		e := &merged.Entries()[i]
		e.Score = min(e.Score, present)
		if !isTime(e.Score) || hasEvents && isRank(asStored.Score) {
			e.Score = max(e.Score, older)
		}
		older = e.Score
	}
	return value.Heap.BestFirst(merged)
}

// isTime reports whether a score is a time. It is false for the 1/n of a list with no scores, and for the 0 of a log
// with no times.
func isTime(score float64) bool { return score > 1 }

// isRank reports whether a score is the 1/n that a list with no scores gives its nth entry.
func isRank(score float64) bool { return score > 0 && score <= 1 }

// inSeconds converts a Unix time to seconds. Another program, or a loaded file, may have given it in milli-, micro- or
// nanoseconds.
func inSeconds(score float64) float64 { return score / spelling.UnitsPerSecond(score) }
