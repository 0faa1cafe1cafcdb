package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// A query's rows are read as the rows of a loaded file are, with two differences. Ids are taken as they are written, since no
// spreadsheet has been at them. And each field must have a column, since there is no stored value for it to keep.

// queryLayout returns the layout of one value of a schema, matched to the names of a query's columns.
func queryLayout(schema *value.Schema, names []string) (*layout, error) {
	l := &layout{source: &plan.Source{Schema: schema}}
	o := Options{IDs: TextIDs}
	switch schema.Type {
	case value.ListType:
		l.item = l.add(o, "", "item", "", value.TextType, true)
		l.item.lists.Separator = spelling.NoSeparator
		l.score = l.add(o, "", "score", "", value.NumberType, false)
	case value.RecordType:
		for _, f := range schema.Fields {
			l.addField(o, f)
		}
	default:
		l.value = l.add(o, "", "value", "", schema.Type, schema.Type == value.TextType)
	}
	normalized := make([]string, len(names))
	for i, name := range names {
		normalized[i] = normalizeName(name)
	}
	l.adoptRank(normalized)
	var problems []error
	for _, c := range l.columns {
		c.position = slices.Index(normalized, normalizeName(c.name))
		switch {
		case c.present() && slices.Contains(normalized[c.position+1:], normalized[c.position]):
			problems = append(problems, fmt.Errorf("there are two columns named %q: %w", c.name, errAmbiguousHeader))
		case !c.present() && (c.required || c.field != ""):
			problems = append(problems, fmt.Errorf("there is no column %q among %.200q: select it, or rename one with AS", c.name, names))
		}
	}
	// A misnamed column would otherwise lose a list's order, or make every flag true.
	if schema.Type != value.RecordType && l.measure() == "" && problems == nil {
		measure := l.columns[len(l.columns)-1]
		for _, at := range l.freePositions(names) {
			problems = append(problems, fmt.Errorf("the column %q is not used: name it %s with AS, or leave it out", names[at], measure.name))
		}
	}
	return l, errors.Join(problems...)
}

// CheckColumns returns an error for each column that a value of a schema needs, and that a query lacks or has with a wrong type.
func CheckColumns(schema *value.Schema, columns []store.QueryColumn) error {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	l, all := queryLayout(schema, names)
	for _, c := range l.columns {
		if !c.present() {
			continue
		}
		given := columns[c.position]
		fills := func(t value.Type) bool { return slices.Contains(given.Fills, t) }
		isWholeList := c == l.item && fills(value.ListType) || c == l.score && fills(value.VectorType)
		if !fills(c.typ) && !isWholeList && (c != l.score || !fills(value.TimeType)) {
			all = errors.Join(all, fmt.Errorf("the column %q is of type %s, which cannot be read as a %s: convert it in the query", given.Name, given.Type, c.typ))
		}
	}
	return all
}

// DecodeRows returns the value that one key's rows make, as a [store.Query] gives them. No rows make an empty list, and for any
// other type an absence.
func DecodeRows(schema *value.Schema, rows []byte) (*value.Cell, error) {
	decoder := json.NewDecoder(bytes.NewReader(rows))
	decoder.UseNumber() // a float64 would round an id of 17 digits
	var reader *rowReader
	members := map[string]any{}
	for decoder.More() {
		clear(members)
		err := decoder.Decode(&members)
		if err == nil && reader == nil {
			reader, err = newRowReader(schema, slices.Sorted(maps.Keys(members)))
		}
		if err == nil {
			err = reader.add(members)
		}
		if doubt, ok := errors.AsType[*spelling.SeparatorError](err); ok { // Its own advice is about the flags of `load`.
			return nil, fmt.Errorf("%w: make it an array in the query", doubt)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case reader == nil && schema.Type == value.ListType:
		return value.Heap.NewCell(value.Zero(value.ListType)), nil
	case reader == nil, reader.item == nil && reader.group.stored == nil:
		return schema.Absent, nil
	}
	if err := reader.addUnscored(); err != nil {
		return nil, err
	}
	reader.group.scoresByPosition = !reader.score.present() || reader.bestScore() != HighestFirst
	return native.Decode(schema, reader.group.finish().Value)
}

// rowReader makes one value from a query's rows.
type rowReader struct {
	names []string // of the query's columns
	cells []cell   // of the current row
	rows  int
	// unscored has the ids whose score is NULL, in the query's order.
	unscored []string
	encoder
	group grouper
}

func newRowReader(schema *value.Schema, names []string) (*rowReader, error) {
	l, err := queryLayout(schema, names)
	return &rowReader{names: names, cells: make([]cell, len(l.columns)), encoder: encoder{layout: l}, group: grouper{layout: l}}, err
}

func (r *rowReader) add(members map[string]any) error {
	r.rows++
	for i, c := range r.columns {
		if !c.present() {
			continue
		}
		x, err := jsonCell(members[r.names[c.position]])
		if err != nil {
			return fmt.Errorf("%s: it must be one value, or an array of values: pick a member out of it in the query", c.name)
		}
		if c.typ == value.TimeType || c == r.score {
			x.text = plainTime(x.text)
		}
		x.given = true
		r.cells[i] = x
	}
	current := row{r.rows, r.cells}
	if r.item != nil {
		return r.addEntries(current)
	}
	r.payload = r.payload[:0]
	if r.value.present() && r.cells[r.value.index].blank() { // NULL is no value.
		return nil
	}
	if err := r.appendValue(current); err != nil {
		return err
	}
	if r.group.stored != nil && !bytes.Equal(r.group.stored, r.payload) {
		return errors.New("the query gives several rows for the key, and they differ")
	}
	r.group.stored = append(r.group.stored[:0], r.payload...)
	return nil
}

// plainTime respells the times that only a database gives. The infinities become the first and the last day of the calendar.
func plainTime(text string) string {
	switch text {
	case "-infinity":
		return "0001-01-01T00:00:00Z"
	case "infinity":
		return "9999-12-31T00:00:00Z"
	}
	// Before a place had a standard time, its offset had seconds.
	if early, err := time.Parse("2006-01-02T15:04:05-07:00:00", text); err == nil {
		return early.UTC().Format(time.RFC3339Nano)
	}
	return text
}

// addEntries adds the entry that a row has, or the entries if its item is an array. A NULL item, as a left join gives, adds none.
func (r *rowReader) addEntries(current row) (err error) {
	items := current.cells[r.item.index : r.item.index+1]
	scores := current.cells[r.score.index : r.score.index+1]
	if items[0].parts != nil {
		items = items[0].parts
		scores, err = r.arrayScores(current, len(items))
		if err != nil {
			return err
		}
	}
	for i, item := range items {
		if item.blank() {
			continue
		}
		if r.score.present() && (scores[i].blank() || r.score.isNull(scores[i].text)) {
			id, err := parseID(r.item, item)
			if err != nil {
				return err
			}
			r.unscored = append(r.unscored, id)
			continue
		}
		r.group.line++
		if r.group.line == 1 && r.score.present() {
			r.score.learn(scores[i], true)
		}
		r.payload = r.payload[:0]
		if err := r.appendEntry(item, scores[i]); err != nil {
			return err
		}
		if err := r.group.addEntry(cutMerit(r.payload)); err != nil {
			return err
		}
	}
	return nil
}

// arrayScores is like scoresOf, but a NULL in place of the array is a NULL for each item.
func (r *rowReader) arrayScores(current row, items int) ([]cell, error) {
	if r.scoreCell(current).blank() {
		return make([]cell, items), nil
	}
	return r.scoresOf(current, items)
}

// addUnscored ends the list with the ids whose score is NULL. They score 0, or the lowest score if that is less.
func (r *rowReader) addUnscored() error {
	lowest := 0.0
	for _, e := range r.group.entries {
		lowest = min(lowest, e.Score)
	}
	for _, id := range r.unscored {
		r.group.line++
		if err := r.group.addEntry(lowest, []byte(id)); err != nil {
			return err
		}
	}
	return nil
}
