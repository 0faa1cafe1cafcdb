package importer

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/value"
)

// encoder checks rows, and turns each into a key and a payload for the sorter. The payload is the
// row's line number and then, for a list, the score and the id, or else the whole stored value.
type encoder struct {
	*layout
	parts   []string
	payload []byte
	onlyKey string // the first in a stray key column
}

func (e *encoder) add(to *sorter, r row) error {
	key, err := e.encode(r)
	if err != nil {
		return &lineError{r.line, err}
	}
	return to.add(key, e.payload)
}

func (e *encoder) encode(r row) (key string, err error) {
	e.parts = e.parts[:0]
	for _, c := range e.keys {
		part, err := id(c, r)
		if err != nil {
			return "", err
		}
		e.parts = append(e.parts, part)
	}
	template := e.source.Key
	if key = template.Key(template.Filling(e.parts)); !template.CanSpell(key) {
		return "", fmt.Errorf("no request can have the key %.100q, since %q has several placeholders: give --key once for each", key, template.Text)
	}
	e.payload = binary.AppendUvarint(e.payload[:0], uint64(r.line))
	if e.item != nil {
		err = e.appendEntry(r)
	} else {
		err = e.appendValue(r)
	}
	return key, err
}

func (e *encoder) appendEntry(r row) error {
	if e.strayKey.present() {
		key := r.cells[e.strayKey.index].text
		if e.onlyKey = cmp.Or(e.onlyKey, key); key != e.onlyKey && key != "" {
			return fmt.Errorf("the file has several keys, but the key %q of %s has no placeholder: they would all become one list",
				e.source.Key.Text, e.source.Name)
		}
	}
	item, err := id(e.item, r)
	if err != nil {
		return err
	}
	var score value.Value
	if e.score.present() {
		if score, err = needed(e.score, r); err != nil {
			return err
		}
		if e.score.typ == value.TimeType {
			score.Num /= 1000 // as if the column had Unix times
		}
	}
	e.payload = append(binary.LittleEndian.AppendUint64(e.payload, math.Float64bits(score.Num)), item...)
	return nil
}

func (e *encoder) appendValue(r row) (err error) {
	cell := value.Cell{Value: value.OfFlag(true), Fields: make([]value.Value, len(e.fields))}
	if e.value.present() {
		cell.Value, err = needed(e.value, r)
	}
	for i := 0; i < len(e.fields) && err == nil; i++ {
		cell.Fields[i], err = e.fields[i].parse(r.cells[e.fields[i].index])
	}
	if err == nil {
		e.payload = native.Append(e.payload, e.source.Schema, &cell)
	}
	return err
}

func needed(c *column, r row) (value.Value, error) {
	v, err := c.parse(r.cells[c.index])
	if err == nil && v.Nil {
		return v, fmt.Errorf("%s: the row has none", c.name)
	}
	return v, err
}

func id(c *column, r row) (string, error) {
	v, err := needed(c, r)
	if len(v.Text) > limit.IDBytes {
		return "", fmt.Errorf("%s: it has %d bytes, and the limit is %d", c.name, len(v.Text), limit.IDBytes)
	}
	if whole, ok := strings.CutSuffix(v.Text, ".0"); ok && c.floatID == "" && strings.Trim(whole, "0123456789") == "" {
		c.floatID = strings.Clone(v.Text)
	}
	return v.Text, err
}
