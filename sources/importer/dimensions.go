package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// anyNumber ends a name that stands for a run of numbered columns. For example, dim_* stands for dim_0, dim_1 and so on.
const anyNumber = "*"

// dimension is a numbered column of a file. A wide table has one for each element of a vector.
type dimension struct {
	name     string
	number   int
	position int // in the file's header
}

// cutNumber splits a name such as dim_7 into its normalized prefix and its number. For 0.5 or 5e-01, ok is false.
func cutNumber(name string) (prefix string, number int, ok bool) {
	name = normalizeName(name)
	prefix = strings.TrimRight(name, "0123456789")
	number, err := strconv.Atoi(name[len(prefix):])
	prefixStartsWithDigit := prefix != "" && hasDigit(prefix[:1])
	return strings.TrimSuffix(prefix, "_"), number, err == nil && !prefixStartsWithDigit
}

// numberedRuns groups a header's numbered columns by their prefix. Each run is in the order of its numbers.
func numberedRuns(header []string) map[string][]dimension {
	runs := map[string][]dimension{}
	for position, name := range header {
		if prefix, number, ok := cutNumber(name); ok {
			runs[prefix] = append(runs[prefix], dimension{strings.TrimSpace(name), number, position})
		}
	}
	for _, run := range runs {
		slices.SortStableFunc(run, func(a, b dimension) int { return cmp.Compare(a.number, b.number) })
	}
	return runs
}

// likelyVectors returns the runs of a header that could be vectors, in the order of their prefixes.
func likelyVectors(header []string) (likely [][]dimension) {
	runs := numberedRuns(header)
	for _, prefix := range slices.Sorted(maps.Keys(runs)) {
		if run := runs[prefix]; len(run) > 1 && run[0].number <= 1 {
			likely = append(likely, run)
		}
	}
	return likely
}

// runFlag returns the flag that reads a field from a run, quoted for a shell.
func runFlag(field string, run []dimension) string {
	return fmt.Sprintf("--field '%s=%s%s'", field, strings.TrimRight(run[0].name, "0123456789"), anyNumber)
}

func describeRun(run []dimension) string {
	return fmt.Sprintf("the columns %.60q to %.60q", run[0].name, run[len(run)-1].name)
}

// wantsRun reports whether a name stands for a run of numbered columns from which a vector field is read.
func (l *layout) wantsRun(name string) bool {
	return strings.HasSuffix(name, anyNumber) && l.wantsVector(name)
}

// matchDimensions gives runs of numbered columns to vector fields. The other columns must already have their positions.
func (l *layout) matchDimensions(header []string) error {
	var vectors []*column
	for _, c := range l.fields {
		if c.typ == value.VectorType && !c.present() {
			vectors = append(vectors, c)
		}
	}
	for _, c := range vectors {
		if prefix, namesRun := strings.CutSuffix(c.name, anyNumber); namesRun {
			if err := l.takeRun(c, numberedRuns(header)[normalizeName(prefix)]); err != nil {
				return err
			}
		}
	}
	// Beside another field's column, numbered columns may be anything, such as genre1 and genre2.
	if len(vectors) == 0 || slices.ContainsFunc(l.fields, func(c *column) bool { return c.present() || c.named }) {
		return nil
	}
	runs := likelyVectors(header)
	switch {
	case len(runs) == 0:
		return nil
	case len(runs) > 1:
		return fmt.Errorf("either %s or %s could be the vector: say which with %s or %s",
			describeRun(runs[0]), describeRun(runs[1]), runFlag(vectors[0].field, runs[0]), runFlag(vectors[0].field, runs[1]))
	case len(vectors) > 1:
		return fmt.Errorf("%s could fill either %s or %s: say which with %s or %s",
			describeRun(runs[0]), vectors[0].field, vectors[1].field, runFlag(vectors[0].field, runs[0]), runFlag(vectors[1].field, runs[0]))
	}
	return l.takeRun(vectors[0], runs[0])
}

// takeRun checks a run's numbering, and makes the run the dimensions of a vector's column.
func (l *layout) takeRun(c *column, run []dimension) error {
	for i, d := range run {
		switch {
		case i == 0 && d.number > 1:
			return fmt.Errorf("the numbered columns start at %.60q: number a vector's columns from 0 or 1", d.name)
		case i > 0 && d.number == run[i-1].number:
			return fmt.Errorf("the columns %.60q and %.60q have the same number: rename or remove one", run[i-1].name, d.name)
		case i > 0 && d.number != run[i-1].number+1:
			return fmt.Errorf("the numbered columns skip from %.60q to %.60q: export every column of the vector", run[i-1].name, d.name)
		}
	}
	// Where a program numbers all the columns, as in _c0, the key is one of the run.
	run = slices.DeleteFunc(run, func(d dimension) bool {
		return slices.ContainsFunc(l.columns, func(other *column) bool { return other.dimensions == nil && other.position == d.position })
	})
	if len(run) > limit.VectorLength {
		return fmt.Errorf("%s are more than a vector's limit of %d numbers", describeRun(run), limit.VectorLength)
	}
	if len(run) > 0 {
		c.dimensions = run
		c.position = run[0].position
	}
	return nil
}

// joinDimensions makes a vector's cell from the cells of its dimensions. If they are all blank, so is the vector.
func joinDimensions(cells []cell) (cell, error) {
	if slices.ContainsFunc(cells, func(x cell) bool { return x.parts != nil }) {
		return cell{}, errNestedVector
	}
	if allBlank(cells) {
		return cell{}, nil
	}
	return cell{parts: cells}, nil
}

// learnFromDimensions looks for the decimal mark in a row of a wide table.
func (c *column) learnFromDimensions(x cell) {
	for _, part := range x.parts {
		if c.dimensions != nil && !part.number {
			c.numbers.Learn(part.text)
		}
	}
}

func (l *layout) hasDimensions() bool {
	return slices.ContainsFunc(l.fields, func(c *column) bool { return c.dimensions != nil })
}

// unnamedIndex lists what pandas calls an index that has no name, in CSV and in Parquet.
var unnamedIndex = []string{"", "__index_level_0__"}

// adoptIndex takes the keys of a wide table from a data frame's unnamed index, if no other column could hold them.
func (l *layout) adoptIndex(header []string) {
	l.keyIsIndex = false
	if !l.hasDimensions() || len(l.keys) != 1 || l.keys[0].named || l.keys[0].present() {
		return
	}
	// The index comes first in CSV. A later column with no name is left by a separator at the end of the line.
	free := slices.DeleteFunc(l.freePositions(header), func(position int) bool { return position > 0 && !notBlank(header[position]) })
	if len(free) == 1 && slices.Contains(unnamedIndex, strings.TrimSpace(header[free[0]])) {
		l.keys[0].position = free[0]
		l.keyIsIndex = true
	}
}

// savetxtZero is 0 as NumPy's savetxt writes it, in a wide table whose ids share the format of the vectors.
const savetxtZero = "0.000000000000000000e+00"

// keyCell returns a row's cell for a key column. It respells savetxtZero, which would not be recognised as a float.
func (l *layout) keyCell(c *column, r row) cell {
	x := r.cells[c.index]
	if x.text == savetxtZero && c.ids != TextIDs && l.hasDimensions() {
		x.text = "0.0"
	}
	return x
}
