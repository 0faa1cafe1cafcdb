package eventlog

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/value"
)

// Page is the name of the event that stands for a page in a journal. No event of the rules can have this name.
const Page = "(page)"

// Gather makes a log of events that need no parsing, such as those of a journal. declared are the params that the events can
// have. Expressions see each item as a row with those params, and with the columns user, item, time, event and page_id.
func Gather(events iter.Seq2[Event, error], r Reading, declared []*plan.Param) (*Log, importer.Summary, error) {
	known := Reading{Params: declared}.knownTypes()
	s, err := newSelection(r, known)
	if err != nil {
		return nil, importer.Summary{}, err
	}
	for _, c := range s.columns {
		if _, ok := known[c.Name]; !ok {
			return nil, importer.Summary{}, fmt.Errorf("a journal has no column %q: %s", c.Name, suggest.Hint(c.Name, slices.Sorted(maps.Keys(known))))
		}
	}
	g := &gatherer{Reading: r, selection: s, declared: declared, collector: Collector{now: r.Now, weighted: s.weight != nil}}
	for e, err := range events {
		if err == nil {
			err = g.add(e)
		}
		if err != nil {
			return nil, importer.Summary{}, err
		}
	}
	log := g.collector.Finish()
	return log, importer.Summary{Rows: log.Len(), Notes: importer.SkipNotes(g.unwanted, g.late)}, nil
}

type gatherer struct {
	Reading
	selection      *selection
	declared       []*plan.Param
	collector      Collector
	unwanted, late int // rows that were left out
}

func (g *gatherer) add(e Event) error {
	if !g.Until.IsZero() && e.Time > g.Until.UnixMilli() {
		g.late += max(len(e.Items), 1)
		return nil
	}
	if e.Name == Page { // A page is no row, and the expressions do not apply to it.
		return g.collect(e)
	}
	namesItem := func(c importer.LogColumn) bool { return c.Name == "item" }
	if len(e.Items) <= 1 || !slices.ContainsFunc(g.selection.columns, namesItem) {
		return g.selectAndCollect(e)
	}
	for item := range slices.Chunk(e.Items, 1) {
		e.Items = item
		if err := g.selectAndCollect(e); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) selectAndCollect(e Event) (err error) {
	row := make([]value.Value, len(g.selection.columns))
	for i, c := range g.selection.columns {
		row[i] = g.cell(e, c.Name)
	}
	wanted := true
	if g.selection.where != nil {
		wanted, err = g.selection.keeps(row)
	}
	if wanted {
		e.Weight, err = g.selection.weigh(e, row)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", e, err)
	case !wanted:
		g.unwanted += max(len(e.Items), 1)
		return nil
	}
	return g.collect(e)
}

// collect adds an event, with only what the Reading asks for.
func (g *gatherer) collect(e Event) error {
	given := e.Params
	e.Params = nil
	for _, p := range g.Params {
		if v := given[p.Name]; v != nil {
			if e.Params == nil {
				e.Params = map[string]any{}
			}
			e.Params[p.Name] = v
		}
	}
	if !g.Pages {
		e.PageID = ""
	}
	return g.collector.Add(e)
}

// cell returns an event's value in a column.
func (g *gatherer) cell(e Event, column string) value.Value {
	var text string
	switch column {
	case "time":
		return value.Value{Num: float64(e.Time)}
	case "user":
		text = e.User
	case "event":
		text = e.Name
	case pageColumn:
		text = e.PageID
	case "item":
		if len(e.Items) > 0 {
			text = e.Items[0]
		}
	default:
		param := g.declared[slices.IndexFunc(g.declared, func(p *plan.Param) bool { return p.Name == column })]
		v, ok, _ := param.Parse(value.Heap, e.Params[column])
		v.Nil = !ok
		return v
	}
	return value.Value{Text: text, Nil: text == ""}
}
