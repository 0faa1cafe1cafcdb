package actions

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

var prependKind = plan.ActionKind{
	Options: []spec.Option{
		{Name: "prepend", Is: spec.Name, Doc: "the list to put the item at the front of", Required: true},
		{Name: "keep", Is: spec.Whole, Doc: "the most entries that the list keeps; by default the keep of the list's build, or else the limit on the length of any list"},
	},
	Configure: configurePrepend,
}

func configurePrepend(o spec.Options, target plan.Target, b plan.ActionBuilder) plan.Effect {
	list := target.Source
	switch {
	case target.Field != nil:
		o["prepend"].ReportError(target.String()+" is a field, and only a list has a front", "name a list")
	case target.IsCounter():
		o["prepend"].ReportError(list.Name+" is a counter, which is ordered by count", "write add: "+list.Name+", or remove its half_life")
	}
	for _, tier := range list.Storage {
		if tier.Format.Kind == format.Set {
			message := fmt.Sprintf("%s is a set in %s, which has no front, and no oldest entry to drop", list.Name, tier.Store.Name)
			o["prepend"].ReportError(message, "use format: zset")
		}
	}
	built := 0
	if recipe := b.Recipe(); recipe != nil {
		built = recipe.HistoryLength
	}
	keep := cmp.Or(o["keep"].Int(1, limit.ListEntries), built, limit.ListEntries)
	if keep < built {
		o["keep"].WarnAt(0, fmt.Sprintf("%s is built with up to %d entries, and one event cuts it to %d", list.Name, built, keep),
			"remove keep here; to shorten the history, give keep to its build")
	}
	return Prepend(keep)
}

// Prepend returns the effect that moves or adds ids to the front of a list, and cuts the list to keep entries.
// The ids of a late event go to the place of their time instead.
func Prepend(keep int) plan.Effect {
	return plan.Effect{
		Edit:    func(old *value.List, change plan.ListChange) *value.List { return prepended(old, change, keep) },
		Keep:    keep,
		InPlace: &store.Write{Op: store.Prepend, Keep: keep},
	}
}

// prepended returns a copy of a list with the change's ids moved or added, in their order, cut to keep entries.
func prepended(old *value.List, change plan.ListChange, keep int) *value.List {
	added := value.Heap.Unscored(change.IDs)
	isAdded := func(e value.Entry) bool { return added.Find(e.ID, e.Hash) >= 0 }
	var newer []value.Entry
	older := old.Entries()
	if change.Late {
		newer, older = splitAt(old.Entries(), change.Seconds)
	}
	older = slices.DeleteFunc(slices.Clone(older), isAdded)
	if change.Late {
		scoreLate(added.Entries(), change.Seconds*spelling.UnitsPerSecond(highestScore(old.Entries())))
	} else {
		scoreInFront(added.Entries(), change.Seconds, highestScore(older))
	}
	all := value.Heap.ListOf(slices.Concat(newer, added.Entries(), older))
	if len(newer) > 0 { // An id that has been seen since stays where it is.
		value.Heap.DropRepeats(all)
	}
	return value.Heap.Take(all, keep)
}

// splitAt splits a history into the entries that are later than a time in Unix seconds, and the rest.
func splitAt(entries []value.Entry, seconds float64) (newer, older []value.Entry) {
	score := seconds * spelling.UnitsPerSecond(highestScore(entries))
	at := slices.IndexFunc(entries, func(e value.Entry) bool { return e.Score <= score })
	if at < 0 {
		return entries, nil
	}
	return entries[:at], entries[at:]
}

// scoreLate gives each entry the event's own time.
func scoreLate(entries []value.Entry, score float64) {
	for i := range entries {
		entries[i].Score = score
	}
}

// scoreInFront scores entries so that they are in order, and above the highest score of the list.
func scoreInFront(entries []value.Entry, seconds, highest float64) {
	for i := range slices.Backward(entries) {
		highest = store.FrontScore(seconds, highest)
		entries[i].Score = highest
	}
}

// highestScore returns the highest finite score, or 0. Nothing can go above a score of +inf, and events that tied with it
// would lose their order.
func highestScore(entries []value.Entry) (highest float64) {
	for _, e := range entries {
		if e.Score < format.InfiniteScore {
			highest = max(highest, e.Score)
		}
	}
	return highest
}
