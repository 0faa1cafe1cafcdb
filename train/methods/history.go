package methods

import (
	"strconv"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

const historyKeepDoc = "the most watches in each list; listing the history under never blocks only the watches that are kept"

// history keeps every watch by default, because `never: [history]` blocks only the items in the list.
var history = plan.MethodKind{
	Name:    "history",
	Options: []spec.Option{{Name: "keep", Is: spec.Whole, Doc: historyKeepDoc, Default: strconv.Itoa(limit.ListEntries)}},
	Configure: func(o spec.Options, _ plan.RecipeBuilder) plan.Recipe {
		keep := readKeep(o)
		return plan.Recipe{Per: plan.PerUser, HistoryLength: keep, Make: func(t *model.Trainer, _ plan.Records) plan.Values {
			return listsOf(t.Users, func(to []value.Entry, user int) []value.Entry {
				watched := t.Watched(user)
				times := t.Times(user)
				for i := len(watched) - 1; i >= 0 && len(to) < keep; i-- {
					to = append(to, value.Entry{ID: t.Items[watched[i]], Score: float64(times[i]) / 1000})
				}
				return to
			})
		}}
	},
}
