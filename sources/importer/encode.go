package importer

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// encoder checks rows, and turns each row into a key and a payload for the sorter.
//
// A payload starts with the row's line number. For a list, an entry's merit and id follow, or nothing if the row has an
// empty list. (Merit is the score, negated if the lowest score is the best.) For any other source, the encoded record
// or value follows.
type encoder struct {
	*layout
	parts     []string // scratch space for the values of the key's placeholders
	payload   []byte
	onlyKey   string // the first value seen in layout.strayKey
	direction Best   // which scores are best; 0 until the first score is read
}

// cutLine splits the line number from the start of a payload.
func cutLine(payload []byte) (line int, rest []byte) {
	number, width := binary.Uvarint(payload)
	return int(number), payload[width:]
}

// cutMerit splits the rest of a list entry's payload into its merit and id.
func cutMerit(payload []byte) (merit float64, id []byte) {
	return math.Float64frombits(binary.LittleEndian.Uint64(payload)), payload[8:]
}

// add checks a row, and adds its payloads to the sorter. A row that holds a whole list gives a payload for each entry.
func (e *encoder) add(to *sorter, r row) error {
	key, err := e.key(r)
	if err != nil {
		return &lineError{r.line, err}
	}
	// put adds one payload to the sorter: the line number, and then whatever encode appends.
	put := func(encode func() error) error {
		e.payload = binary.AppendUvarint(e.payload[:0], uint64(r.line))
		if err := encode(); err != nil {
			return &lineError{r.line, err}
		}
		return to.add(key, e.payload)
	}
	if e.item == nil {
		return put(func() error { return e.appendValue(r) })
	}
	items, err := e.itemsOf(r)
	switch {
	case err != nil:
		return &lineError{r.line, err}
	case items.parts == nil:
		return put(func() error { return e.appendEntry(items, e.scoreCell(r)) })
	case len(items.parts) == 0:
		return put(func() error { return nil })
	}
	scores, err := e.scoresOf(r, len(items.parts))
	if err != nil {
		return &lineError{r.line, err}
	}
	for i, item := range items.parts {
		if err := put(func() error { return e.appendEntry(item, scores[i]) }); err != nil {
			return atLine(r.line, "element %d of the array: %w", i+1, err)
		}
	}
	return nil
}

func (e *encoder) key(r row) (key string, err error) {
	e.parts = e.parts[:0]
	for _, c := range e.keys {
		part, err := parseID(c, e.keyCell(c, r))
		if err != nil {
			return "", err
		}
		e.parts = append(e.parts, part)
	}
	template := e.source.Key
	key = template.Key(template.KeyPart(e.parts))
	if !template.CanProduce(key) {
		return "", fmt.Errorf("no request can have the key %.100q, since %q has several placeholders: give --key once for each", key, template.Text)
	}
	if e.strayKey != nil {
		stray := r.cells[e.strayKey.index].text
		e.onlyKey = cmp.Or(e.onlyKey, stray)
		if stray != e.onlyKey && stray != "" {
			return "", fmt.Errorf("the file has several keys, but the key %q of %s has no placeholder: they would all become one list",
				template.Text, e.source.Name)
		}
	}
	return key, nil
}

func (e *encoder) appendEntry(itemCell, scoreCell cell) error {
	item, err := parseID(e.item, itemCell)
	if err != nil {
		return err
	}
	merit := e.spareMerit(scoreCell)
	if e.score.present() {
		merit, err = e.merit(scoreCell)
		if err != nil {
			return err
		}
	}
	e.payload = append(binary.LittleEndian.AppendUint64(e.payload, math.Float64bits(merit)), item...)
	return nil
}

func (e *encoder) appendValue(r row) (err error) {
	if e.source.Schema.Type == value.RecordType {
		return e.appendRecord(r)
	}
	v := value.OfFlag(true)
	if e.value.present() {
		v, err = parseRequired(e.value, r.cells[e.value.index])
	} else {
		err = e.checkAllTrue(r)
	}
	if err == nil {
		e.payload = native.Append(e.payload, e.source.Schema, value.Heap.NewCell(v))
	}
	return err
}

// parseRequired parses a cell that must have a value.
func parseRequired(c *column, x cell) (value.Value, error) {
	v, err := c.parse(x)
	if err == nil && v.Nil {
		return v, fmt.Errorf("%s: the value is missing", c.name)
	}
	return v, err
}
