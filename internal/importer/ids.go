package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
)

// FloatIDs says how to read an id that is spelt as a float, such as 7.0.
type FloatIDs uint8

// The readings. The zero value refuses such an id.
const (
	FloatsAsWhole FloatIDs = iota + 1
	FloatsAsText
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
	case x.number || c.floatIDs == FloatsAsText || !spelling.IsFloat(x.text):
		return x.text, nil
	case c.hasWords && !strings.ContainsAny(x.text, "eE"): // the film "2.0", among other titles
		return x.text, nil
	}
	whole, err := spelling.Whole(x.text)
	if err != nil {
		return "", fmt.Errorf("%w: %s, or give --float-ids text if the id is really spelt so", err, exportExactly)
	}
	if c.floatIDs != FloatsAsWhole {
		return "", fmt.Errorf("%q could be the id %s after it went through a float: say which with --float-ids whole or --float-ids text", x.text, whole)
	}
	return whole, nil
}

// learnWords notes whether a record's field holds anything but whole numbers.
func (c *column) learnWords(cells ...cell) {
	isWord := func(x cell) bool {
		return strings.Trim(x.text, "-0123456789") != "" && !spelling.IsFloat(x.text) && !isMissing(x.text)
	}
	c.hasWords = c.hasWords || c.field != "" && slices.ContainsFunc(cells, isWord)
}
