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
		if s.Recipe.History > 0 && !b.Overwrite && e.Source.SharesKeysWith(s) {
			keep = max(keep, e.Keep)
		}
	}
	return keep
}

// sharesStoreWithEvents reports whether one long transaction for the source would hold events up.
func (b *Builder) sharesStoreWithEvents(s *plan.Source) bool {
	return slices.ContainsFunc(b.Plan.Events, func(e *plan.Event) bool { return e.Source.SharesStoreWith(s) })
}

// merge writes histories that events change too. To replace them would bring back what users have
// watched since the log was exported.
func (b *Builder) merge(ctx context.Context, w *tier.Writer, s *plan.Source, values plan.Values, keep int, written func(int)) error {
	ahead := map[int]bool{}
	err := w.Change(ctx, values.Fillings, func(at int, old *value.List, _ error) (*value.List, error) {
		logged := values.Cell(at).List().Entries
		events := slices.DeleteFunc(slices.Clone(old.Entries), func(e value.Entry) bool { return !tier.IsEvent(e) })
		merged := value.Heap.NewList(len(logged) + len(events))
		for _, e := range logged {
			merged.Add(value.NewEntry(e.ID, e.Score))
		}
		for _, e := range events {
			position, added := merged.Add(e)
			if merged.Entries[position].Score = max(merged.Entries[position].Score, e.Score); added {
				ahead[at] = true
			}
		}
		return value.Heap.Take(value.Heap.BestFirst(merged), max(keep, len(logged))), nil
	}, written)
	if len(ahead) > 0 && err == nil {
		b.Note(fmt.Sprintf("%d of the lists in %s have events that are not in the log, which were kept; --overwrite drops them", len(ahead), s.Name))
	}
	return err
}
