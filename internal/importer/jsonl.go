package importer

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/value"
)

// jsonRows returns the rows of JSON Lines. Its header is the names that occur in head.
func jsonRows(text io.Reader, head string, l *layout) (iter.Seq2[row, error], error) {
	names, arrays, first := map[string]string{}, map[string][]string{}, 0
	for line, err := range lines(strings.NewReader(head), 0) {
		var object map[string]any
		if err == nil {
			object, err = parseObject(line)
		}
		if err != nil && first == 0 { // later mistakes are reported in their turn
			return nil, err
		}
		for name, member := range object {
			names[normal(name)] = name
			if elements, _ := member.([]any); len(elements) > 0 && arrays[name] == nil {
				if inner, ok := elements[0].(map[string]any); ok {
					arrays[name] = slices.Sorted(maps.Keys(inner))
				}
			}
		}
		if first == 0 {
			first = line.number
		}
	}
	maps.DeleteFunc(arrays, func(name string, _ []string) bool { return names[normal(name)] != name })
	array, err := l.matchNested(slices.Sorted(maps.Values(names)), arrays)
	if err != nil {
		return nil, &lineError{first, err}
	}
	byName := map[string][]*column{}
	for _, c := range l.columns {
		byName[normal(c.name)] = append(byName[normal(c.name)], c)
	}
	return func(yield func(row, error) bool) {
		for line, err := range lines(text, 0) {
			var cells []cell
			if err == nil {
				cells, err = jsonCells(line, l, byName, func(object map[string]any) { unnest(object, array, arrays[array]) })
			}
			if !yield(row{line.number, cells}, err) || err != nil {
				return
			}
		}
	}, nil
}

func parseObject(l line) (object map[string]any, err error) {
	text := strings.Trim(l.text, "\ufeff \t")
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // an id must keep its digits
	if err = decoder.Decode(&object); err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("there is more after it")
	}
	if err != nil {
		return nil, atLine(l.number, "the line is not one JSON object: %w", err)
	}
	return object, nil
}

func jsonCells(l line, layout *layout, byName map[string][]*column, prepare func(object map[string]any)) ([]cell, error) {
	if err := layout.checkText(l.number, l.text); err != nil {
		return nil, err
	}
	object, err := parseObject(l)
	if err != nil {
		return nil, err
	}
	prepare(object)
	cells := make([]cell, len(layout.columns))
	for name, member := range object {
		columns, ok := byName[name]
		if !ok {
			columns = byName[normal(name)]
		}
		for _, c := range columns {
			if !cells[c.index].blank() {
				return nil, atLine(l.number, "there are two members named %q: %w", c.name, errAmbiguousHeader)
			}
			if cells[c.index], err = jsonCell(member); err != nil {
				return nil, atLine(l.number, "%s: %w", c.name, err)
			}
			// A field may first appear anywhere. A score or a value would change what earlier rows meant.
			if !c.present() && member != nil {
				if !slices.Contains(layout.fields, c) {
					return nil, atLine(l.number, "this row has a %q, but the first rows do not", c.name)
				}
				c.position = 0
			}
		}
	}
	return cells, nil
}

// unnest turns an array of objects into an array for each of their members.
func unnest(object map[string]any, array string, members []string) {
	elements, ok := object[array].([]any)
	for i := 0; ok && i < len(members); i++ {
		column := make([]any, len(elements))
		for at, element := range elements {
			inner, _ := element.(map[string]any)
			column[at] = inner[members[i]]
		}
		object[members[i]] = column
	}
}

func jsonCell(member any) (cell, error) {
	switch member := member.(type) {
	case nil:
		return cell{}, nil
	case string:
		return cell{text: strings.TrimSpace(member)}, nil
	case json.Number:
		return cell{text: value.TrimZeros(string(member)), number: true}, nil
	case bool:
		return cell{text: strconv.FormatBool(member)}, nil
	case []any:
		array := cell{parts: make([]string, len(member))}
		for i, element := range member {
			part, err := jsonCell(element)
			if err != nil || part.parts != nil {
				return cell{}, errors.New("an array can hold only text and numbers")
			}
			array.parts[i], array.number = part.text, part.number
		}
		return array, nil
	}
	return cell{}, errors.New("it is an object, where text, a number or an array is needed")
}
