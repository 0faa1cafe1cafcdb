package native

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

var errDamaged = errors.New("the stored value is damaged")

// Decode decodes a stored value, which it does not trust, into a cell that requests can share.
func Decode(schema *value.Schema, data []byte) (*value.Cell, error) {
	return decoder{arena: value.Heap}.cell(schema, string(data))
}

// DecodeOwn decodes what this process wrote with Append, and so skips the check for repeated ids. The cell points into
// data, and is valid until the arena is reset.
func DecodeOwn(a *value.Arena, schema *value.Schema, data string) (*value.Cell, error) {
	return decoder{arena: a, own: true}.cell(schema, data)
}

type decoder struct {
	arena *value.Arena
	own   bool // this process wrote the data
}

func (d decoder) cell(schema *value.Schema, data string) (*value.Cell, error) {
	if len(data) < 2 || data[0] != version {
		return nil, fmt.Errorf("the stored value is not in version %d of the native format", version)
	}
	if schema.HalfLife > 0 {
		return d.counterList(schema, data[1], data[2:])
	}
	if data[1] != tags[schema.Type] {
		return nil, mismatch("value", data[1], schema.Type)
	}
	if schema.Type == value.RecordType {
		return d.record(schema, data[2:])
	}
	v, err := d.body(schema.Type, data[2:])
	if err != nil {
		return nil, err
	}
	return d.arena.NewCell(v), nil
}

func (d decoder) record(schema *value.Schema, data string) (_ *value.Cell, err error) {
	fields := schema.Defaults()
	var counters recordCounters
	for data != "" && err == nil {
		f, rest, ok := cutField(data)
		if !ok {
			return nil, errDamaged
		}
		data = rest
		switch i := schema.FieldIndex(f.name); {
		case f.tag == receiptsTag && schema.HasCounters():
			counters.receipts, ok = decodeReceipts(f.body)
			if !ok {
				return nil, errDamaged
			}
		case i < 0:
		case f.tag == counterTag && schema.Fields[i].IsCounter():
			fields[i], err = counters.field(schema, i, f.body)
		case f.tag != tags[schema.Fields[i].Type]:
			err = mismatch("field "+f.name, f.tag, schema.Fields[i].Type)
		default:
			// Without the clone, a cached record would keep all of data in memory, including fields that its source does
			// not declare.
			fields[i], err = d.body(schema.Fields[i].Type, strings.Clone(f.body))
		}
	}
	switch {
	case err != nil:
		return nil, err
	case schema.HasCounters():
		return d.arena.NewStampedCell(counters.stamp(schema, fields), fields...), nil
	}
	return d.arena.NewCell(fields...), nil
}

func (d decoder) body(t value.Type, data string) (value.Value, error) {
	switch {
	case t == value.TextType:
		return value.Value{Text: data}, nil
	case t == value.ListType:
		list, err := d.list(data)
		return value.Value{Ref: list}, err
	case t == value.FlagType && len(data) == 1:
		return value.OfFlag(data[0] != 0), nil
	case t == value.NumberType && len(data) == 8 && value.Finite(float(data)):
		return value.Value{Num: float(data)}, nil
	case t == value.TimeType && len(data) == 8:
		return value.Value{Num: float64(int64(word(data)))}, nil
	case t == value.VectorType && len(data)%8 == 0:
		vector := make([]float64, len(data)/8)
		for i := range vector {
			vector[i] = float(data[8*i:])
			if !value.Finite(vector[i]) {
				return value.Value{}, errDamaged
			}
		}
		return value.Value{Ref: vector}, nil
	}
	return value.Value{}, errDamaged
}

func (d decoder) list(data string) (*value.List, error) {
	count, data, ok := cutCount(data)
	if !ok {
		return nil, errDamaged
	}
	if count > limit.ListEntries {
		return nil, fmt.Errorf("the stored list has %d entries; the limit is %d", count, limit.ListEntries)
	}
	entries := d.arena.Entries(count)
	at := 0
	for i := range entries {
		length := 0
		// Nearly every length fits one byte. Calling cutCount for each entry would double the cost.
		if at < len(data) && data[at] < 0x80 {
			length = int(data[at])
			at++
		} else if long, rest, ok := cutCount(data[at:]); ok {
			length = long
			at = len(data) - len(rest)
		}
		if length == 0 || length+8 > len(data)-at {
			return nil, errDamaged
		}
		id := data[at : at+length]
		score := float(data[at+length:])
		if !value.Finite(score) {
			return nil, errDamaged
		}
		entries[i] = value.NewEntry(id, score)
		at += length + 8
	}
	if at != len(data) {
		return nil, errDamaged
	}
	list := d.arena.ListOf(entries)
	if !d.own {
		d.arena.DropRepeats(list)
	}
	return list, nil
}

// cutCount reads a varint from the start of data. The varint counts things in the rest of data, so a count above the
// length of the rest is invalid.
func cutCount(data string) (count int, rest string, ok bool) {
	if data != "" && data[0] < 0x80 {
		return int(data[0]), data[1:], int(data[0]) < len(data)
	}
	n, width := binary.Uvarint([]byte(data[:min(len(data), binary.MaxVarintLen64)]))
	if width <= 0 || n > uint64(len(data)-width) {
		return 0, "", false
	}
	return int(n), data[width:], true
}

// cutText reads a text, preceded by its length, from the start of data.
func cutText(data string) (text, rest string, ok bool) {
	n, rest, ok := cutCount(data)
	if !ok {
		return "", "", false
	}
	return rest[:n], rest[n:], true
}

func word(data string) uint64 { return binary.LittleEndian.Uint64([]byte(data[:8])) }

func float(data string) float64 { return math.Float64frombits(word(data)) }

func mismatch(what string, tag byte, declared value.Type) error {
	if tag == counterTag {
		return fmt.Errorf("the stored %s is a counter, but the rules declare %s with no half_life", what, declared)
	}
	stored := slices.Index(tags[:], tag)
	if stored <= 0 {
		return errDamaged
	}
	return fmt.Errorf("the stored %s is of type %s, but the rules declare %s", what, value.Type(stored), declared)
}

// AppendFieldsOf appends to an encoded record the fields of the record stored for which keep returns true. It does not
// decode the fields, so the rules need not declare them.
func AppendFieldsOf(record, stored []byte, keep func(name string) bool) ([]byte, error) {
	data, isRecord := strings.CutPrefix(string(stored), string([]byte{version, tags[value.RecordType]}))
	if !isRecord {
		return nil, fmt.Errorf("the stored value is not a record in version %d of the native format", version)
	}
	for data != "" {
		f, rest, ok := cutField(data)
		if !ok {
			return nil, errDamaged
		}
		if keep(f.name) {
			record = append(record, data[:len(data)-len(rest)]...)
		}
		data = rest
	}
	return record, nil
}

type storedField struct {
	name, body string
	tag        byte
}

func cutField(data string) (f storedField, rest string, ok bool) {
	f.name, rest, ok = cutText(data)
	if !ok || rest == "" {
		return f, "", false
	}
	f.tag = rest[0]
	f.body, rest, ok = cutText(rest[1:])
	return f, rest, ok
}
