package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// merges reports whether the build adds to a source's stored lists, as it does for a history.
// Replacing a history would lose the watches that this log lacks: older ones, and those since its export.
func (b *Builder) merges(s *plan.Source) bool {
	return s.Recipe.History > 0 && !b.Overwrite && !b.Scratch
}

func (b *Builder) merge(ctx context.Context, w *tier.Writer, s *plan.Source, values plan.Values, written func(int)) error {
	keep, hasEvents := s.Recipe.History, false
	for _, e := range b.Plan.Events {
		if e.Source.SharesKeysWith(s) {
			keep = max(keep, e.Keep)
			hasEvents = true
		}
	}
	err := w.Change(ctx, values.KeyParts, func(at int, stored *value.List) *value.List {
		return value.Heap.Take(mergeHistory(stored, values.Cell(at).List(), hasEvents, time.Now()), keep)
	}, written)
	if errors.Is(err, tier.ErrUndecodable) {
		return fmt.Errorf("%w; --overwrite replaces it", err)
	}
	return err
}

// mergeHistory returns the watches of both lists, newest first, each scored with its latest known time.
// Where the list has events, its stored order is fresher than the log, even if its format keeps no times.
func mergeHistory(stored, logged *value.List, hasEvents bool, now time.Time) *value.List {
	merged := value.Heap.NewList(len(stored.Entries) + len(logged.Entries))
	for _, e := range stored.Entries {
		merged.Add(value.NewEntry(e.ID, inSeconds(e.Score)))
	}
	// A stored time in the future is wrong, and would stay above every later watch. The log's time replaces
	// it, or else the present does.
	present := float64(now.UnixMilli()) / 1000
	for _, e := range logged.Entries {
		position, _ := merged.Add(value.NewEntry(e.ID, e.Score))
		if known := &merged.Entries[position]; known.Score > present || known.Score < e.Score {
			known.Score = e.Score
		}
	}
	// An entry with no time, as in a format that has no scores, stays just above the one that it was stored above.
	older := 0.0
	for i, asStored := range slices.Backward(stored.Entries) {
		e := &merged.Entries[i]
		e.Score = min(e.Score, present)
		if !isTime(e.Score) || hasEvents && isRank(asStored.Score) {
			e.Score = max(e.Score, older)
		}
		older = e.Score
	}
	return value.Heap.BestFirst(merged)
}

// isTime is false for the 1/n of a list with no scores, and the 0 of a log with no times.
func isTime(score float64) bool { return score > 1 }

// isRank is true for the 1/n of a list with no scores.
func isRank(score float64) bool { return score > 0 && score <= 1 }

// inSeconds reads a Unix time that another program, or a loaded file, gave in milli-, micro- or nanoseconds.
func inSeconds(score float64) float64 { return score / spelling.UnitsPerSecond(score) }
