package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// jsonShape says where the objects of a JSON Lines file have the layout's columns.
type jsonShape struct {
	byName map[string][]*column // by normalized name
	// If each row holds a whole list as an array of objects, array is the name of that array, and members lists the
	// members of its objects.
	array   string
	members []string
}

// jsonRows returns the rows of a JSON Lines file. Later parts of an input reuse the shape of the first part, because a
// member that is null throughout a part may be left out of that part.
func jsonRows(text io.Reader, head string, l *layout) (_ iter.Seq2[row, error], err error) {
	if l.json == nil {
		l.json, err = findShape(head, l)
		if err != nil {
			return nil, err
		}
	}
	return func(yield func(row, error) bool) {
		for line, err := range lines(text, 0) {
			var cells []cell
			if err == nil {
				cells, err = jsonCells(line, l)
			}
			if !yield(row{line.number, cells}, err) || err != nil {
				return
			}
		}
	}, nil
}

// findShape matches the layout with the names of the members that occur in head, as if they were a header.
func findShape(head string, l *layout) (*jsonShape, error) {
	names := map[string]string{}
	arrays := map[string][]string{}
	first := 0
	for line, err := range lines(strings.NewReader(head), 0) {
		var object map[string]any
		if err == nil {
			object, err = parseObject(line, l)
		}
		if err != nil && first == 0 { // an error in a later line is reported when that row is read
			return nil, err
		}
		for name, member := range object {
			names[normalizeName(name)] = name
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
	maps.DeleteFunc(arrays, func(name string, _ []string) bool { return names[normalizeName(name)] != name })
	header := slices.Sorted(maps.Values(names))
	array, err := l.matchNested(header, arrays)
	if err != nil {
		return nil, &lineError{first, err}
	}
	byName := map[string][]*column{}
	for _, c := range l.columns {
		if c.name != "" {
			byName[normalizeName(c.name)] = append(byName[normalizeName(c.name)], c)
		}
	}
	if l.keyIsIndex {
		byName[normalizeName(header[l.keys[0].position])] = l.keys
	}
	return &jsonShape{byName, array, arrays[array]}, nil
}

// parseObject parses a line as a JSON object. The members of nested objects are flattened to NAME.FIELD.
func parseObject(l line, layout *layout) (object map[string]any, err error) {
	text := strings.Trim(l.text, "\ufeff \t")
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // an id must keep its digits
	err = decoder.Decode(&object)
	if err == nil && decoder.InputOffset() < int64(len(text)) {
		err = errors.New("there is more after it")
	}
	if explained := explainNonFinite(text, err); explained != nil {
		return nil, &lineError{l.number, explained}
	}
	if err != nil {
		return nil, atLine(l.number, "the line is not one JSON object: %w", err)
	}
	if err := layout.flatten(object); err != nil {
		return nil, &lineError{l.number, err}
	}
	return object, nil
}

// These limits on flattening keep a row's NAME.FIELD names from taking much more memory than the row.
const (
	maxObjectDepth = 16
	maxNameBytes   = 256
)

// flatten replaces each nested object with its members, unless a column names the object itself.
func (l *layout) flatten(object map[string]any) error {
	for range maxObjectDepth {
		var nested []string
		for name, member := range object {
			if _, ok := member.(map[string]any); ok && len(name) <= maxNameBytes && !l.wants(name) {
				nested = append(nested, name)
			}
		}
		if nested == nil {
			break
		}
		for _, name := range nested {
			for field, member := range object[name].(map[string]any) {
				path := name + "." + field
				if _, taken := object[path]; !taken {
					object[path] = member
				} else if l.wants(path) {
					return fmt.Errorf("there are two members named %q: %w", path, errAmbiguousHeader)
				}
			}
			delete(object, name)
		}
	}
	return nil
}

// wants reports whether a column that is not a spare has this name.
func (l *layout) wants(name string) bool {
	name = normalizeName(name)
	return slices.ContainsFunc(l.columns, func(c *column) bool { return !c.spare && normalizeName(c.name) == name })
}

// giveNullFields marks the cells of a null object's members as given, because a null object makes each of its fields
// null.
func (l *layout) giveNullFields(cells []cell, object string) {
	for _, c := range l.fields {
		if strings.Contains(c.name, ".") && strings.HasPrefix(normalizeName(c.name), normalizeName(object)+".") {
			cells[c.index].given = true
		}
	}
}

func jsonCells(l line, layout *layout) ([]cell, error) {
	if err := layout.checkText(l.number, l.text); err != nil {
		return nil, err
	}
	object, err := parseObject(l, layout)
	if err != nil {
		return nil, err
	}
	layout.json.unnest(object)
	byName := layout.json.byName
	cells := make([]cell, len(layout.columns))
	for _, c := range layout.fields {
		if c.dimensions == nil {
			continue
		}
		cells[c.index], err = takeDimensions(object, c.dimensions)
		if err != nil {
			return nil, atLine(l.number, "%s: %w", c.name, err)
		}
	}
	for name, member := range object {
		if member == nil {
			layout.giveNullFields(cells, name)
		}
		columns, ok := byName[name]
		if !ok {
			columns = byName[normalizeName(name)]
		}
		if columns == nil {
			if err := layout.checkNoMoreDimensions(name); err != nil {
				return nil, &lineError{l.number, err}
			}
		}
		for _, c := range columns {
			if c.spare {
				cells[c.index], _ = jsonCell(member)
				continue
			}
			if !cells[c.index].blank() {
				return nil, atLine(l.number, "there are two members named %q: %w", c.name, errAmbiguousHeader)
			}
			if c.typ == value.VectorType {
				cells[c.index], err = jsonVectorCell(member)
			} else {
				cells[c.index], err = jsonCell(member)
			}
			if err != nil {
				return nil, atLine(l.number, "%s: %w", c.name, err)
			}
			cells[c.index].given = true
			// A field may first appear in any row. A score or a value may not, because it would change what the earlier
			// rows meant.
			if !c.present() && member != nil {
				if c.field == "" && !c.sparse && c.standIn == nil {
					return nil, atLine(l.number, "this row has a %q, but the first rows do not", c.name)
				}
				c.position = 0
			}
		}
	}
	return cells, nil
}

// unnest turns the array of objects into one array for each member of those objects.
func (s *jsonShape) unnest(object map[string]any) {
	elements, ok := object[s.array].([]any)
	if !ok {
		return
	}
	for _, member := range s.members {
		column := make([]any, len(elements))
		for at, element := range elements {
			inner, _ := element.(map[string]any)
			column[at] = inner[member]
		}
		object[member] = column
	}
}

func jsonCell(member any) (cell, error) {
	switch member := member.(type) {
	case nil:
		return cell{}, nil
	case string:
		return cell{text: strings.TrimSpace(member)}, nil
	case json.Number:
		text, err := spelling.Whole(string(member))
		return cell{text: text, number: true, rounded: err != nil}, nil
	case bool:
		return cell{text: strconv.FormatBool(member)}, nil
	case []any:
		array := cell{parts: make([]cell, len(member))}
		for i, element := range member {
			part, err := jsonCell(element)
			if err != nil || part.parts != nil {
				return cell{}, errors.New("an array can hold only text and numbers")
			}
			array.parts[i] = part
		}
		return array, nil
	}
	return cell{}, errors.New("it is an object, where text, a number or an array is needed: name one of its members, as NAME.FIELD")
}
