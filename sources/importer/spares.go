package importer

import (
	"fmt"
	"strings"

	"github.com/recod/recod/value"
)

// noColumn is the name that a user gives for the scores or values to say that the file has no such column.
const noColumn = "none"

// maxSpares is how many of a file's unused columns are searched for a flag's values.
const maxSpares = 8

// addSpares adds spare columns. A spare reads one of the file's unused columns, to catch a score or value column that
// has another name. Ignoring such a column would load wrong data.
func (l *layout) addSpares(o Options, count int) {
	for range count {
		c := l.add(o, "", "", "", value.TextType, false)
		c.spare = true
		l.spares = append(l.spares, c)
	}
}

// matchSpares assigns unused columns of the header to the spare columns. unused holds their positions.
func (l *layout) matchSpares(header []string, unused []int) {
	free := l.spares
	for _, position := range unused {
		name := normalizeName(header[position])
		if len(free) == 0 || l.measure() != "" || l.item != nil && !mayOrder(name) {
			continue
		}
		free[0].name = strings.TrimSpace(header[position])
		free[0].position = position
		free[0].countsUp = !highName.MatchString(name)
		if l.item != nil {
			l.orderedBy = free[0].name
		}
		free = free[1:]
	}
}

// checkAllTrue returns an error if a spare column of the row says false. With no value column, the row's flag would be
// stored as true.
func (l *layout) checkAllTrue(r row) error {
	for _, c := range l.spares {
		text := r.cells[c.index].text
		if flag, ok := parseFlag(text); ok && !flag {
			return fmt.Errorf("%[1]s: %[2]q could be the flag's value: give --value %[1]q, or --value none if every key in the file is true", c.name, text)
		}
	}
	return nil
}
