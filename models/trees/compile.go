package trees

import (
	"cmp"
	"slices"

	"github.com/recod/recod/value"
)

// A column has a byte for each row, which answers several splits of one feature: a row goes right if its byte, masked,
// is above the split's level. Bytes stay below 128, since AVX2 compares them as signed numbers.
const (
	thresholdsPerColumn = 127 // the byte is how many of the column's thresholds the row is above
	setsPerColumn       = 7   // the byte has a bit for each set of categories
)

// A larger ensemble is scored by walking down its trees.
const (
	mostLeaves     = 256 // a row's leaf is kept in a byte
	mostTableBytes = 32 << 20
	mostColumns    = 4 << 10
)

// program is an ensemble in the form that the kernels run.
type program struct {
	features []featureColumns
	// hasSets says of each column whether it answers sets of categories, and not thresholds.
	hasSets []bool
	// trees is padded with empty trees, to a multiple of treesPerSum.
	trees []compiledTree
}

// featureColumns says how to make the columns of one feature.
type featureColumns struct {
	feature int
	*binning
	// tables has, for each column, the byte of each bin.
	tables [][]byte
}

type compiledTree struct {
	// moves has a move for each split, parents first. Every row starts in leaf 0.
	moves []move
	// values has the value of each leaf. Only the first len(moves)+1 are this tree's own.
	values *[mostLeaves]float64
}

// move is a split as the kernels see it: the rows in the leaf from, whose byte in a column is above level once it is masked,
// move to the leaf to. Each byte is repeated four times, since AVX2 can then spread it over a register as it loads it.
type move struct {
	column                uint32 // the offset of the column's bytes
	mask, level, from, to uint32
}

func repeated(b int) uint32 { return uint32(b) * 0x01010101 }

// compiler makes a program.
type compiler struct {
	*Ensemble
	program
	tests      map[*Split]move // with no from or to
	tableBytes int
}

// compile returns the program of an ensemble, or nil if the ensemble is too large for the kernels.
func compile(e *Ensemble) *program {
	c := &compiler{Ensemble: e, tests: map[*Split]move{}}
	byFeature := make([][]*Split, len(e.Features))
	leaves := 0
	for _, t := range e.Trees {
		if len(t.Leaves) > mostLeaves {
			return nil
		}
		leaves += len(t.Leaves)
		for i := range t.Splits {
			s := &t.Splits[i]
			byFeature[s.Feature] = append(byFeature[s.Feature], s)
		}
	}
	for feature, splits := range byFeature {
		if splits != nil && !c.addFeature(feature, splits) {
			return nil
		}
	}
	// The trees' arrays of values overlap, so that the values stay close together in the processor's cache.
	values := make([]float64, leaves+mostLeaves)
	for i := range e.Trees {
		t := compiledTree{values: (*[mostLeaves]float64)(values)}
		c.addNode(&t, &e.Trees[i], e.Trees[i].root(), 0)
		c.trees = append(c.trees, t)
		values = values[len(e.Trees[i].Leaves):]
	}
	for len(c.trees)%treesPerSum != 0 {
		c.trees = append(c.trees, compiledTree{values: (*[mostLeaves]float64)(values)})
	}
	return new(c.program)
}

// addNode adds the moves at and below a node, whose rows are in the given leaf.
func (c *compiler) addNode(to *compiledTree, t *Tree, n Node, leaf int) {
	if n.isLeaf() {
		to.values[leaf] = t.Leaves[^n].Value
		return
	}
	s := &t.Splits[n]
	right := len(to.moves) + 1
	m := c.tests[s]
	m.from = repeated(leaf)
	m.to = repeated(right)
	to.moves = append(to.moves, m)
	c.addNode(to, t, s.Left, leaf)
	c.addNode(to, t, s.Right, right)
}

// addFeature adds the columns that answer the splits of one feature. It returns false if they would be too large.
func (c *compiler) addFeature(feature int, splits []*Split) bool {
	f := featureColumns{feature: feature, binning: newBinning(c.Features[feature], splits)}
	for _, column := range groupIntoColumns(splits, c.Features[feature].Categorical) {
		c.tableBytes += len(f.examples)
		if c.tableBytes > mostTableBytes || len(c.hasSets) == mostColumns {
			return false
		}
		f.tables = append(f.tables, c.addColumn(f.examples, column))
	}
	c.features = append(c.features, f)
	return true
}

// question is some splits that send every value the same way.
type question []*Split

// groupIntoColumns returns the questions that each column answers. The thresholds of a column ascend, and all treat a
// missing value alike. So a value that goes right at one of them goes right at all the earlier ones.
func groupIntoColumns(splits []*Split, categorical bool) (columns [][]question) {
	var byTreatment [4][]*Split
	for _, s := range splits {
		treatment := int(value.Bit(s.MissingLeft) + 2*value.Bit(s.ZeroIsMissing))
		byTreatment[treatment] = append(byTreatment[treatment], s)
	}
	compare := func(a, b *Split) int {
		return cmp.Or(slices.Compare(a.Categories, b.Categories), cmp.Compare(a.Threshold, b.Threshold))
	}
	perColumn := thresholdsPerColumn
	if categorical {
		perColumn = setsPerColumn
	}
	for _, alike := range byTreatment {
		var questions []question
		for _, s := range slices.SortedFunc(slices.Values(alike), compare) {
			if questions == nil || compare(s, questions[len(questions)-1][0]) != 0 {
				questions = append(questions, nil)
			}
			questions[len(questions)-1] = append(questions[len(questions)-1], s)
		}
		columns = slices.AppendSeq(columns, slices.Chunk(questions, perColumn))
	}
	return columns
}

// addColumn records the test of each split of a new column, and returns the column's table.
func (c *compiler) addColumn(examples []float64, questions []question) []byte {
	table := make([]byte, len(examples))
	hasSets := c.Features[questions[0][0].Feature].Categorical
	for i, q := range questions {
		test := move{column: uint32(len(c.hasSets) * blockRows), mask: repeated(0x7f), level: repeated(i)}
		step := byte(1)
		if hasSets {
			step = 1 << i
			test.mask = repeated(int(step))
			test.level = repeated(int(step - 1))
		}
		for _, s := range q {
			c.tests[s] = test
		}
		for bin, x := range examples {
			if !c.goesLeft(q[0], x) {
				table[bin] += step
			}
		}
	}
	c.hasSets = append(c.hasSets, hasSets)
	return table
}
