package abi

import (
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// The errors in this file complete a sentence that begins with the column's name.

var errOffsets = errors.New("has offsets that decrease, or point past its end")

// The range of times that a response can format, in Unix milliseconds.
var (
	earliest = float64(time.Time{}.UnixMilli())
	latest   = float64(time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMilli() - 1)
)

// column reads a chunk with a value for each item of the batch.
func (c *Call) column(k chunk, t value.Type) (column value.Column, err error) {
	if k.typeCode != typeCodes[t] {
		return column, fmt.Errorf("is not of type %s", t)
	}
	if k.count != len(c.Rows) {
		return column, fmt.Errorf("has %d values for a batch of %d", k.count, len(c.Rows))
	}
	column = c.Arena.NewColumn(t, len(c.IDs))
	switch t {
	case value.NumberType:
		err = c.readNumbers(column.Nums, k.payload, false)
	case value.TimeType:
		err = c.readNumbers(column.Nums, k.payload, true)
	case value.FlagType:
		err = c.readFlags(column.Nums, k.payload)
	case value.TextType:
		err = c.readTexts(column.Texts, k.payload)
	case value.VectorType:
		err = c.readVectors(column.Refs, k.payload)
	default:
		err = c.readLists(column.Refs, k.payload)
	}
	return column, err
}

// badNumber returns the error for a number that is not allowed, at position i of the batch.
func (c *Call) badNumber(x float64, i int) error {
	return fmt.Errorf("has %v at row %d, for the item %.100q", x, i, c.IDs[c.Rows[i]])
}

func (c *Call) readNumbers(to []float64, b []byte, areTimes bool) error {
	if len(b) < 8*len(c.Rows) {
		return errCutShort
	}
	from := view[word](b, len(c.Rows))
	if finite := scatter(to, from, c.Rows); finite && !areTimes {
		return nil
	}
	for i := range from {
		if x := from[i].float(); c.keeps(i) && (!value.Finite(x) || areTimes && (x < earliest || x > latest)) {
			return c.badNumber(x, i)
		}
	}
	return nil
}

// scatter moves numbers to their rows. It returns true only if all are finite.
func scatter(to []float64, from []word, rows []int32) bool {
	sum := 0.0 // is finite only if every number is
	i := 0
	for ; i+4 <= len(rows); i += 4 { // unrolled, as in putNumbers
		from := (*[4]word)(from[i : i+4])
		rows := (*[4]int32)(rows[i : i+4])
		a := from[0].float()
		b := from[1].float()
		c := from[2].float()
		d := from[3].float()
		to[rows[0]] = a
		to[rows[1]] = b
		to[rows[2]] = c
		to[rows[3]] = d
		sum += (a + b) + (c + d)
	}
	for ; i < len(rows); i++ {
		to[rows[i]] = from[i].float()
		sum += to[rows[i]]
	}
	return value.Finite(sum)
}

func (c *Call) readFlags(to []float64, b []byte) error {
	if len(b) < len(c.Rows) {
		return errCutShort
	}
	for i, row := range c.Rows {
		to[row] = value.Bit(b[i] != 0)
	}
	return nil
}

// offsets holds n+1 uint32s, which say where each of n values begins and ends among their elements.
type offsets []byte

func (o offsets) at(i int) int { return int(le.Uint32(o[4*i:])) }

// cutOffsets splits b into the offsets of count values, their elements, and the bytes that follow.
// The elements start at a multiple of align.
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

func (c *Call) readTexts(to []string, b []byte) error {
	o, bytes, _, err := cutOffsets(b, len(c.Rows), 1, 1)
	if err != nil {
		return err
	}
	all := c.Arena.Text(bytes)
	for i, row := range c.Rows {
		to[row] = all[o.at(i):o.at(i+1)]
	}
	return nil
}

func (c *Call) readVectors(to []any, b []byte) error {
	o, elements, _, err := cutOffsets(b, len(c.Rows), 8, 8)
	if err != nil {
		return err
	}
	all := c.Arena.Nums(len(elements) / 8)
	from := view[word](elements, len(elements)/8)
	for i, row := range c.Rows {
		for j := o.at(i); j < o.at(i+1); j++ {
			all[j] = from[j].float()
			if !value.Finite(all[j]) && c.keeps(i) {
				return c.badNumber(all[j], i)
			}
		}
		to[row] = all[o.at(i):o.at(i+1):o.at(i+1)]
	}
	return nil
}

func (c *Call) readLists(to []any, b []byte) error {
	lists, scores, rest, err := cutOffsets(b, len(c.Rows), 8, 8)
	if err != nil {
		return err
	}
	c.entries += len(scores) / 8
	if c.entries > limit.PluginListEntries {
		return fmt.Errorf("takes the reply's lists past the limit of %d entries in total", limit.PluginListEntries)
	}
	ids, bytes, _, err := cutOffsets(rest, len(scores)/8, 1, 1)
	if err != nil {
		return err
	}
	all := c.Arena.Text(bytes)
	from := view[word](scores, len(scores)/8)
	for i, row := range c.Rows {
		list := c.Arena.NewList(lists.at(i+1) - lists.at(i))
		for j := lists.at(i); j < lists.at(i+1); j++ {
			e := value.NewEntry(all[ids.at(j):ids.at(j+1)], from[j].float())
			if !value.Finite(e.Score) && c.keeps(i) {
				return c.badNumber(e.Score, i)
			}
			if e.ID != "" {
				list.Add(e)
			}
		}
		to[row] = list
	}
	return nil
}
