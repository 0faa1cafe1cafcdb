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

// The readings. The zero value refuses such an id.
const (
	WholeIDs IDReading = iota + 1
	TextIDs
)

const exportExactly = "export the column again, as text or integers"

// id reads a cell that must hold one id.
func id(c *column, x cell) (string, error) {
	v, err := needed(c, x)
	if len(v.Text) > limit.IDBytes {
		return "", fmt.Errorf("%s: it has %d bytes, and the limit is %d", c.name, len(v.Text), limit.IDBytes)
	}
	return v.Text, err
}

// text reads a cell, or an element of one, as text that may be an id which went through a float.
func (c *column) text(x cell) (string, error) {
	switch {
	case x.rounded:
		return "", fmt.Errorf("%.60s %w: %s", x.text, spelling.ErrRounded, exportExactly)
	case x.number || c.ids == TextIDs:
		return x.text, nil
	case c.field == "" && c.mayMeanNone(x.text):
		return "", fmt.Errorf("%q could mean that the row has none: leave such rows out, or give --ids text if it is an id", x.text)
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
		return "", fmt.Errorf("%q could be the id %s after it went through a float: say which with --ids whole or --ids text", x.text, whole)
	}
	return whole, nil
}

// mayMeanNone reports whether an id is how a program prints a missing one. All such rows would share one key.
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
