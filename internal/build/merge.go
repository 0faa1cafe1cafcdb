package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/tier"
	"github.com/recod/recod/internal/value"
)

// keptByEvents returns the length to which events let a history grow, or 0 if it is to be replaced whole.
func (b *Builder) keptByEvents(s *plan.Source) (keep int) {
	for _, e := range b.Plan.Events {
		if s.Recipe.Timed && !b.Overwrite && e.Source.SharesKeysWith(s) {
			keep = max(keep, e.Keep)
		}
	}
	return keep
}

// merge writes histories that events change too. The log is the truth up to its end, and what is
// stored is after that: to replace it would bring back what users have watched since the log was exported.
func (b *Builder) merge(ctx context.Context, w *tier.Writer, s *plan.Source, values plan.Values, keep int, written func(int)) error {
	end, hadLater := float64(b.Trainer.End)/1000, map[int]bool{}
	err := w.Change(ctx, values.Fillings, func(at int, old *value.List, _ error) (*value.List, error) {
		later := slices.DeleteFunc(slices.Clone(old.Entries), func(e value.Entry) bool { return e.Score <= end })
		if len(later) > 0 {
			hadLater[at] = true
		}
		logged := values.Cell(at).List().Entries
		merged := value.Heap.NewList(len(later) + len(logged))
		for _, e := range slices.Concat(later, logged) {
			merged.Add(value.NewEntry(e.ID, e.Score))
		}
		return value.Heap.Take(merged, max(keep, len(logged))), nil
	}, written)
	if len(hadLater) > 0 && err == nil {
		b.Note(fmt.Sprintf("%d of the lists in %s have watches from after the end of the log, which were kept; --overwrite drops them", len(hadLater), s.Name))
	}
	return err
}
