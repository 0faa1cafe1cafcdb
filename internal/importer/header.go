package importer

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/value"
)

// mostTitleLines is how many lines may stand above the header.
const mostTitleLines = 50

var usualSeparators = []string{",", "\t", ";", "::", "|"}

// dialect is how a table is written.
type dialect struct {
	separator string
	header    []string
	skip      int // the lines before the first row
}

// findDialect finds the header, which is the first line that has the columns needed, and so the separator.
func findDialect(head string, l *layout, o Options) (dialect, error) {
	first := strings.SplitN(head, "\n", mostTitleLines+2)
	first = first[:min(len(first), mostTitleLines+1)]
	separators := usualSeparators
	if o.Separator != "" {
		separators = []string{o.Separator}
	}
	if o.Columns != nil {
		_, err := l.match(o.Columns)
		return dialect{separator: likeliest(separators, first, len(o.Columns)), header: o.Columns}, err
	}

	var nearest error // the complaint about the line most like a header
	nearestScore := -1
	for i, text := range first {
		var best dialect
		bestFound := 0
		for _, separator := range separators {
			header := split(text, separator)
			found, err := l.match(header)
			if err == nil && found > bestFound {
				best, bestFound = dialect{separator, header, i + 1}, found
			}
			if errors.Is(err, errAmbiguousHeader) {
				return dialect{}, &lineError{i + 1, err}
			}
			if score := 2*found + int(value.Bit(len(header) > 1)); err != nil && score > nearestScore && strings.TrimSpace(text) != "" {
				nearest, nearestScore = &lineError{i + 1, fmt.Errorf("%w, or give --columns if the file has no header", err)}, score
			}
		}
		if bestFound > 0 {
			_, err := l.match(best.header)
			return best, err
		}
	}
	if nearest == nil {
		nearest = fmt.Errorf("there is no header in the first %d lines", mostTitleLines)
	}
	return dialect{}, nearest
}

// likeliest returns the separator that splits the most lines into this many cells.
func likeliest(separators, lines []string, cells int) string {
	fitting := func(separator string) (count int) {
		for _, text := range lines {
			if len(split(text, separator)) == cells {
				count++
			}
		}
		return count
	}
	return slices.MaxFunc(separators, func(a, b string) int { return fitting(a) - fitting(b) })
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
	r.TrimLeadingSpace = separator != "\t" // which would take a tab for a space
	r.LazyQuotes = separator == "\t"       // programs that write TSV seldom quote
	return r
}
