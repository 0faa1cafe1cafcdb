package importer

import (
	"fmt"
	"strings"

	"github.com/recod/recod/value"
)

// noColumn, as the name of the scores or values, says that the file has none.
const noColumn = "none"

// mostSpares is how many of a file's unused columns are searched for a flag's values.
const mostSpares = 8

// addSpares adds columns that watch a file's unused ones. Where a file has no column named score or
// value, they show whether it has one under another name, which it would be wrong to ignore.
func (l *layout) addSpares(o Options, count int) {
	for range count {
		c := l.add(o, "", "", "", value.TextType, false)
		c.spare = true
		l.spares = append(l.spares, c)
	}
}

// matchSpares gives each spare column one of the header's that is unused.
func (l *layout) matchSpares(header []string, unused []int) {
	free := l.spares
	for _, position := range unused {
		name := normal(header[position])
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

// checkAllTrue refuses a row whose flag would be true for want of a value column, though a cell says false.
func (l *layout) checkAllTrue(r row) error {
	for _, c := range l.spares {
		text := r.cells[c.index].text
		if flag, ok := parseFlag(text); ok && !flag {
			return fmt.Errorf("%[1]s: %[2]q could be the flag's value: give --value %[1]q, or --value none if every key in the file is true", c.name, text)
		}
	}
	return nil
}
