package importer

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// record is one row of a table, as the file has it.
type record struct {
	line  int
	cells []string
}

// tableRows returns the rows of a delimited file, such as CSV or TSV. head is the start of text.
func tableRows(text *bufio.Reader, head string, l *layout, o Options) (iter.Seq2[row, error], error) {
	d, err := findDialect(head, l, o)
	if err != nil {
		return nil, err
	}
	if len(head) == headBytes && strings.Count(head, "\n") < d.skip {
		return nil, atLine(d.skip, "the header is longer than the limit of %d MiB", headBytes>>20)
	}
	for range d.skip {
		if _, err := text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	for _, c := range l.columns {
		c.numbers.CommaLikely = d.separator == ";"
	}
	if d.skip > 1 {
		l.headerLine = l.firstLine + d.skip
	}
	d.quotes = d.usesQuotes(head, o)
	input := &boundedReader{reader: text}
	records := d.splitRecords(input)
	if d.quotes {
		records = d.csvRecords(input)
	}
	return func(yield func(row, error) bool) {
		var last record
		var lastCells []cell
		for r, err := range records {
			if err == nil && d.isFiller(r.cells, l) {
				continue
			}
			var cells []cell
			if err == nil {
				cells, err = d.pick(r, l)
			}
			last = r
			lastCells = cells
			if !yield(row{r.line, cells}, err) || err != nil {
				return
			}
		}
		if last.line > 0 && len(last.cells) < len(d.header) && input.lastByte != '\n' {
			yield(row{}, atLine(last.line, "the file ends in the middle of this row: is it cut short?"))
		} else if label := l.totalLabel(lastCells); label != "" {
			yield(row{}, atLine(last.line, "%q in the last row could be a spreadsheet's total: remove the row, or move it up if it is data", label))
		}
	}, nil
}

var totalLabels = []string{"Total", "TOTAL", "Totals", "Grand Total", "合计", "总计"}

// totalLabel returns the row's id if that id suggests a spreadsheet's row of totals, and otherwise "".
func (l *layout) totalLabel(cells []cell) string {
	for i, x := range cells {
		if c := l.columns[i]; c.required && c.field == "" && !c.sparse && c != l.value && slices.Contains(totalLabels, x.text) {
			return x.text
		}
	}
	return ""
}

// isFiller reports whether a row is blank or repeats the header, as happens when files are concatenated. It counts the
// repeats in l.
func (d dialect) isFiller(cells []string, l *layout) bool {
	same := func(a, b string) bool { return strings.Trim(a, " \ufeff") == strings.TrimSpace(b) }
	if slices.EqualFunc(cells, d.header, same) || slices.EqualFunc(cells, d.ownHeader, same) {
		l.repeatedHeaders++
		return true
	}
	return !slices.ContainsFunc(cells, notBlank)
}

func notBlank(text string) bool { return strings.TrimSpace(text) != "" }

// pick takes the layout's cells from a record.
func (d dialect) pick(r record, l *layout) ([]cell, error) {
	if len(r.cells) > len(d.header) && slices.ContainsFunc(r.cells[len(d.header):], notBlank) {
		return nil, d.tooManyCells(r)
	}
	cells := make([]cell, len(l.columns))
	for i, c := range l.columns {
		cells[i].given = c.present()
		switch {
		case c.position < 0:
		case c.dimensions != nil:
			vector, err := d.pickDimensions(r, c.dimensions)
			if err != nil {
				return nil, err
			}
			cells[i].parts = vector.parts
		case c.position < len(r.cells):
			cells[i].text = strings.TrimSpace(r.cells[c.position])
			if err := l.checkText(r.line, cells[i].text); err != nil && !c.spare {
				return nil, err
			}
		case c.spare:
		case len(r.cells) == 1:
			return nil, atLine(r.line, "the row %.60q has no %q in it, and %s", r.cells[0], d.separator, d.width())
		case c.field != "" && !l.shortRows:
			return nil, atLine(r.line, "the row ends before its %q, after %d cells, and %s: if the missing cells are blank, give --short-rows",
				c.name, len(r.cells), d.width())
		}
	}
	return cells, nil
}

// pickDimensions takes a vector's cell from a record of a wide table.
func (d dialect) pickDimensions(r record, dimensions []dimension) (cell, error) {
	cells := make([]cell, len(dimensions))
	for i, column := range dimensions {
		if column.position >= len(r.cells) {
			return cell{}, atLine(r.line, "the row ends before its vector's column %q, after %d cells, and %s", column.name, len(r.cells), d.width())
		}
		cells[i].text = strings.TrimSpace(r.cells[column.position])
	}
	return joinDimensions(cells)
}

func (d dialect) tooManyCells(r record) error {
	if d.named {
		return atLine(r.line, "the row has %d cells separated by %q, and %s: name every column, or give another --separator",
			len(r.cells), d.separator, d.width())
	}
	return atLine(r.line, "the row has %d cells, and the header %d: a cell with %q in it must be in quotes",
		len(r.cells), len(d.header), d.separator)
}

// width says, for an error message, how many cells a row should have, and whether the header or --columns says so.
func (d dialect) width() string {
	if d.named {
		return fmt.Sprintf("--columns names %d", len(d.header))
	}
	return fmt.Sprintf("the header has %d cells", len(d.header))
}

// csvRecords reads a table whose cells may be in quotes.
func (d dialect) csvRecords(input *boundedReader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		reader := newCSV(input, d.separator)
		reader.ReuseRecord = true
		ended := d.skip // the line on which the previous row ended
		for {
			input.allowed = input.read + int64(maxLineBytes)
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			// The CSV reader reads ahead, so a row a little over the limit can get past input.
			if err == nil && bytesIn(cells) > limit.RowBytes {
				err = errRowTooLong
			}
			if err != nil {
				yield(record{}, d.describeError(err, ended+1))
				return
			}
			first, _ := reader.FieldPos(0)
			last, _ := reader.FieldPos(len(cells) - 1)
			line := d.skip + first
			ended = d.skip + last + strings.Count(cells[len(cells)-1], "\n")
			if !yield(record{line, cells}, nil) {
				return
			}
		}
	}
}

func bytesIn(cells []string) int {
	size := len(cells) - 1
	for _, text := range cells {
		size += len(text)
	}
	return size
}

// describeError adds a line number and advice to an error from the CSV reader.
func (d dialect) describeError(err error, line int) error {
	const orNoQuotes = "; if quotes in this file are plain text, give --no-quotes"
	syntax, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case ok && errors.Is(err, csv.ErrBareQuote):
		return atLine(d.skip+syntax.Line, `a cell with a " in it must be in quotes, with the " doubled: "12"" single"`+orNoQuotes)
	case ok:
		return atLine(d.skip+syntax.StartLine, `a cell starts with a quote, but does not end with one; inside a cell, a " must be doubled`+orNoQuotes)
	case errors.Is(err, errRowTooLong):
		return &lineError{line, err}
	}
	return atLine(line, "the file cannot be read from here on: %w", err)
}

// boundedReader is the input of a table. It stops encoding/csv, which would otherwise read a row of any length into
// memory.
type boundedReader struct {
	reader   io.Reader
	read     int64 // bytes read so far
	allowed  int64 // Read fails once read is past this; 0 means no limit
	lastByte byte
}

func (w *boundedReader) Read(p []byte) (int, error) {
	if w.allowed > 0 && w.read > w.allowed {
		return 0, errRowTooLong
	}
	n, err := w.reader.Read(p)
	w.read += int64(n)
	if n > 0 {
		w.lastByte = p[n-1]
	}
	return n, err
}

// splitRecords reads a table in which a quote is plain text.
func (d dialect) splitRecords(text io.Reader) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for l, err := range lines(text, d.skip) {
			if !yield(record{l.number, strings.Split(l.text, d.separator)}, err) {
				return
			}
		}
	}
}
