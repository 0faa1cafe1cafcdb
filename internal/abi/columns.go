package abi

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/value"
)

// The errors in this file complete a sentence that begins with the column's name.

var errOffsets = errors.New("has offsets that fall, or point past its end")

// The times that a response can spell.
var (
	earliest = float64(time.Time{}.UnixMilli())
	latest   = float64(time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli() - 1)
)

// column reads a chunk with a value for each item of the batch.
func (r *reader) column(c chunk, t value.Type) (column value.Column, err error) {
	if c.typeCode != typeCodes[t] {
		return column, fmt.Errorf("is not of type %s", t)
	} else if c.count != len(r.Rows) {
		return column, fmt.Errorf("has %d values for a batch of %d", c.count, len(r.Rows))
	}
	column = r.Arena.NewColumn(t, len(r.IDs))
	switch t {
	case value.NumberType:
		err = r.readNumbers(column.Nums, c.payload, -math.MaxFloat64, math.MaxFloat64)
	case value.TimeType:
		err = r.readNumbers(column.Nums, c.payload, earliest, latest)
	case value.FlagType:
		err = r.readFlags(column.Nums, c.payload)
	case value.TextType:
		err = r.readTexts(column.Texts, c.payload)
	case value.VectorType:
		err = r.readVectors(column.Refs, c.payload)
	default:
		err = r.readLists(column.Refs, c.payload)
	}
	return column, err
}

func (r *reader) badNumber(x float64, i int) error {
	return fmt.Errorf("has %v at row %d, for the item %.100q", x, i, r.IDs[r.Rows[i]])
}

func (r *reader) readNumbers(to []float64, b []byte, least, most float64) error {
	if len(b) < 8*len(r.Rows) {
		return errCutShort
	}
	for i, row := range r.Rows {
		x := float(b, i)
		if within := least <= x && x <= most; !within && r.keeps(i) {
			return r.badNumber(x, i)
		}
		to[row] = x
	}
	return nil
}

func (r *reader) readFlags(to []float64, b []byte) error {
	if len(b) < len(r.Rows) {
		return errCutShort
	}
	for i, row := range r.Rows {
		to[row] = value.Bit(b[i] != 0)
	}
	return nil
}

// offsets say where each of some values begins and ends among their elements.
type offsets []byte

func (o offsets) at(i int) int { return int(le.Uint32(o[4*i:])) }

// cutOffsets returns the offsets of count values and, from a multiple of align on, their elements
// and whatever follows those.
func cutOffsets(b []byte, count, align, elementSize int) (o offsets, elements, rest []byte, err error) {
	start := (offsetsSize(count) + align - 1) / align * align
	if len(b) < start {
		return nil, nil, nil, errCutShort
	}
	o = b[:start]
	for i := range count {
		if o.at(i) > o.at(i+1) {
			return nil, nil, nil, errOffsets
		}
	}
	end := start + elementSize*o.at(count)
	if end > len(b) {
		return nil, nil, nil, errOffsets
	}
	return o, b[start:end], b[end:], nil
}

func (r *reader) readTexts(to []string, b []byte) error {
	o, bytes, _, err := cutOffsets(b, len(r.Rows), 1, 1)
	if err != nil {
		return err
	}
	all := r.Arena.Text(bytes)
	for i, row := range r.Rows {
		to[row] = all[o.at(i):o.at(i+1)]
	}
	return nil
}

func (r *reader) readVectors(to []any, b []byte) error {
	o, elements, _, err := cutOffsets(b, len(r.Rows), 8, 8)
	if err != nil {
		return err
	}
	all := r.Arena.Nums(len(elements) / 8)
	for i, row := range r.Rows {
		for j := o.at(i); j < o.at(i+1); j++ {
			if all[j] = float(elements, j); !value.Finite(all[j]) && r.keeps(i) {
				return r.badNumber(all[j], i)
			}
		}
		to[row] = all[o.at(i):o.at(i+1):o.at(i+1)]
	}
	return nil
}

func (r *reader) readLists(to []any, b []byte) error {
	lists, scores, rest, err := cutOffsets(b, len(r.Rows), 8, 8)
	if err != nil {
		return err
	} else if len(scores)/8 > limit.PluginListEntries {
		return fmt.Errorf("has more than the limit of %d entries", limit.PluginListEntries)
	}
	ids, bytes, _, err := cutOffsets(rest, len(scores)/8, 1, 1)
	if err != nil {
		return err
	}
	all := r.Arena.Text(bytes)
	for i, row := range r.Rows {
		list := r.Arena.NewList(lists.at(i+1) - lists.at(i))
		for j := lists.at(i); j < lists.at(i+1); j++ {
			e := value.NewEntry(all[ids.at(j):ids.at(j+1)], float(scores, j))
			if !value.Finite(e.Score) && r.keeps(i) {
				return r.badNumber(e.Score, i)
			} else if e.ID != "" {
				list.Add(e)
			}
		}
		to[row] = list
	}
	return nil
}
