package eventlog

import (
	"slices"
	"strings"
)

const chunkRows = 1 << 12

// column holds a value for each row. It grows in chunks, so that growing copies nothing. A chunk that has only zero
// values takes no memory.
type column[T comparable] struct {
	chunks []*[chunkRows]T
	len    int // one more than the last row that was set
}

func (c *column[T]) at(row int) (v T) {
	if chunk := row / chunkRows; chunk < len(c.chunks) && c.chunks[chunk] != nil {
		return c.chunks[chunk][row%chunkRows]
	}
	return v
}

// set sets the value of a row that is past every row set so far.
func (c *column[T]) set(row int, v T) {
	c.len = row + 1
	var zero T
	if v == zero {
		return
	}
	chunk := row / chunkRows
	for len(c.chunks) <= chunk {
		c.chunks = append(c.chunks, nil)
	}
	if c.chunks[chunk] == nil {
		c.chunks[chunk] = new([chunkRows]T)
	}
	c.chunks[chunk][row%chunkRows] = v
}

// none is the number of the empty text.
const none = 0

// numbering gives each distinct text a number, counting from 1 in order of first sight.
type numbering map[string]int32

func (n *numbering) of(text string) int32 {
	if text == "" {
		return none
	}
	number, ok := (*n)[text]
	if !ok {
		if *n == nil {
			*n = numbering{}
		}
		number = int32(len(*n) + 1)
		(*n)[strings.Clone(text)] = number
	}
	return number
}

// texts returns the texts by number.
func (n *numbering) texts() []string {
	texts := make([]string, len(*n)+1)
	for text, number := range *n {
		texts[number] = text
	}
	return texts
}

// paramColumn holds the values of one param. Rows that have the same value share it.
type paramColumn struct {
	name    string
	rows    column[int32] // one more than a position in values, or 0 for no value
	values  []any
	numbers map[any]int32
}

func (p *paramColumn) at(row int) any {
	if number := p.rows.at(row); number > 0 {
		return p.values[number-1]
	}
	return nil
}

func (p *paramColumn) set(row int, v any) {
	switch v := v.(type) {
	case []string:
		ids := slices.Clone(v)
		for i, id := range ids {
			ids[i] = strings.Clone(id)
		}
		p.setUnshared(row, ids)
		return
	case []float64:
		p.setUnshared(row, slices.Clone(v))
		return
	}
	number, ok := p.numbers[v]
	if !ok {
		if text, isText := v.(string); isText {
			v = strings.Clone(text)
		}
		p.values = append(p.values, v)
		number = int32(len(p.values))
		p.numbers[v] = number
	}
	p.rows.set(row, number)
}

// setUnshared sets a value that cannot be the key of a map.
func (p *paramColumn) setUnshared(row int, v any) {
	p.values = append(p.values, v)
	p.rows.set(row, int32(len(p.values)))
}
