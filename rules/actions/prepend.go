package actions

import (
	"cmp"
	"fmt"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

var prependKind = plan.ActionKind{
	Options: []spec.Option{
		{Name: "prepend", Is: spec.Name, Doc: "the name of a list source; the event adds its item to the front of that list", Required: true},
		{Name: "keep", Is: spec.Whole, Doc: "the most entries that the list keeps; by default the keep of the list's build, or else the limit on the length of any list"},
	},
	Configure: configurePrepend,
}

func configurePrepend(o spec.Options, list *plan.Source, recipe *plan.Recipe) plan.Action {
	keep := o["keep"].Int(1, limit.ListEntries)
	if list == nil {
		return plan.Action{}
	}
	for _, tier := range list.Storage {
		if tier.Format.Kind == format.Set {
			message := fmt.Sprintf("%s is a set in %s, which has no front, and no oldest entry to drop", list.Name, tier.Store.Name)
			o["prepend"].ReportError(message, "use format: zset")
		}
	}
	built := 0
	if recipe != nil {
		built = recipe.HistoryLength
	}
	keep = cmp.Or(keep, built, limit.ListEntries)
	if keep < built {
		o["keep"].WarnAt(0, fmt.Sprintf("%s is built with up to %d entries, and one event cuts it to %d", list.Name, built, keep),
			"remove keep here; to shorten the history, give keep to its build")
	}
	return Prepend(keep)
}

// Prepend returns the action that moves or adds an item to the front of a list, and cuts the list to keep entries.
func Prepend(keep int) plan.Action {
	return plan.Action{
		Edit:    func(old *value.List, entry value.Entry) *value.List { return prepended(old, entry, keep) },
		Keep:    keep,
		InPlace: &store.Write{Op: store.Prepend, Keep: keep},
	}
}

// prepended returns a copy of a list with an entry moved or added to its front, cut to keep entries.
func prepended(old *value.List, front value.Entry, keep int) *value.List {
	entries := make([]value.Entry, 1, min(len(old.Entries)+1, keep))
	highest := 0.0
	for _, e := range old.Entries {
		if e.ID != front.ID && len(entries) < keep {
			entries = append(entries, e)
			// Nothing can go above a score of +inf, and events that tied with it would lose their order.
			if e.Score < format.InfiniteScore {
				highest = max(highest, e.Score)
			}
		}
	}
	front.Score = store.FrontScore(front.Score, highest)
	entries[0] = front
	return &value.List{Entries: entries}
}
