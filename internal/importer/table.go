package importer

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
)

// record is one row of a table, as the file has it.
type record struct {
	line  int
	cells []string
}

// tableRows returns the rows of CSV, TSV or the like, which starts with head.
func tableRows(text *bufio.Reader, head string, l *layout, o Options) (iter.Seq2[row, error], error) {
	d, err := findDialect(head, l, o)
	if err != nil {
		return nil, err
	}
	for range d.skip {
		if _, err := text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	for _, c := range l.columns {
		c.numbers.CommaLikely = d.separator == ";"
	}
	records := d.csvRecords(text)
	if utf8.RuneCountInString(d.separator) > 1 {
		records = d.splitRecords(text)
	}
	return func(yield func(row, error) bool) {
		for r, err := range records {
			if err == nil && d.isFiller(r.cells) {
				continue
			}
			var cells []cell
			if err == nil {
				cells, err = d.pick(r, l)
			}
			if !yield(row{r.line, cells}, err) || err != nil {
				return
			}
		}
	}, nil
}

// isFiller reports whether a row is blank, or the header again, as in files that were joined.
func (d dialect) isFiller(cells []string) bool {
	if !slices.ContainsFunc(cells, notBlank) {
		return true
	}
	return len(cells) > 1 && slices.EqualFunc(cells, d.header, func(a, b string) bool {
		return strings.EqualFold(strings.Trim(a, " \ufeff"), strings.TrimSpace(b))
	})
}

func notBlank(text string) bool { return strings.TrimSpace(text) != "" }

// pick takes the layout's cells from a record.
func (d dialect) pick(r record, l *layout) ([]cell, error) {
	if len(r.cells) > len(d.header) && slices.ContainsFunc(r.cells[len(d.header):], notBlank) {
		return nil, atLine(r.line, "the row has %d cells, and the header %d: a cell with %q in it must be in quotes",
			len(r.cells), len(d.header), d.separator)
	}
	cells, short := make([]cell, len(l.columns)), false
	for i, c := range l.columns {
		switch {
		case c.position < 0:
		case c.position < len(r.cells):
			cells[i].text = strings.TrimSpace(r.cells[c.position])
			if err := checkText(r.line, cells[i].text); err != nil {
				return nil, err
			}
		case len(r.cells) == 1:
			return nil, atLine(r.line, "the row %.60q has no %q in it, and the header has %d cells", r.cells[0], d.separator, len(d.header))
		default:
			short = true
		}
	}
	if short {
		l.shortRows++
	}
	return cells, nil
}

func (d dialect) csvRecords(text io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		budget := &rowBudget{reader: text}
		reader := newCSV(budget, d.separator)
		reader.ReuseRecord = true
		for ended := d.skip; ; { // the line at which the last row did
			budget.left = limit.RowBytes
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(record{}, d.explain(err, ended+1))
				return
			}
			first, _ := reader.FieldPos(0)
			last, _ := reader.FieldPos(len(cells) - 1)
			line := d.skip + first
			ended = d.skip + last + strings.Count(cells[len(cells)-1], "\n")
			if reader.LazyQuotes && slices.ContainsFunc(cells, swallowedRows) {
				err = atLine(line, "a cell starts with a quote that is not closed, and runs on into the next rows")
			}
			if !yield(record{line, cells}, err) {
				return
			}
		}
	}
}

func swallowedRows(cell string) bool {
	return strings.Contains(cell, "\n") && (strings.Contains(cell, "\t") || strings.HasSuffix(cell, "\n"))
}

func (d dialect) explain(err error, line int) error {
	syntax, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case ok && errors.Is(err, csv.ErrBareQuote):
		return atLine(d.skip+syntax.Line, `a cell with a " in it must be in quotes, with the " doubled: "12"" single"`)
	case ok:
		return atLine(d.skip+syntax.StartLine, `a cell starts with a quote, but does not end with one; inside a cell, a " must be doubled`)
	case errors.Is(err, errRowTooLong):
		return &lineError{line, err}
	}
	return atLine(line, "the file cannot be read from here on: %w", err)
}

// rowBudget stops encoding/csv, which would read a row of any length into memory.
type rowBudget struct {
	reader io.Reader
	left   int
}

func (b *rowBudget) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, errRowTooLong
	}
	n, err := b.reader.Read(p)
	b.left -= n
	return n, err
}

// splitRecords reads a table whose separator has several characters, and so needs no quoting.
func (d dialect) splitRecords(text io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for l, err := range lines(text, d.skip) {
			if !yield(record{l.number, strings.Split(l.text, d.separator)}, err) {
				return
			}
		}
	}
}
