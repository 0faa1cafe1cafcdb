package actions

import (
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var removeKind = plan.ActionKind{
	Options: []spec.Option{
		{Name: "remove", Is: spec.Name, Doc: "the list to take the item out of, which may be a counter", Required: true},
	},
	Configure: func(o spec.Options, target plan.Target, _ plan.ActionBuilder) plan.Effect {
		if target.Field != nil {
			o["remove"].ReportError(target.String()+" is a field, and only a list has items to remove", "name a list")
		}
		if target.IsCounter() {
			return plan.Effect{Resets: true}
		}
		return plan.Effect{Edit: removed}
	},
}

// removed returns a list without the change's ids. A late event keeps an id that was put in after its time.
func removed(old *value.List, change plan.ListChange) *value.List {
	ids := value.Heap.Unscored(change.IDs)
	isRemoved := func(e value.Entry) bool { return ids.Find(e.ID, e.Hash) >= 0 }
	var newer []value.Entry
	older := old.Entries()
	if change.Late {
		newer, older = splitAt(old.Entries(), change.Seconds)
	}
	if !slices.ContainsFunc(older, isRemoved) {
		return old
	}
	return value.Heap.ListOf(slices.Concat(newer, slices.DeleteFunc(slices.Clone(older), isRemoved)))
}
