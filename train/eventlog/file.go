package eventlog

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/value"
)

const (
	pageColumn    = "page_id"
	eventIDColumn = "event_id"
)

// Reading says what to keep of a log.
type Reading struct {
	importer.LogOptions
	// Where and Weight are expressions about a row, or empty. Where chooses the rows to keep, and Weight weighs them.
	Where, Weight string
	// Weighed names the events that Weight applies to. If it is nil, Weight applies to them all.
	Weighed []string
	// ForAnyHistory lets a log that does not name its events fill any history, as when the user says which sources it is for.
	// Otherwise its rows are watches, and stay out of a history of other events, such as dislikes.
	ForAnyHistory bool
	// Params are the params to keep the values of.
	Params []*plan.Param
	// Identity has the params that take the user's id. They are not read from columns of their own.
	Identity Identity
	// Pages keeps the ids of pages.
	Pages bool
}

// ReadFile reads a log from a file or a directory.
func ReadFile(in importer.Input, r Reading, o importer.Options) (*Log, importer.Summary, error) {
	s, err := newSelection(r, r.knownTypes())
	if err != nil {
		return nil, importer.Summary{}, err
	}
	r.Extra = s.columns
	r.Params = slices.DeleteFunc(slices.Clone(r.Params), func(p *plan.Param) bool { return slices.Contains(r.Identity.Params, p) })
	if s.where != nil {
		r.Keep = s.keeps
	}
	firstParam := len(r.Extra)
	for _, p := range r.Params {
		r.Extra = append(r.Extra, importer.LogColumn{Name: p.Name, Type: p.Type})
	}
	idAt := len(r.Extra)
	r.Extra = append(r.Extra, importer.LogColumn{Name: eventIDColumn, Type: value.TextType, Verbatim: true})
	readsIDs := !slices.Contains([]string{r.User, r.Item, r.Time, r.Event}, eventIDColumn)
	if r.Pages {
		r.Extra = append(r.Extra, importer.LogColumn{Name: pageColumn, Type: value.TextType})
	}

	c := Collector{now: r.Now, weighted: s.weight != nil}
	var retries retries
	params := map[string]any{}
	summary, err := importer.ReadLog(in, r.LogOptions, o, func(row *importer.LogRow) (err error) {
		e := Event{Name: row.Event, User: row.User, Items: row.Items, Time: row.Time}
		e.Weight, err = s.weigh(e, row.Extra)
		if err != nil {
			return err
		}
		for i, p := range r.Params {
			e.Params = params
			if v := row.Extra[firstParam+i]; v.Nil {
				delete(params, p.Name)
			} else {
				params[p.Name] = asGiven(v, p.Type)
			}
		}
		if r.Pages {
			e.PageID = row.Extra[len(row.Extra)-1].Text
		}
		if id := row.Extra[idAt].Text; id != "" && readsIDs {
			retries.add(c.table.time.len, e, id)
		}
		return c.Add(e)
	})
	if err != nil {
		return nil, summary, err
	}
	all := c.Finish()
	all.forAnyHistory = r.ForAnyHistory
	log := retries.removeFrom(all)
	if repeated := all.Len() - log.Len(); repeated > 0 {
		summary.Notes = append(summary.Notes, fmt.Sprintf("skipped %s with a repeated event_id", english.Plural(repeated, "row", "")))
	}
	return log, summary, nil
}

// asGiven returns the value of a param in the form that Event.Params has.
func asGiven(v value.Value, t value.Type) any {
	switch t {
	case value.NumberType:
		return v.Num
	case value.FlagType:
		return v.Num != 0
	case value.ListType:
		return v.Ref.(*value.List).IDs()
	case value.VectorType:
		return v.Ref
	}
	return v.Text
}
