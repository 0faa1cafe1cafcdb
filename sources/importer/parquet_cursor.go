package importer

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/recod/recod/internal/limit"
)

// columnReader reads one of the layout's columns from a row group, a row at a time.
type columnReader struct {
	parquetColumn
	cursors []*cursor // one for each leaf
}

func newColumnReader(c parquetColumn, group parquet.RowGroup, writer string) *columnReader {
	r := &columnReader{parquetColumn: c}
	for _, f := range c.leaves {
		values := parquet.NewColumnChunkValueReader(group.ColumnChunks()[f.Index()])
		r.cursors = append(r.cursors, &cursor{leaf: f, convert: converterFor(f.Type(), writer), reader: values})
	}
	return r
}

// next reads the cell of the next row.
func (r *columnReader) next() (x cell, err error) {
	if r.join == nil {
		return r.cursors[0].next()
	}
	cells := make([]cell, len(r.cursors))
	for i, c := range r.cursors {
		cells[i], err = c.next()
		if err != nil {
			return cell{}, err
		}
	}
	x, err = r.join(cells)
	if err != nil {
		return cell{}, fmt.Errorf("%s: %w", r.name, err)
	}
	return x, nil
}

func (r *columnReader) close() {
	for _, c := range r.cursors {
		_ = c.reader.Close() // It was only read from.
	}
}

// cursor reads one leaf of a row group, a row at a time.
type cursor struct {
	leaf
	convert cellConverter
	reader  parquet.ColumnChunkValueReader
	buffer  [256]parquet.Value
	unread  []parquet.Value
	parts   []cell // scratch space for the elements of an array
}

// next reads the cell of the next row. For an array, that takes every value up to the next with repetition level 0.
func (c *cursor) next() (x cell, err error) {
	c.parts = c.parts[:0]
	for size := 0; ; c.unread = c.unread[1:] {
		if err := c.fill(); err != nil {
			return x, err
		}
		switch ended := len(c.unread) == 0; {
		case size > 0 && (ended || c.unread[0].RepetitionLevel() == 0):
			if len(c.parts) > 0 {
				x.parts = slices.Clone(c.parts)
			}
			return x, nil
		case ended:
			return x, errors.New("the Parquet file is damaged: a column has too few values")
		}
		v := c.unread[0]
		var part cell
		if !v.IsNull() {
			part, err = c.convert(v)
			if err != nil {
				return x, fmt.Errorf("%s: %w", c.Path()[0], err)
			}
		}
		size += 1 + len(part.text)
		if size > limit.RowBytes {
			return x, fmt.Errorf("the row is longer than the limit of %d MiB", limit.RowBytes>>20)
		}
		switch level := v.DefinitionLevel(); {
		case c.elementLevel == 0:
			x = part
		case level >= c.elementLevel:
			c.parts = append(c.parts, part)
		case level == c.elementLevel-1: // an empty array, which is not a null
			x.parts = []cell{}
		}
	}
}

// fill reads more values if none are unread. c.unread stays empty only at the end of the column.
func (c *cursor) fill() error {
	if len(c.unread) > 0 {
		return nil
	}
	err := catchDamage(func() error {
		n, err := c.reader.ReadValues(c.buffer[:])
		c.unread = c.buffer[:n]
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err == nil {
		return nil
	}
	if codec := c.Compression().CompressionCodec(); codec == format.Lz4 || codec == format.LZO {
		return fmt.Errorf("this %s compression cannot be read: write it with snappy, zstd, gzip or lz4_raw", codec)
	}
	return err
}
