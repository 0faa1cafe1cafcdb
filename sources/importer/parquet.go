package importer

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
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
}

// parquetColumn says how to read one of the layout's columns. It has no leaves if the file lacks the column.
type parquetColumn struct {
	*column
	leaves []leaf
	// join makes the column's cell from a cell of each leaf. It is nil for an ordinary column, which has one leaf.
	join func([]cell) (cell, error)
}

// parquetSchema is a file's columns, by the names that a layout is matched with.
type parquetSchema struct {
	header  []string
	leaves  []leaf              // by position in header; a leaf's Column is nil if the column holds no plain values
	arrays  map[string][]string // for each array of structs, the names of the members
	members map[string][]leaf   // for each array of structs, the leaves of the members

	wantsVector  func(name string) bool
	sparkVectors map[int][]leaf // by position in header, the leaves of sparkVectorMembers
}

// add adds a column, or for a struct each of its fields, as NAME.FIELD. A Spark vector that is wanted stays whole.
func (s *parquetSchema) add(c *parquet.Column) {
	name := strings.Join(c.Path(), ".")
	if members := sparkVectorLeaves(c); members != nil && s.wantsVector(name) {
		s.sparkVectors[len(s.header)] = members
		s.header = append(s.header, name)
		s.leaves = append(s.leaves, leaf{})
		return
	}
	if !c.Leaf() && !c.Repeated() && !slices.ContainsFunc(c.Columns(), (*parquet.Column).Repeated) {
		for _, field := range c.Columns() {
			s.add(field)
		}
		return
	}
	element, level := elementOf(c)
	s.header = append(s.header, name)
	s.leaves = append(s.leaves, leafOf(element, level))
	for _, member := range element.Columns() {
		s.arrays[name] = append(s.arrays[name], member.Name())
		s.members[name] = append(s.members[name], leafOf(member, level))
	}
}

// elementOf returns the column of an array's elements, and its leaf.elementLevel. Any other column is its own element.
func elementOf(c *parquet.Column) (element *parquet.Column, level int) {
	element = c
	if !c.Repeated() && len(c.Columns()) > 0 { // a list or a map, which wraps its repeated group
		element = c.Columns()[0]
	}
	if element.Repeated() {
		level = element.MaxDefinitionLevel()
	}
	if element != c && len(element.Columns()) == 1 {
		element = element.Columns()[0]
	}
	return element, level
}

// sparkVectorLeaves returns the leaves of sparkVectorMembers, or nil if the column is not a struct with those members.
func sparkVectorLeaves(c *parquet.Column) (leaves []leaf) {
	for _, name := range sparkVectorMembers {
		member := c.Column(name)
		if member == nil || c.Repeated() {
			return nil
		}
		leaves = append(leaves, leafOf(elementOf(member)))
	}
	return leaves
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
	columns, err := matchParquet(opened.Root(), l)
	if err != nil {
		return nil, err
	}
	return func(yield func(row, error) bool) {
		number := 0
		counted := int64(0)
		for _, group := range opened.RowGroups() {
			for cells, err := range groupRows(group, columns, opened.Metadata().CreatedBy) {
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

// matchParquet returns how to read each of the layout's columns.
func matchParquet(root *parquet.Column, l *layout) ([]parquetColumn, error) {
	s := parquetSchema{
		arrays:       map[string][]string{},
		members:      map[string][]leaf{},
		wantsVector:  l.wantsVector,
		sparkVectors: map[int][]leaf{},
	}
	for _, c := range root.Columns() {
		s.add(c)
	}
	array, err := l.matchNested(s.header, s.arrays)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(s.leaves, s.members[array])
	columns := make([]parquetColumn, len(l.columns))
	for i, c := range l.columns {
		found := parquetColumn{column: c}
		switch {
		case !c.present():
		case c.dimensions != nil:
			for _, d := range c.dimensions {
				found.leaves = append(found.leaves, all[d.position])
			}
			found.join = joinDimensions
		case s.sparkVectors[c.position] != nil:
			found.leaves = s.sparkVectors[c.position]
			found.join = joinSparkVector
		default:
			found.leaves = []leaf{all[c.position]}
		}
		isNested := slices.ContainsFunc(found.leaves, func(f leaf) bool { return f.Column == nil })
		if isNested && !c.spare {
			return nil, fmt.Errorf("%s: it is nested, where plain values or an array of them are needed", c.name)
		}
		if !isNested {
			columns[i] = found
		}
	}
	return columns, nil
}

// groupRows yields the cells of each row in a row group. writer is the program that wrote the file.
func groupRows(group parquet.RowGroup, columns []parquetColumn, writer string) iter.Seq2[[]cell, error] {
	return func(yield func([]cell, error) bool) {
		readers := make([]*columnReader, len(columns))
		for i, c := range columns {
			if c.leaves != nil {
				readers[i] = newColumnReader(c, group, writer)
				defer readers[i].close()
			}
		}
		for range group.NumRows() {
			var err error
			cells := make([]cell, len(readers))
			for i, r := range readers {
				if r == nil || err != nil {
					continue
				}
				cells[i], err = r.next()
				cells[i].given = true
				if err != nil && r.spare {
					readers[i] = nil
					err = nil
				}
			}
			if !yield(cells, err) {
				return
			}
		}
	}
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
