package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// jsonVectorCell is jsonCell for a vector's column, whose member may also be one of Spark's vectors.
func jsonVectorCell(member any) (cell, error) {
	if elements, _ := member.([]any); slices.ContainsFunc(elements, isJSONArray) {
		return cell{}, errNestedVector
	}
	object, _ := member.(map[string]any)
	if object["type"] == nil {
		return jsonCell(member)
	}
	members, err := jsonMembers(object, sparkVectorMembers)
	if err != nil {
		return cell{}, err
	}
	return joinSparkVector(members)
}

func isJSONArray(member any) bool {
	_, ok := member.([]any)
	return ok
}

// jsonMembers returns a cell for each of the names. The cell is blank if the object has no such member.
func jsonMembers(object map[string]any, names []string) (cells []cell, err error) {
	cells = make([]cell, len(names))
	for i, name := range names {
		cells[i], err = jsonCell(object[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return cells, nil
}

// lastMemberName captures the name of the member in whose value a piece of JSON ends.
var lastMemberName = regexp.MustCompile(`"([^"]*)"\s*:[^"]*$`)

// explainNonFinite returns an error that names the member, if the JSON in text failed to parse at a NaN or an Infinity.
// Python's json module writes those words, although JSON has neither. For any other failure it returns nil.
func explainNonFinite(text string, failure error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](failure)
	if !ok {
		return nil
	}
	at := min(max(int(syntax.Offset)-1, 0), len(text))
	name := lastMemberName.FindStringSubmatch(text[:at])
	for _, word := range []string{"NaN", "Infinity"} {
		if name != nil && strings.HasPrefix(text[at:], word) {
			return fmt.Errorf("%.60s: it has %s, and JSON can hold only finite numbers", name[1], word)
		}
	}
	return nil
}

// takeDimensions removes the members that are a vector's dimensions from an object, and returns the vector's cell.
func takeDimensions(object map[string]any, dimensions []dimension) (cell, error) {
	names := make([]string, len(dimensions))
	given := false
	for i, d := range dimensions {
		_, has := object[d.name]
		given = given || has
		names[i] = d.name
	}
	cells, err := jsonMembers(object, names)
	if err != nil {
		return cell{}, err
	}
	for _, name := range names {
		delete(object, name)
	}
	x, err := joinDimensions(cells)
	x.given = given
	return x, err
}

// checkNoMoreDimensions returns an error if a member that no column reads is numbered like a vector's dimensions. Only
// the first rows were searched for dimensions, so the vector would lose that element.
func (l *layout) checkNoMoreDimensions(member string) error {
	for _, c := range l.fields {
		if c.dimensions == nil {
			continue
		}
		vectorPrefix, _, _ := cutNumber(c.dimensions[0].name)
		if prefix, _, ok := cutNumber(member); ok && prefix == vectorPrefix {
			return fmt.Errorf("this row has a %.60q, but the first rows do not", member)
		}
	}
	return nil
}
