package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
)

// IDReading says how to read an id that may not be what it seems, such as 7.0 or NaN.
type IDReading uint8

// The values of IDReading. With the zero value, a doubtful id is an error.
const (
	WholeIDs IDReading = iota + 1 // 7.0 is the id 7
	TextIDs                       // every id is taken as it is written
)

const exportExactly = "export the column again, as text or integers"

// parseID reads a cell that must hold one id.
func parseID(c *column, x cell) (string, error) {
	v, err := parseRequired(c, x)
	if len(v.Text) > limit.IDBytes {
		return "", fmt.Errorf("%s: it has %d bytes, and the limit is %d", c.name, len(v.Text), limit.IDBytes)
	}
	return v.Text, err
}

// text reads a cell, or an element of a cell, as text. The text may be an id, so it is rejected if it looks damaged by
// a conversion to a float, as 7.0 and 1e+15 do.
func (c *column) text(x cell) (string, error) {
	switch {
	case x.rounded:
		return "", fmt.Errorf("%.60s %w: %s", x.text, spelling.ErrRounded, exportExactly)
	case x.number || c.ids == TextIDs:
		return x.text, nil
	case c.field == "" && c.mayMeanNone(x.text):
		return "", fmt.Errorf("%q could mean a missing id: leave such rows out, or give --ids text if it is an id", x.text)
	case !spelling.IsFloat(x.text):
		return x.text, nil
	case c.field != "" && c.hasWords && !strings.ContainsAny(x.text, "eE"): // the film "2.0", among other titles
		return x.text, nil
	}
	whole, err := spelling.Whole(x.text)
	if err != nil {
		return "", fmt.Errorf("%w: %s, or give --ids text if the id is really spelt so", err, exportExactly)
	}
	if c.ids != WholeIDs {
		return "", fmt.Errorf("%q could be the id %s written as a float: say which with --ids whole or --ids text", x.text, whole)
	}
	return whole, nil
}

// mayMeanNone reports whether id is how some program prints a missing value. Taken as an id, it would put all such rows
// under one key.
func (c *column) mayMeanNone(id string) bool {
	switch id {
	case "NULL", "null", "NaN", "nan", "<NA>", "#N/A", "#REF!", "#VALUE!", "#DIV/0!":
		return true
	case "NA", "None", "N/A", "n/a": // among words, NA is North America
		return !c.hasWords
	}
	return false
}

// learnWords notes whether a column holds anything but whole numbers.
func (c *column) learnWords(cells ...cell) {
	isWord := func(x cell) bool {
		return strings.Trim(x.text, "-0123456789") != "" && !spelling.IsFloat(x.text) && !isMissing(x.text)
	}
	c.hasWords = c.hasWords || slices.ContainsFunc(cells, isWord)
}
