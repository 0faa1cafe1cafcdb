package importer

import (
	"fmt"
	"slices"

	"github.com/recod/recod/value"
)

// LogColumn is a column to read from a log, beside its users, items, times and events.
type LogColumn struct {
	Name string
	// Type is the type of the column's values. With AnyType, each cell is a number if it can be, and otherwise text. The
	// value's Ref then holds the float64 or the string.
	Type value.Type
	// Flag is the command-line flag that names the column, which the log must then have. It is empty for an optional column.
	Flag string
	// Verbatim takes the text of each cell as it is written, so that no cell is an error.
	Verbatim bool
}

// addColumns adds the log's columns to the layout.
func (l *logReader) addColumns(o Options) {
	l.user = l.layout.add(o, l.User, "user", "--user COLUMN", value.TextType, true)
	l.item = l.layout.add(o, l.Item, "item", "--item COLUMN", value.TextType, true)
	if l.Item == "" {
		// A log that has `item` may use the name `items` for something else, so a cell that cannot be read is no error.
		l.items = l.layout.add(o, "", "items", "", value.ListType, false)
		l.items.spare = true
		l.item.standIn = l.items
	}
	if !l.NoTime {
		l.when = l.layout.add(o, l.Time, "time", "--time COLUMN", value.TimeType, false)
	}
	if l.Event != noColumn {
		l.event = l.layout.add(o, l.Event, "event", "--event COLUMN", value.TextType, false)
		l.event.sparse = true
		l.event.spare = l.Event == "" // A JSON object of that name holds other columns.
		l.event.ids = TextIDs
	}
	for _, wanted := range l.Extra {
		c := l.layout.add(o, "", wanted.Name, wanted.Flag, wanted.Type, wanted.Flag != "")
		c.sparse = true
		if c.required && c.ids == 0 { // an expression takes a text as it is written
			c.ids = TextIDs
		}
		l.extra = append(l.extra, c)
	}
	l.current.Extra = make([]value.Value, len(l.extra))
}

// hasItems reports whether a row has `items` in place of `item`.
func (l *logReader) hasItems(r row) bool {
	if l.items == nil || !r.cells[l.item.index].blank() {
		return false
	}
	x := r.cells[l.items.index]
	return len(x.parts) > 0 || x.text != "" && x.text != "[]" && !l.items.isNull(x.text)
}

// parseItems sets the items of the current row.
func (l *logReader) parseItems(r row) error {
	l.current.Items = l.current.Items[:0]
	if !l.hasItems(r) {
		item, err := parseID(l.item, r.cells[l.item.index])
		l.current.Items = append(l.current.Items, item)
		return err
	}
	x := r.cells[l.items.index]
	if err := l.layout.checkText(r.line, x.text); err != nil {
		return err
	}
	items, err := l.items.parse(x)
	if err != nil {
		return err
	}
	l.current.Items = items.Ref.(*value.List).IDs()
	if len(l.current.Items) == 0 {
		return fmt.Errorf("%s: it has no id", l.items.name)
	}
	return nil
}

// lacksEvent reports whether a row names no event, although its file has a column of events.
func (l *logReader) lacksEvent(r row) bool {
	if l.event == nil {
		return false
	}
	x := r.cells[l.event.index]
	hasColumn := x.given || l.layout.json != nil && l.event.present()
	return hasColumn && (x.blank() || slices.Contains(nullIDs, x.text))
}

func (l *logReader) eventOf(r row) (string, error) {
	if l.event == nil || r.cells[l.event.index].blank() {
		return "", nil
	}
	x := r.cells[l.event.index]
	if err := l.layout.checkText(r.line, x.text); err != nil {
		return "", err
	}
	return parseID(l.event, x)
}

// parseExtra sets the extra values of the current row.
func (l *logReader) parseExtra(r row) (err error) {
	for i, c := range l.extra {
		l.current.Extra[i], err = parseExtraCell(c, r.cells[c.index], l.Extra[i].Verbatim)
		if err != nil {
			return err
		}
	}
	return nil
}

func parseExtraCell(c *column, x cell, verbatim bool) (value.Value, error) {
	switch {
	case x.blank(), slices.Contains(nullIDs, x.text), x.text == "NaN", x.text == "nan", x.text == "<NA>":
		return value.Value{Nil: true}, nil
	case verbatim && slices.Contains(missingIDs, x.text):
		return value.Value{Nil: true}, nil
	case verbatim:
		return value.Value{Text: x.text}, nil
	case c.typ != value.AnyType:
		return c.parse(x)
	}
	if number, err := c.number(x); err == nil {
		return value.Value{Ref: number}, nil
	}
	return value.Value{Ref: x.text}, nil
}
