package importer

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/value"
)

// maxTitleLines is how many lines may come before the header.
const maxTitleLines = 50

var usualSeparators = []string{",", "\t", ";", "::", "|"}

// dialect describes how a delimited text file, such as CSV, is written.
type dialect struct {
	separator string
	quotes    bool // cells may be in quotes
	header    []string
	skip      int // the lines before the first row

	named     bool     // header came from --columns, and not from the file
	ownHeader []string // the file's own header, if --columns replaces it
}

// findDialect finds the header and the separator. The header is the first line that some separator splits into the
// columns needed.
func findDialect(head string, l *layout, o Options) (dialect, error) {
	first := strings.SplitN(head, "\n", maxTitleLines+2)
	first = first[:min(len(first), maxTitleLines+1)]
	separators := usualSeparators
	if o.Separator != "" {
		separators = []string{o.Separator}
	}
	if o.Columns != nil {
		if run := slices.IndexFunc(o.Columns, l.wantsRun); run >= 0 {
			return wideDialect(first, run, l, o)
		}
		if _, err := l.match(o.Columns); err != nil {
			return dialect{}, err
		}
		return namedDialect(first, separators, o)
	}

	var nearest error // the error for the line that is most like a header
	nearestScore := -1
	for i, text := range first {
		var best dialect
		bestFound := 0
		for _, separator := range separators {
			header := split(text, separator)
			found, err := l.match(header)
			if err == nil && found > bestFound {
				best = dialect{separator: separator, header: header, skip: i + 1}
				bestFound = found
			}
			if errors.Is(err, errAmbiguousHeader) {
				return dialect{}, &lineError{i + 1, err}
			}
			score := 2*found + int(value.Bit(len(header) > 1))
			if err != nil && score > nearestScore && strings.TrimSpace(text) != "" {
				nearest = &lineError{i + 1, fmt.Errorf("%w, or give --columns if the file has no header", err)}
				nearestScore = score
			}
		}
		// A row of data can also have "item" in a cell. Unlike a header, it has a full row just above it.
		isRow := i > 0 && bestFound < len(best.header) && fullRow(first[i-1], best)
		if bestFound > 0 && !isRow {
			_, err := l.match(best.header)
			return best, err
		}
	}
	if nearest == nil {
		nearest = fmt.Errorf("there is no header in the first %d lines", maxTitleLines)
	}
	return dialect{}, nearest
}

// fullRow reports whether a line has as many cells as the header, and none of them is empty.
func fullRow(text string, d dialect) bool {
	cells := split(text, d.separator)
	return len(cells) == len(d.header) && !slices.Contains(cells, "")
}

// usesQuotes reports whether quotes in this table enclose cells. Programs that write TSV seldom quote. A TSV file shows
// that it does not quote by a cell that would be invalid CSV, such as: "Weird Al" Live.
func (d dialect) usesQuotes(head string, o Options) bool {
	if o.NoQuotes || utf8.RuneCountInString(d.separator) > 1 {
		return false
	}
	if d.separator != "\t" {
		return true
	}
	lines := strings.SplitAfterN(head, "\n", d.skip+1)
	rows := lines[len(lines)-1]
	reader := newCSV(strings.NewReader(rows), d.separator)
	_, err := reader.ReadAll()
	cutInACell := len(head) == headBytes && reader.InputOffset() == int64(len(rows))
	return err == nil || cutInACell
}

func split(text, separator string) []string {
	text = strings.TrimSuffix(text, "\r")
	if utf8.RuneCountInString(separator) == 1 {
		if cells, err := newCSV(strings.NewReader(text), separator).Read(); err == nil {
			return cells
		}
	}
	return strings.Split(text, separator)
}

func newCSV(text io.Reader, separator string) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, _ = utf8.DecodeRuneInString(separator)
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = separator != "\t" // trimming would also remove a tab that is a separator
	return r
}
