package format

import (
	"encoding/json"
	"fmt"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
)

// AddFields copies fields from a stored record into an encoded record, and returns the result. It copies the fields for
// whose names keep is true. The fields are not decoded, so they may belong to another source or another program.
func (f Format) AddFields(record, stored store.Value, keep func(name string) bool) (_ store.Value, err error) {
	switch f.Kind {
	case Native:
		record.Bytes, err = native.AppendFieldsOf(record.Bytes, stored.Bytes, keep)
	case JSON:
		record.Bytes, err = addJSONFields(record.Bytes, stored.Bytes, keep)
	default:
		for _, m := range stored.Members {
			if m.Name != f.EmptyPlaceholder().Name && keep(m.Name) {
				record.Members = append(record.Members, m)
			}
		}
	}
	return record, err
}

func addJSONFields(record, stored []byte, keep func(name string) bool) ([]byte, error) {
	var fields, storedFields map[string]json.RawMessage
	if err := json.Unmarshal(record, &fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(stored, &storedFields); err != nil {
		return nil, fmt.Errorf("the stored value is not a JSON object: %w", err)
	}
	for name, member := range storedFields {
		if keep(name) {
			fields[name] = member
		}
	}
	return json.Marshal(fields)
}
