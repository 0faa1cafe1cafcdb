package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// elements returns the values of a list cell, whether it is an array or text.
func (c *column) elements(x cell) ([]cell, error) {
	if x.parts != nil {
		return x.parts, nil
	}
	if x.number {
		return []cell{x}, nil
	}
	elements, err := c.lists.Parse(x.text)
	if err != nil {
		return nil, c.adviseSeparator(err)
	}
	// A --list-separator that names no field applies to every field, so it may have been meant for another field.
	if c.sharesSeparator && len(elements) == 1 && elements[0].Text == x.text && strings.Contains(x.text, "|") {
		return nil, c.adviseSeparator(&spelling.SeparatorError{Text: x.text, Separator: "|"})
	}
	return cellsOf(elements, false), nil
}

func cellsOf(elements []spelling.Element, areNumbers bool) []cell {
	cells := make([]cell, len(elements))
	for i, e := range elements {
		cells[i] = cell{text: strings.TrimSpace(e.Text), number: areNumbers}
	}
	return cells
}

// adviseSeparator adds advice on --list-separator to an error from splitting a cell.
func (c *column) adviseSeparator(err error) error {
	prefix := ""
	if c.field != "" {
		prefix = c.field + "="
	}
	doubt, ok := errors.AsType[*spelling.SeparatorError](err)
	if !ok {
		return fmt.Errorf("%w; if each cell is one value, give --list-separator %snone", err, prefix)
	}
	several := strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(doubt.Separator)
	other := "none"
	if c.field != "" && doubt.Separator != "|" {
		other = "|"
	}
	return fmt.Errorf("%w: give --list-separator '%s%s' for several, or '%s%s' for one", err, prefix, several, prefix, other)
}

func (c *column) parseIDs(x cell) (value.Value, error) {
	parts, err := c.elements(x)
	if err != nil {
		return value.Value{}, err
	}
	if len(parts) > limit.ListEntries {
		return value.Value{}, fmt.Errorf("the list has more than the limit of %d entries", limit.ListEntries)
	}
	ids := make([]string, len(parts))
	for i, part := range parts {
		ids[i], err = c.text(part)
		if err != nil {
			return value.Value{}, err
		}
	}
	return value.Value{Ref: value.Heap.Unscored(ids)}, nil
}

// numberElements returns the values of a cell that holds a list of numbers, whether the cell is an array or text.
func (c *column) numberElements(x cell) ([]cell, error) {
	if x.parts != nil || x.number {
		return c.elements(x)
	}
	elements, printed, err := c.lists.ParseVector(x.text)
	if err != nil {
		return nil, c.adviseSeparator(err)
	}
	return cellsOf(elements, printed), nil
}

// learnShape records whether the leading rows suggest one row for each entry of a list, or one row for each whole list.
func (l *layout) learnShape(leading []row) {
	if l.item == nil {
		return
	}
	seen := map[string]bool{}
	for _, r := range leading {
		key := ""
		for _, c := range l.keys {
			key += r.cells[c.index].text + "\x00"
		}
		_, hasOneScore := value.ParseNumber(r.cells[l.score.index].text)
		l.rowPerEntry = l.rowPerEntry || seen[key] || hasOneScore
		seen[key] = true

		elements, _, _ := spelling.PrintedList(r.cells[l.item.index].text)
		l.printsLists = l.printsLists || len(elements) > 1
	}
}

// itemsOf returns a row's item cell, as an array if its text holds a whole list.
func (l *layout) itemsOf(r row) (cell, error) {
	c := l.item
	x := r.cells[c.index]
	if x.parts != nil || x.number || x.blank() || c.lists.Separator == spelling.NoSeparator {
		return x, nil
	}
	if c.lists.Separator == "" {
		isList, err := l.isPrintedList(x.text)
		if err != nil {
			return x, fmt.Errorf("%s: %w", c.name, c.adviseSeparator(err))
		}
		if !isList {
			return x, nil
		}
	}
	parts, err := c.elements(x)
	if err != nil {
		return x, fmt.Errorf("%s: %w", c.name, err)
	}
	return cell{parts: parts}, nil
}

// isPrintedList reports whether an item cell holds a list and not a single id. An id may also contain a separator or
// brackets, as auth0|7 and {GUID} do, so an ambiguous cell is an error.
func (l *layout) isPrintedList(text string) (bool, error) {
	elements, printed, err := spelling.PrintedList(text)
	mayBeID := !printed || len(elements) == 1 && !elements[0].Quoted && !l.printsLists
	switch {
	case err != nil || !mayBeID:
		return true, err
	case l.rowPerEntry:
		return false, nil
	case printed:
		return false, &spelling.SeparatorError{Text: text, Separator: ","}
	case strings.Contains(text, "|"):
		return false, &spelling.SeparatorError{Text: text, Separator: "|"}
	case spelling.OtherSeparator(text) != "":
		return false, &spelling.SeparatorError{Text: text, Separator: spelling.OtherSeparator(text)}
	}
	return false, nil
}

// scoresOf returns a score cell for each of a row's items.
func (l *layout) scoresOf(r row, items int) ([]cell, error) {
	c := l.score
	x := l.scoreCell(r)
	if !c.present() && len(x.parts) != items {
		return make([]cell, items), nil
	}
	if x.parts == nil && !x.number {
		parts, err := c.numberElements(x)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		x.parts = parts
	}
	if len(x.parts) != items {
		return nil, fmt.Errorf("%s: it needs to be an array with a score for each of the %d ids in %s", c.name, items, l.item.name)
	}
	return x.parts, nil
}
