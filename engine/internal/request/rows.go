package request

import (
	"cmp"
	"slices"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// groupIntoRows puts each item of the page in exactly one row. Rows are made in the order of their best items. A row takes
// the items that have its label and are in no row yet, up to its maximum. The items that are left make a last row.
func (r *Request) groupIntoRows(rows *plan.Rows) {
	labels := r.labelsOf(rows.By, "rows.by")
	keys := make([]string, len(r.page)) // by page position: the key of the item's row
	having := map[string][]int{}        // the page positions that have each label; nil once the label has been tried
	for at := range r.page {
		for _, label := range labels[at] {
			having[label] = append(having[label], at)
		}
	}
	var members [][]int // the page positions in each row
	for first := range r.page {
		for _, label := range labels[first] {
			if keys[first] != "" {
				break
			}
			row := slices.DeleteFunc(having[label], func(at int) bool { return at < first || keys[at] != "" })
			row = row[:min(len(row), rows.Max)]
			having[label] = nil
			if len(row) < rows.Min {
				continue
			}
			members = append(members, row)
			for _, at := range row {
				keys[at] = label
			}
		}
	}
	var rest []int
	for at, key := range keys {
		if key == "" {
			rest = append(rest, at)
		}
	}
	if rest != nil {
		members = append(members, rest)
	}
	r.setItemRow(rows, keys)
	r.titleRows(rows, keys, members)
}

// setItemRow sets item.row, unless the rules define their own value of that name.
func (r *Request) setItemRow(rows *plan.Rows, keys []string) {
	if rows.Slot < 0 {
		return
	}
	for p := range r.passesOnPage {
		p.Named[rows.Slot] = r.arena.NewColumn(value.TextType, p.Size())
	}
	for at, s := range r.page {
		s.Named[rows.Slot].Set(&r.arena, s.row, value.Value{Text: keys[at], Nil: keys[at] == ""})
	}
}

// titleRows makes the result's rows. A row's title is evaluated for its first item.
func (r *Request) titleRows(rows *plan.Rows, keys []string, members [][]int) {
	for _, positions := range members {
		first := positions[0]
		row := Row{Key: keys[first], Title: cmp.Or(keys[first], rows.RestTitle)}
		if s := r.page[first]; rows.Title != nil && row.Key != "" {
			row.Title = cmp.Or(strings.Join(r.labelsAt(rows.Title, "rows.title", s.pass, []int32{s.row})[0], ", "), row.Title)
		}
		for _, at := range positions {
			row.IDs = append(row.IDs, strings.Clone(r.page[at].IDs.Text(r.page[at].row)))
		}
		r.rows = append(r.rows, row)
	}
}

// labelsOf returns an expression's values for each position of the page.
func (r *Request) labelsOf(e *plan.Expr, name string) [][]string {
	all := make([][]string, len(r.page))
	for p := range r.passesOnPage {
		for i, labels := range r.labelsAt(e, name, p, p.page) {
			all[int(p.positions[p.page[i]])-1] = labels
		}
	}
	return all
}

// labelsAt formats an expression's values as labels, for some rows of a pass. Nil, empty text and an error give no label.
func (r *Request) labelsAt(e *plan.Expr, name string, p *pass, rows []int32) [][]string {
	result := r.evalOnPage(e, name, p, rows)
	all := make([][]string, len(rows))
	for i, row := range rows {
		if result.Fault(row) != expression.OK {
			continue
		}
		r.chargeAnswer(copiesOfText * expression.Footprint(result.At(row)))
		v := result.At(row)
		t := result.Type
		if t == value.AnyType && !v.Nil {
			v, t = expression.Classify(v.Ref)
		}
		if t == value.ListType {
			for _, id := range v.List().IDs() {
				all[i] = append(all[i], strings.Clone(id))
			}
		} else if label, _ := expression.AppendLabel(nil, v, t); len(label) > 0 {
			all[i] = []string{string(label)}
		}
	}
	return all
}
