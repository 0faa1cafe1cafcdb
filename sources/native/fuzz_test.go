package native

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// plainReader reads the format as docs/formats.md has it, with no regard for speed.
type plainReader struct {
	*bytes.Buffer
	damaged *bool
}

func (r plainReader) require(holds bool) { *r.damaged = *r.damaged || !holds }

func (r plainReader) more() bool { return r.Len() > 0 && !*r.damaged }

func (r plainReader) count() int {
	n, err := binary.ReadUvarint(r)
	r.require(err == nil && n <= uint64(r.Len()))
	return int(min(n, uint64(r.Len())))
}

func (r plainReader) word() (n uint64) {
	r.require(binary.Read(r, binary.LittleEndian, &n) == nil)
	return n
}

func (r plainReader) float() float64 {
	x := math.Float64frombits(r.word())
	r.require(!math.IsNaN(x) && !math.IsInf(x, 0))
	return x
}

func (r plainReader) body(tag byte) (v value.Value) {
	switch tag {
	case 't':
		v.Text = string(r.Next(r.Len()))
	case 'f':
		flag, err := r.ReadByte()
		r.require(err == nil)
		v = value.OfFlag(flag != 0)
	case 'n':
		v.Num = r.float()
	case 'd':
		v.Num = float64(int64(r.word()))
	case 'v':
		vector := []float64{}
		for r.more() {
			vector = append(vector, r.float())
		}
		v.Ref = vector
	case 'l':
		list, count := value.Empty, r.count()
		for range count {
			id, score := string(r.Next(r.count())), r.float()
			r.require(id != "" && count <= limit.ListEntries)
			if !slices.Contains(list.IDs(), id) {
				list = value.Heap.ListOf(append(list.Entries(), value.NewEntry(id, score)))
			}
		}
		v.Ref = list
	}
	r.require(r.Len() == 0)
	return v
}

func (r plainReader) cell(schema *value.Schema) []value.Value {
	tag := tags[schema.Type]
	r.require(bytes.Equal(r.Next(2), []byte{1, tag}))
	if tag != 'r' {
		return []value.Value{r.body(tag)}
	}
	fields := schema.Defaults()
	for r.more() {
		i, tag := schema.FieldIndex(string(r.Next(r.count()))), r.Next(1)
		if body := r.Next(r.count()); i >= 0 && !*r.damaged {
			r.require(tag[0] == tags[schema.Fields[i].Type])
			fields[i] = plainReader{bytes.NewBuffer(body), r.damaged}.body(tag[0])
		}
	}
	return fields
}

func spellValues(values []value.Value) (text string) {
	for _, v := range values {
		if list, ok := v.Ref.(*value.List); ok {
			v.Ref = list.Entries()
		}
		text += fmt.Sprintf("%v %q %v; ", v.Num, v.Text, v.Ref)
	}
	return text
}

func spellCell(schema *value.Schema, cell *value.Cell, err error) string {
	if err != nil {
		return "refused"
	}
	values := make([]value.Value, max(len(schema.Fields), 1))
	for i := range values {
		values[i] = cell.Field(i)
	}
	return spellValues(values)
}

// FuzzDecode compares Decode with a plain reader, and checks that what it accepts can be written and read again.
func FuzzDecode(f *testing.F) {
	for _, v := range version1 {
		f.Add(unhex(v.hex))
	}
	f.Add(unhex("01 6c 02  01 61 000000000000f03f  8100 61 000000000000e03f")) // a repeat, with a padded length
	f.Add(unhex("01 72  0164 64 08 ffffffffffffff7f"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, v := range version1 {
			r := plainReader{bytes.NewBuffer(data), new(bool)}
			want := spellValues(r.cell(v.schema))
			if *r.damaged {
				want = "refused"
			}
			cell, err := Decode(v.schema, data)
			if got := spellCell(v.schema, cell, err); got != want {
				t.Fatalf("as a %s: got %s (%v), want %s", v.schema.Type, got, err, want)
			} else if err != nil || v.schema == record && cell.Field(record.FieldIndex("d")).Num == 1<<63 { // a time that rounds to past an int64
				continue
			}
			again, err := DecodeOwn(new(value.Arena), v.schema, string(Append(nil, v.schema, cell)))
			if got := spellCell(v.schema, again, err); got != want {
				t.Errorf("as a %s, written again: got %s (%v), want %s", v.schema.Type, got, err, want)
			}
		}
	})
}
