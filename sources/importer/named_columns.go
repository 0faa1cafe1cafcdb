package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/value"
)

// Header says whether a table has a header row, when Options.Columns already names its columns.
type Header uint8

// The values of Header. With the zero value, a first row that looks like a header is an error.
const (
	HasHeader Header = iota + 1
	NoHeader
)

// namedDialect finds the dialect of a table whose columns the user has named, from its leading lines.
func namedDialect(leading, separators []string, o Options) (dialect, error) {
	nonBlank := slices.DeleteFunc(slices.Clone(leading), func(text string) bool { return !notBlank(text) })
	d := dialect{separator: likeliestSeparator(separators, nonBlank, len(o.Columns)), header: o.Columns, named: true}
	if len(nonBlank) == 0 || o.Header == NoHeader {
		return d, nil
	}
	var rows [][]string
	for _, text := range nonBlank {
		rows = append(rows, split(text, d.separator))
	}
	line := slices.Index(leading, nonBlank[0]) + 1
	hasSameNames := slices.EqualFunc(rows[0], o.Columns, func(a, b string) bool { return normalizeName(a) == normalizeName(b) })
	switch {
	case o.Header == HasHeader || hasSameNames:
		d.skip = line
		d.ownHeader = rows[0]
	case looksLikeHeader(rows[0], rows[1:], o.Columns):
		return d, couldBeHeader(line, nonBlank[0])
	}
	return d, nil
}

func couldBeHeader(line int, text string) error {
	return atLine(line, "the row %.80q could be a header: give --header yes to skip it, or --header no to load it", text)
}

// wideDialect is namedDialect for a table in which o.Columns[run] stands for a vector's columns. The vector takes the
// cells of the first row that the other names leave over.
func wideDialect(leading []string, run int, l *layout, o Options) (dialect, error) {
	first := slices.IndexFunc(leading, notBlank)
	if first < 0 {
		return dialect{}, fmt.Errorf("there is no row in the first %d lines", maxTitleLines)
	}
	separator := o.Separator
	if separator == "" {
		// NumPy's savetxt puts a space between cells.
		separator = likeliestSeparator(slices.Concat(usualSeparators, []string{" "}), leading[first:], 0)
	}
	cells := split(leading[first], separator)
	length := len(cells) - (len(o.Columns) - 1)
	if length < 1 {
		return dialect{}, atLine(first+1, "the row has %d cells separated by %q, which leaves none for %q", len(cells), separator, o.Columns[run])
	}
	if o.Header == 0 && isNumbering(cells[run:run+length]) {
		return dialect{}, couldBeHeader(first+1, leading[first])
	}
	numbered := make([]string, length)
	for i := range numbered {
		numbered[i] = strings.TrimSuffix(o.Columns[run], anyNumber) + "_" + strconv.Itoa(i)
	}
	o.Columns = slices.Concat(o.Columns[:run], numbered, o.Columns[run+1:])
	if _, err := l.match(o.Columns); err != nil {
		return dialect{}, err
	}
	return namedDialect(leading, []string{separator}, o)
}

// likeliestSeparator returns the separator that splits the most lines. It prefers a separator that gives the expected
// number of cells.
func likeliestSeparator(separators, lines []string, cells int) string {
	fitness := func(separator string) int {
		var splitting, fitting int
		for _, text := range lines {
			if count := len(split(text, separator)); count > 1 {
				splitting++
				fitting += int(value.Bit(count == cells))
			}
		}
		if cells == 1 && splitting < len(lines) { // a table with one column needs no separator
			return 0
		}
		// A separator that occurs in every line beats a separator that gives the right count in only a few lines.
		return splitting*splitting + fitting*len(lines)
	}
	return slices.MaxFunc(separators, func(a, b string) int { return fitness(a) - fitness(b) })
}

var (
	// madeUpName matches the names that R, Spark, DuckDB and Polars give to unnamed columns.
	madeUpName = regexp.MustCompile(`^(V|X|_c|[cC]ol(umn)?_?)\d+$`)
	// wordOfName matches each word of itemId, item_id:token or ITEM.
	wordOfName = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\p{Lo}+`)
	usualWords = strings.Fields(`id ids key item user uid movie film video product sku name title value score rank rating
		time timestamp date genre genres tag tags category`)
)

// looksLikeHeader reports whether the first row of a table could be the names of its columns.
func looksLikeHeader(first []string, rest [][]string, columns []string) bool {
	if isNumbering(first) {
		return true
	}
	for _, text := range first {
		if _, isNumber := value.ParseNumber(strings.TrimSpace(text)); isNumber {
			return false
		}
	}
	isName := func(text string) bool {
		return !hasDigit(text) && slices.ContainsFunc(wordOfName.FindAllString(text, -1), func(word string) bool {
			word = strings.ToLower(word)
			return slices.Contains(usualWords, word) || slices.ContainsFunc(columns, func(name string) bool { return normalizeName(name) == word })
		})
	}
	for i, text := range first {
		var below []string
		for _, cells := range rest {
			if i < len(cells) && notBlank(cells[i]) {
				below = append(below, cells[i])
			}
		}
		// A name stands out from the cells below it.
		if isName(text) && !majority(below, isName) || madeUpName.MatchString(text) && !majority(below, madeUpName.MatchString) ||
			notBlank(text) && !hasDigit(text) && majority(below, hasDigit) {
			return true
		}
	}
	return false
}

// isNumbering reports whether cells are 0, 1, 2 and so on, which is pandas' header for columns with no names.
func isNumbering(cells []string) bool {
	for i, text := range cells {
		if text != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) > 1
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// majority reports whether the test holds for more than half of the cells.
func majority(cells []string, holds func(string) bool) bool {
	count := 0
	for _, text := range cells {
		if holds(text) {
			count++
		}
	}
	return 2*count > len(cells)
}
