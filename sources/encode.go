package sources

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// Entry is one element of a list: an item's id and its score.
type Entry struct {
	ID    string
	Score float64
}

// Encode returns a Go value in recod's native format, which is what a store returns by default.
//
// A string becomes text, a bool a flag, and a []Entry a list. A []string becomes a list whose scores are
// those of a file with no score column. A map[string]any becomes a record. A record's field may be of
// any of the other types, or a float64 or int (a number), a time.Time, a []float64 (a vector) or nil (no value).
func Encode(v any) ([]byte, error) {
	if record, ok := v.(map[string]any); ok {
		return encodeRecord(record)
	}
	t, converted, err := convert(v)
	if err != nil {
		return nil, err
	}
	if t != value.TextType && t != value.FlagType && t != value.ListType {
		return nil, fmt.Errorf("a %s can be stored only as a field of a record", t)
	}
	return native.Append(nil, value.NewSchema(t, nil), value.Heap.NewCell(converted)), nil
}

func encodeRecord(record map[string]any) ([]byte, error) {
	var fields []value.Field
	var values []value.Value
	for _, name := range slices.Sorted(maps.Keys(record)) {
		if record[name] == nil {
			continue
		}
		t, converted, err := convert(record[name])
		if err != nil {
			return nil, fmt.Errorf("the field %s: %w", name, err)
		}
		fields = append(fields, value.Field{Name: name, Type: t, Default: value.Zero(t)})
		values = append(values, converted)
	}
	return native.Append(nil, value.NewSchema(value.RecordType, fields), value.Heap.NewCell(values...)), nil
}

func convert(v any) (value.Type, value.Value, error) {
	switch v := v.(type) {
	case string:
		return value.TextType, value.Value{Text: v}, nil
	case bool:
		return value.FlagType, value.OfFlag(v), nil
	case int:
		return value.NumberType, value.Value{Num: float64(v)}, nil
	case float64:
		return value.NumberType, value.Value{Num: v}, checkFinite(v)
	case time.Time:
		return value.TimeType, value.OfTime(v), nil
	case []float64:
		return value.VectorType, value.Value{Ref: v}, checkFinite(v...)
	case []string:
		list := value.Heap.Unscored(v)
		return value.ListType, value.Value{Ref: list}, checkList(list)
	case []Entry:
		entries := make([]value.Entry, len(v))
		for i, e := range v {
			entries[i] = value.NewEntry(e.ID, e.Score)
		}
		list := value.Heap.ListOf(entries)
		return value.ListType, value.Value{Ref: list}, checkList(list)
	}
	return value.AnyType, value.Value{}, fmt.Errorf("a %T cannot be encoded", v)
}

// checkList refuses a list that recod would refuse to read.
func checkList(list *value.List) error {
	if list.Len() > limit.ListEntries {
		return fmt.Errorf("the list has %d entries; the limit is %d", list.Len(), limit.ListEntries)
	}
	for _, e := range list.Entries() {
		if e.ID == "" {
			return errors.New("the list has an empty id")
		}
		if err := checkFinite(e.Score); err != nil {
			return fmt.Errorf("the score of %q: %w", e.ID, err)
		}
	}
	return nil
}

func checkFinite(numbers ...float64) error {
	for _, x := range numbers {
		if !value.Finite(x) {
			return fmt.Errorf("%v is not a finite number", x)
		}
	}
	return nil
}
