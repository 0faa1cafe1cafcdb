package importer

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// noValue lists, in lower case, how databases and spreadsheets export an empty cell that is not text.
// noNumber lists more such words. They could be ids, so they do not mean "empty" in a list.
var (
	noValue  = []string{"null", "n/a", "#n/a", `\n`}
	noNumber = []string{"na", "nan", "none", "-"}
)

// isMissing reports whether text is one of the ways to say that a number is missing.
func isMissing(text string) bool {
	lower := strings.ToLower(text)
	return slices.Contains(noValue, lower) || slices.Contains(noNumber, lower)
}

// learnFromHead yields the rows unchanged, but first lets the columns learn their formats from the leading rows. A date
// such as 13/01 further down is what says how to read 01/02.
func learnFromHead(l *layout, rows iter.Seq2[row, error]) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		var held []row
		size := 0
		release := func() bool {
			if held == nil {
				return true
			}
			defer func() { held = nil }()
			shareFormats(l.columns)
			l.learnShape(held)
			return !slices.ContainsFunc(held, func(r row) bool { return !yield(r, nil) })
		}
		for r, err := range rows {
			if err != nil || size > headBytes {
				if !release() || !yield(r, err) {
					return
				}
				continue
			}
			for i, c := range l.columns {
				c.learn(r.cells[i], c == l.score && len(held) == 0)
				size += 1 + len(r.cells[i].text) + 8*len(r.cells[i].parts)
			}
			held = append(held, r)
		}
		release()
	}
}

// shareFormats gives a column that has not revealed its decimal mark or date order the format of the file's other
// columns.
func shareFormats(columns []*column) {
	for _, c := range columns {
		for _, other := range columns {
			c.numbers.Mark = cmp.Or(c.numbers.Mark, other.numbers.Mark)
			c.times.LearnFrom(&other.times)
		}
	}
}

// learn records what a cell reveals about its column's format. With mayBeTime, a cell that holds a time makes this a
// column of times.
func (c *column) learn(x cell, mayBeTime bool) {
	switch c.typ {
	case value.TextType:
		c.learnWords(x)
	case value.ListType:
		c.lists.Learn(x.text)
		parts, _ := c.elements(x) // any error is reported later, when the row is parsed
		c.learnWords(parts...)
	case value.VectorType:
		c.learnFromDimensions(x)
	}
	if len(x.parts) > 0 {
		x = x.parts[0]
	}
	if mayBeTime && !x.number {
		_, notNumber := new(spelling.Numbers).Parse(x.text)
		_, notTime := new(spelling.Times).Parse(x.text)
		if notNumber != nil && (notTime == nil || errors.Is(notTime, spelling.ErrDateOrder)) {
			c.typ = value.TimeType
		}
	}
	switch {
	case c.spare:
		c.numbers.Learn(x.text)
		c.times.Learn(x.text)
	case c.typ == value.NumberType && !x.number:
		c.numbers.Learn(x.text)
	case c.typ == value.TimeType:
		c.times.Learn(x.text)
	}
}

// parse reads a cell as its column's type. The result is Nil if the cell has no value.
func (c *column) parse(x cell) (value.Value, error) {
	isList := c.typ == value.ListType || c.typ == value.VectorType
	switch {
	case x.blank():
		return value.Value{Nil: true}, nil
	case x.parts != nil && !isList:
		return value.Value{}, fmt.Errorf("%s: it is an array, where one value is needed", c.name)
	case c.isNull(x.text):
		c.nulls++
		return value.Value{Nil: true}, nil
	}
	v, err := c.parseTyped(x)
	switch {
	case err == nil:
		return v, nil
	case errors.Is(err, spelling.ErrDateOrder):
		return v, fmt.Errorf("%s: %w: say which with --dates dmy, mdy or ymd", c.name, err)
	case errors.Is(err, spelling.ErrTimeUnit):
		return v, fmt.Errorf("%s: %w: say which with --times years, excel, days, s, ms, us or ns", c.name, err)
	case errors.Is(err, spelling.ErrDecimalMark):
		return v, fmt.Errorf("%s: %w: say which with --decimal . or --decimal ,", c.name, err)
	}
	return v, fmt.Errorf("%s: %w", c.name, err)
}

// isNull reports whether text says that the cell has no value.
func (c *column) isNull(text string) bool {
	if c.typ == value.TextType {
		return text == `\N` // the other words for null could be titles or ids
	}
	lower := strings.ToLower(text)
	return slices.Contains(noValue, lower) || c.typ != value.ListType && slices.Contains(noNumber, lower)
}

func (c *column) parseTyped(x cell) (value.Value, error) {
	switch c.typ {
	case value.TextType:
		text, err := c.text(x)
		return value.Value{Text: text}, err
	case value.NumberType:
		number, err := c.number(x)
		return value.Value{Num: number}, err
	case value.TimeType:
		t, err := c.times.Parse(x.text)
		return value.OfTime(t), err
	case value.ListType:
		return c.parseIDs(x)
	case value.VectorType:
		return c.parseVector(x)
	}
	flag, ok := parseFlag(x.text)
	if !ok {
		return value.Value{}, fmt.Errorf("%.60q is not true or false", x.text)
	}
	return value.OfFlag(flag), nil
}

// parseFlag is value.ParseFlag, but also accepts 1.0 and 0.0, which pandas writes in a column that has gaps.
func parseFlag(text string) (flag, ok bool) { return value.ParseFlag(strings.TrimSuffix(text, ".0")) }

func (c *column) number(x cell) (float64, error) {
	if x.number {
		return (&spelling.Numbers{Mark: '.'}).Parse(x.text)
	}
	return c.numbers.Parse(x.text)
}
