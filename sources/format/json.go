package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

func decodeJSON(schema *value.Schema, data []byte) (*value.Cell, error) {
	if schema.Type == value.ListType && hasTooManyEntries(data) {
		return nil, errTooManyEntries
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a float64 would round an id of 17 digits
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("more follows its end")
	}
	if document == nil {
		return schema.Absent, nil
	}
	if object, ok := document.(map[string]any); ok && schema.Type == value.RecordType {
		return buildRecord(schema, func(f value.Field) (value.Value, error) { return fromJSON(f.Type, object[f.Name]) })
	}
	return cellOf(fromJSON(schema.Type, document))
}

// hasTooManyEntries reports whether data is a JSON array with more entries than a list may have. It counts the entries
// without keeping them, since a decoded array takes tens of times the memory of its text.
func hasTooManyEntries(data []byte) bool {
	if bytes.Count(data, []byte(",")) < limit.ListEntries {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	count := 0
	if start, _ := decoder.Token(); start == json.Delim('[') {
		for count <= limit.ListEntries && decoder.More() && decoder.Decode(new(json.RawMessage)) == nil {
			count++
		}
	}
	return count > limit.ListEntries
}

// fromJSON converts decoded JSON to a value of type t. JSON's null becomes a nil value.
func fromJSON(t value.Type, x any) (value.Value, error) {
	array, isArray := x.([]any)
	text, isScalar := scalarText(x)
	switch {
	case x == nil:
		return value.Value{Nil: true}, nil
	case isArray && t == value.ListType:
		return listFromJSON(array)
	case isArray && t == value.VectorType:
		vector := make([]float64, len(array))
		for i, element := range array {
			text, _ := scalarText(element)
			v, err := parseValue(value.NumberType, text)
			vector[i] = v.Num
			if err != nil {
				return v, err
			}
		}
		return value.Value{Ref: vector}, nil
	case isScalar && t == value.TextType:
		id, err := scalarID(x)
		return value.Value{Text: id}, err
	case isScalar && t != value.ListType && t != value.VectorType && t != value.RecordType:
		return parseValue(t, text)
	}
	return value.Value{}, fmt.Errorf("%s is not a %s", excerpt(x), t)
}

// listFromJSON converts a JSON array to a list. Each entry is an id, [id, score] or {"id": id, "score": score}.
func listFromJSON(entries []any) (value.Value, error) {
	members := make([]store.Member, len(entries))
	for i, entry := range entries {
		id := entry
		var score any
		if object, ok := entry.(map[string]any); ok {
			id = object["id"]
			score = object["score"]
		} else if pair, ok := entry.([]any); ok && len(pair) == 2 {
			id = pair[0]
			score = pair[1]
		}
		_, hasID := scalarText(id)
		scoreText, hasScore := scalarText(score)
		if !hasID || !hasScore && score != nil {
			return value.Value{}, fmt.Errorf(`%s is not an id, [id, score] or {"id": id, "score": score}`, excerpt(entry))
		}
		name, err := scalarID(id)
		if err != nil {
			return value.Value{}, err
		}
		members[i] = store.Member{Name: name, Value: scoreText}
	}
	return buildList(members)
}

// scalarID formats a JSON scalar as an id. It refuses a number that has lost digits by passing through a float.
func scalarID(x any) (string, error) {
	if number, ok := x.(json.Number); ok {
		return spelling.Whole(number.String())
	}
	text, _ := scalarText(x)
	return text, nil
}

// scalarText returns the text of a JSON string, number or boolean. For any other value, ok is false.
func scalarText(x any) (text string, ok bool) {
	switch x := x.(type) {
	case string:
		return x, true
	case json.Number:
		return value.TrimZeros(x.String()), true
	case bool:
		return strconv.FormatBool(x), true
	}
	return "", false
}

// excerpt returns the start of a value's JSON, for an error message.
func excerpt(x any) string {
	text, _ := json.Marshal(x)
	return fmt.Sprintf("%.60s", text)
}

func encodeJSON(schema *value.Schema, cell *value.Cell) ([]byte, error) {
	switch schema.Type {
	case value.ListType:
		type entry struct {
			ID    string  `json:"id"`
			Score float64 `json:"score"`
		}
		entries := []entry{}
		for _, e := range cell.List().Entries() {
			entries = append(entries, entry{e.ID, e.Score})
		}
		return json.Marshal(entries)
	case value.RecordType:
		object := map[string]any{}
		for i, field := range schema.Fields {
			if !cell.Field(i).Nil {
				object[field.Name] = cell.Field(i).Go(field.Type)
			}
		}
		return json.Marshal(object)
	}
	return json.Marshal(cell.Value().Go(schema.Type))
}
