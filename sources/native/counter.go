package native

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/recod/recod/value"
)

// These tags mark counters in stored data. They are part of the format and must never change.
const (
	counterTag  = 'c' // a counter list, or a counter field
	receiptsTag = 'm' // the field that holds a record's receipts
)

// ReceiptsField is the name of the field that holds a record's receipts. No declared field can have this name.
const ReceiptsField = ""

const receiptBytes = 16

func appendTime(b []byte, at int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(at)) }

// appendReceipts appends the receipts as one text.
func appendReceipts(b []byte, receipts []value.Receipt) []byte {
	b = binary.AppendUvarint(b, uint64(receiptBytes*len(receipts)))
	for _, r := range receipts {
		b = binary.LittleEndian.AppendUint64(b, r.Writer)
		b = binary.LittleEndian.AppendUint64(b, r.Serial)
	}
	return b
}

func decodeReceipts(data string) (receipts []value.Receipt, ok bool) {
	if len(data)%receiptBytes != 0 {
		return nil, false
	}
	for ; data != ""; data = data[receiptBytes:] {
		receipts = append(receipts, value.Receipt{Writer: word(data), Serial: word(data[8:])})
	}
	return receipts, true
}

// counterList decodes a list that the rules declare as a counter, and cuts it to the schema's Keep. The stored value may
// be a plain list, as it is before its first event. Its scores are then counts that have no time.
func (d decoder) counterList(schema *value.Schema, tag byte, data string) (*value.Cell, error) {
	stamp := &value.Stamp{}
	switch tag {
	case tags[value.ListType]:
	case counterTag:
		receipts, rest, ok := cutText(data)
		if ok {
			stamp.Receipts, ok = decodeReceipts(receipts)
		}
		if !ok || len(rest) < 8 {
			return nil, errDamaged
		}
		stamp.At = int64(word(rest))
		data = rest[8:]
	default:
		return nil, mismatch("value", tag, schema.Type)
	}
	list, err := d.list(data)
	if err != nil {
		return nil, err
	}
	if tag != counterTag {
		list = d.arena.BestFirst(list)
	}
	if d.own {
		return d.arena.NewStampedCell(stamp, value.Value{Ref: d.arena.Take(list, schema.Keep)}), nil
	}
	// Requests will share the list, and a cache may keep it. So it needs an index, and must not hold on to the ids that are cut.
	if list.Len() > schema.Keep {
		list = d.arena.ListOf(slices.Clone(list.Entries()[:schema.Keep]))
		for i, e := range list.Entries() {
			list.Entries()[i].ID = strings.Clone(e.ID)
		}
	}
	d.arena.Index(list)
	return d.arena.NewStampedCell(stamp, value.Value{Ref: list}), nil
}

// recordCounters collects what a record's counter fields hold beside their counts, as the record is decoded.
type recordCounters struct {
	receipts []value.Receipt
	times    []int64 // by field; nil until a field has a time
}

// field decodes the counter field at a position of the schema.
func (c *recordCounters) field(schema *value.Schema, position int, body string) (value.Value, error) {
	if len(body) != 16 || !value.Finite(float(body)) {
		return value.Value{}, errDamaged
	}
	if c.times == nil {
		c.times = make([]int64, len(schema.Fields))
	}
	c.times[position] = int64(word(body[8:]))
	return value.Value{Num: float(body)}, nil
}

// stamp fades the counter fields to the latest of their times, and returns the record's stamp.
func (c *recordCounters) stamp(schema *value.Schema, fields []value.Value) *value.Stamp {
	stamp := &value.Stamp{Receipts: c.receipts}
	if c.times == nil {
		return stamp
	}
	stamp.At = slices.Max(c.times)
	for i, at := range c.times {
		fields[i].Num *= value.Fade(schema.Fields[i].HalfLife, at, stamp.At)
	}
	return stamp
}
