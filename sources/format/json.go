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
	decoder.UseNumber() // or an id of 17 digits would be rounded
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
		return record(schema, func(f value.Field) (value.Value, error) { return fromJSON(f.Type, object[f.Name]) })
	}
	return found(fromJSON(schema.Type, document))
}

// hasTooManyEntries counts those of an array without keeping them, since decoded they take tens of times its bytes.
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

func fromJSON(t value.Type, x any) (value.Value, error) {
	array, isArray := x.([]any)
	switch text, isScalar := scalar(x); {
	case x == nil:
		return value.Value{Nil: true}, nil
	case isArray && t == value.ListType:
		return jsonList(array)
	case isArray && t == value.VectorType:
		vector := make([]float64, len(array))
		for i, element := range array {
			text, _ := scalar(element)
			v, err := parse(value.NumberType, text)
			vector[i] = v.Num
			if err != nil {
				return v, err
			}
		}
		return value.Value{Ref: vector}, nil
	case isScalar && t == value.TextType:
		id, err := idOf(x)
		return value.Value{Text: id}, err
	case isScalar && t != value.ListType && t != value.VectorType && t != value.RecordType:
		return parse(t, text)
	}
	return value.Value{}, fmt.Errorf("%s is not a %s", excerpt(x), t)
}

// jsonList reads entries that are ids, [id, score] or {"id": id, "score": score}.
func jsonList(entries []any) (value.Value, error) {
	members := make([]store.Member, len(entries))
	for i, entry := range entries {
		var id, score any = entry, nil
		if object, ok := entry.(map[string]any); ok {
			id = object["id"]
			score = object["score"]
		} else if pair, ok := entry.([]any); ok && len(pair) == 2 {
			id = pair[0]
			score = pair[1]
		}
		_, hasID := scalar(id)
		scoreText, hasScore := scalar(score)
		if !hasID || !hasScore && score != nil {
			return value.Value{}, fmt.Errorf(`%s is not an id, [id, score] or {"id": id, "score": score}`, excerpt(entry))
		}
		name, err := idOf(id)
		if err != nil {
			return value.Value{}, err
		}
		members[i] = store.Member{Name: name, Value: scoreText}
	}
	return list(members)
}

// idOf spells a scalar as an id. A number that has lost digits in a float is an error.
func idOf(x any) (string, error) {
	if number, ok := x.(json.Number); ok {
		return spelling.Whole(number.String())
	}
	text, _ := scalar(x)
	return text, nil
}

func scalar(x any) (text string, ok bool) {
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
		for _, e := range cell.List().Entries {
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
