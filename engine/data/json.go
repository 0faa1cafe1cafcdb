package data

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

var jsonFormat = format.Format{Kind: format.JSON}

// checkedJSON returns a body without its byte order mark, or an error if the body is not one JSON value.
func checkedJSON(body []byte) (json.RawMessage, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !utf8.Valid(body) { // encoding/json would replace the bytes, and so change an id
		return nil, errors.New("the body is not UTF-8")
	}
	var checked json.RawMessage
	if err := json.Unmarshal(body, &checked); err != nil {
		return nil, fmt.Errorf("the body is not valid JSON: %w", err)
	}
	return checked, nil
}

// parseObject returns the members of a JSON object, which must all be among names. noun is what an error calls a member.
func parseObject(body json.RawMessage, noun string, names []string) (members map[string]json.RawMessage, _ error) {
	if json.Unmarshal(body, &members) != nil || members == nil {
		return nil, fmt.Errorf("the body must be a JSON object, such as {%q: ...}", names[0])
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(names, name) {
			return nil, suggest.Errorf(suggest.Hint(name, names), "unknown %s %.100q", noun, name)
		}
	}
	return members, nil
}

// parseValue reads a body in the json format, by a bare schema. omitted has the positions of the record's fields that the
// body does not name. Unlike a tier, it refuses an unknown field, since a misspelled field would be lost unnoticed.
func parseValue(bare *value.Schema, body []byte) (_ *value.Cell, omitted []int, _ error) {
	checked, err := checkedJSON(body)
	if err != nil {
		return nil, nil, err
	}
	if bare.Type == value.RecordType {
		members, err := parseObject(checked, "field", bare.FieldNames())
		if err != nil {
			return nil, nil, err
		}
		for i, field := range bare.Fields {
			if members[field.Name] == nil {
				omitted = append(omitted, i)
			}
		}
	}
	cell, err := jsonFormat.Decode(bare, store.Value{Bytes: checked})
	switch {
	case err != nil:
		return nil, nil, errors.Unwrap(err) // The wrapper speaks of a stored value.
	case cell.State != value.Found:
		return nil, nil, fmt.Errorf("null is not a %s; DELETE removes a value", bare.Type)
	case bare.HalfLife > 0 && cell.List().Len() > 0 && !hasScores(checked):
		return nil, nil, errors.New(`a counter needs a count for each id, as in [{"id": "v1", "score": 3}]`)
	}
	return cell, omitted, checkIDs(cell)
}

// checkIDs returns an error if one of a cell's lists has an id that is too long.
func checkIDs(cell *value.Cell) error {
	for i := range cell.Values {
		list, _ := cell.Field(i).Ref.(*value.List)
		if list != nil && slices.ContainsFunc(list.Entries(), func(e value.Entry) bool { return len(e.ID) > limit.IDBytes }) {
			return fmt.Errorf("an id is longer than the limit of %d bytes", limit.IDBytes)
		}
	}
	return nil
}

// checkRequired returns an error if a record leaves a required field blank. It skips the fields at the kept positions.
func checkRequired(bare *value.Schema, cell *value.Cell, kept []int) error {
	for i, field := range bare.Fields {
		if !slices.Contains(kept, i) && field.Lacks(cell.Field(i)) {
			return fmt.Errorf("the rules require %s, so it cannot be missing or blank", field.Name)
		}
	}
	return nil
}

// hasScores reports whether a valid list in the json format has scores. Either every entry has one or none does.
func hasScores(list json.RawMessage) bool {
	var first [1]any
	_ = json.Unmarshal(list, &first) // It fails only for a missing list, which has no scores.
	switch entry := first[0].(type) {
	case []any:
		return entry[1] != nil
	case map[string]any:
		return entry["score"] != nil
	}
	return false
}
