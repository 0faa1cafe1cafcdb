package importer

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/recod/recod/internal/limit"
)

// parquetStart is Parquet's magic number, followed by the first byte of the header that comes next.
const parquetStart = "PAR1\x15"

func isParquet(file *os.File) bool {
	start := make([]byte, len(parquetStart))
	_, err := file.ReadAt(start, 0)
	return err == nil && string(start) == parquetStart
}

// leaf is a column of values in a Parquet file.
type leaf struct {
	*parquet.Column
	// elementLevel is the lowest definition level at which a value is an element of an array. It is 0 if the column is
	// not an array.
	elementLevel int
	spare        bool // the leaf is read for a spare column
}

// parquetSchema is a file's columns, by the names that a layout is matched with.
type parquetSchema struct {
	header  []string
	leaves  []leaf              // by position in header; a leaf's Column is nil if the column holds no plain values
	arrays  map[string][]string // for each array of structs, the names of the members
	members map[string][]leaf   // for each array of structs, the leaves of the members
}

// add adds a column, or for a struct each of its fields, as NAME.FIELD.
func (s *parquetSchema) add(c *parquet.Column) {
	name := strings.Join(c.Path(), ".")
	element := c
	if !c.Leaf() && !c.Repeated() && !slices.ContainsFunc(c.Columns(), (*parquet.Column).Repeated) {
		for _, field := range c.Columns() {
			s.add(field)
		}
		return
	}
	level := 0
	if !c.Leaf() && !c.Repeated() { // a list or a map, which wraps its repeated group
		element = c.Columns()[0]
	}
	if element.Repeated() {
		level = element.MaxDefinitionLevel()
	}
	if element != c && len(element.Columns()) == 1 {
		element = element.Columns()[0]
	}
	s.header = append(s.header, name)
	s.leaves = append(s.leaves, leafOf(element, level))
	for _, member := range element.Columns() {
		s.arrays[name] = append(s.arrays[name], member.Name())
		s.members[name] = append(s.members[name], leafOf(member, level))
	}
}

func leafOf(c *parquet.Column, elementLevel int) leaf {
	if !c.Leaf() || c.MaxRepetitionLevel() > 1 {
		return leaf{}
	}
	return leaf{Column: c, elementLevel: elementLevel}
}

// parquetRows returns the rows of a Parquet file, numbered from 1. It reads only the layout's columns.
func parquetRows(file *os.File, l *layout, advance func(bytes int64)) (iter.Seq2[row, error], error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var opened *parquet.File
	err = catchDamage(func() (err error) {
		opened, err = parquet.OpenFile(file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
		return err
	})
	if err != nil {
		return nil, err
	}
	leaves, err := matchParquet(opened.Root(), l)
	if err != nil {
		return nil, err
	}
	return func(yield func(row, error) bool) {
		number := 0
		counted := int64(0)
		for _, group := range opened.RowGroups() {
			for cells, err := range groupRows(group, leaves, opened.Metadata().CreatedBy) {
				number++
				if err != nil {
					err = &lineError{number, err}
				}
				if !yield(row{number, cells}, err) || err != nil {
					return
				}
				if done := int64(float64(number) / float64(opened.NumRows()) * float64(info.Size())); done-counted > 1<<16 {
					advance(done - counted)
					counted = done
				}
			}
		}
		advance(info.Size() - counted)
	}, nil
}

// matchParquet returns the leaf for each of the layout's columns that the file has.
func matchParquet(root *parquet.Column, l *layout) ([]leaf, error) {
	s := parquetSchema{arrays: map[string][]string{}, members: map[string][]leaf{}}
	for _, c := range root.Columns() {
		s.add(c)
	}
	array, err := l.matchNested(s.header, s.arrays)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(s.leaves, s.members[array])
	leaves := make([]leaf, len(l.columns))
	for i, c := range l.columns {
		if !c.present() {
			continue
		}
		leaves[i] = all[c.position]
		leaves[i].spare = c.spare
		if leaves[i].Column == nil && !c.spare {
			return nil, fmt.Errorf("%s: it is nested, where plain values or an array of them are needed", c.name)
		}
	}
	return leaves, nil
}

// groupRows yields the cells of each row in a row group. writer is the program that wrote the file.
func groupRows(group parquet.RowGroup, leaves []leaf, writer string) iter.Seq2[[]cell, error] {
	return func(yield func([]cell, error) bool) {
		cursors := make([]*cursor, len(leaves))
		for i, f := range leaves {
			if f.Column != nil {
				cursors[i] = &cursor{leaf: f, convert: converterFor(f.Type(), writer)}
				cursors[i].reader = parquet.NewColumnChunkValueReader(group.ColumnChunks()[f.Index()])
				defer cursors[i].reader.Close()
			}
		}
		for range group.NumRows() {
			var err error
			cells := make([]cell, len(cursors))
			for i, c := range cursors {
				if c == nil || err != nil {
					continue
				}
				cells[i], err = c.next()
				cells[i].given = true
				if err != nil && c.spare {
					cursors[i] = nil
					err = nil
				}
			}
			if !yield(cells, err) {
				return
			}
		}
	}
}

// cursor reads one column of a row group, a row at a time.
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

// catchDamage runs a call of the Parquet library, which can panic on a damaged file. It returns a panic or an error as
// an error that says the file is damaged.
func catchDamage(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = fmt.Errorf("the Parquet file is damaged or cut short: %w", err)
		}
	}()
	return call()
}
