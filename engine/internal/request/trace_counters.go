package request

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// counters returns the counts of the page's items. It leaves out a counter list that has none of them, such as a list of genres.
func (t *tracer) counters() (all []explain.Counter) {
	add := func(name string, s *plan.Source, countIn func(cell *value.Cell, id string) (count float64, has bool)) {
		counter := explain.Counter{Name: name, Counts: map[string]float64{}}
		hasAny := false
		for _, item := range t.page {
			if cell := t.cellRead(s, item); cell != nil {
				id := strings.Clone(item.IDs.Text(item.row))
				count, has := countIn(cell, id)
				counter.Counts[id] = count
				hasAny = hasAny || has
			}
		}
		if hasAny {
			all = append(all, counter)
		}
	}
	for _, s := range t.plan.Sources {
		if s.Schema.HalfLife > 0 {
			add(s.Name, s, func(cell *value.Cell, id string) (float64, bool) { return t.countIn(cell.List(), id) })
		}
		for i, field := range s.Schema.Fields {
			if field.IsCounter() && s.PerItem {
				add(s.Name+"."+field.Name, s, func(cell *value.Cell, _ string) (float64, bool) { return cell.Field(i).Num, true })
			}
		}
	}
	return all
}

// cellRead returns what the request read from a source for an item of its page, or nil if it read nothing.
func (t *tracer) cellRead(s *plan.Source, item slot) *value.Cell {
	task := t.task(s, item.pass)
	if task.phase != settled || task.cells == nil {
		return nil
	}
	row := item.row
	if !s.PerItem {
		row = 0
	}
	if !slices.Contains(task.rows, row) || task.cells[row].State == value.Failed {
		return nil
	}
	return task.cells[row]
}

func (t *tracer) countIn(list *value.List, id string) (count float64, has bool) {
	t.arena.Index(list)
	if at := list.Find(id, value.Hash(id)); at >= 0 {
		return list.Entries()[at].Score, true
	}
	return 0, false
}

// formatCounts formats the cell of a source that has counters briefly, for people: a list's largest counts, or a record's counts.
func formatCounts(schema *value.Schema, cell *value.Cell) string {
	const maxShown = 3
	var counts []string
	if schema.Type == value.RecordType {
		for i, field := range schema.Fields {
			if field.IsCounter() {
				counts = append(counts, fmt.Sprintf("%s %.4g", field.Name, cell.Field(i).Num))
			}
		}
		return strings.Join(counts, ", ")
	}
	entries := cell.List().Entries()
	for _, e := range entries[:min(len(entries), maxShown)] {
		counts = append(counts, fmt.Sprintf("%.40s %.4g", e.ID, e.Score))
	}
	if len(entries) > maxShown {
		counts = append(counts, "...")
	}
	return strings.TrimSuffix(english.Plural(len(entries), "count", "")+": "+strings.Join(counts, ", "), ": ")
}
