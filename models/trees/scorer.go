package trees

// The fast path turns a block of rows into columns of bytes, and keeps a byte for the leaf that each row is in. It then replays each
// tree's splits on the whole block: a split moves some of the rows of one leaf to a new leaf. No step branches on a row's values.

const (
	blockRows   = 128
	treesPerSum = 4 // the trees whose leaves are added to the scores in one pass
)

// block has a byte for each row of a block.
type block = [blockRows]byte

// kernel sets the leaf of each of the first rows of a block. It may set the leaves of the other rows too.
type kernel func(moves []move, columns []byte, leaves *block, rows int)

// Scorer scores many rows at once. It is safe for concurrent use.
type Scorer struct {
	*Ensemble
	program *program // nil for an ensemble that is walked
	kernel  kernel
}

// NewScorer prepares an ensemble, which must not change afterwards.
func NewScorer(e *Ensemble) *Scorer {
	return &Scorer{Ensemble: e, program: compile(e), kernel: fastestKernel()}
}

// Column holds the values of one feature, by row.
type Column = []float64

// ScratchBytes returns the size of the scratch space that Score needs.
func (s *Scorer) ScratchBytes() int {
	if s.program == nil {
		return 0
	}
	return (treesPerSum + s.program.columns) * blockRows
}

// Score sets scores[row] to the prediction for each of the rows. It takes a column for each feature.
func (s *Scorer) Score(scores []float64, features []Column, rows []int32, scratch []byte) {
	if s.program == nil {
		s.walk(scores, features, rows)
		return
	}
	leaves := scratch[:treesPerSum*blockRows]
	columns := scratch[len(leaves):s.ScratchBytes()]
	for len(rows) > 0 {
		some := rows[:min(len(rows), blockRows)]
		rows = rows[len(some):]
		s.fillColumns(columns, features, some)
		var sums [blockRows]float64
		s.addTrees(sums[:len(some)], columns, leaves)
		for i, row := range some {
			scores[row] = s.Link.Apply(sums[i])
		}
	}
}

func (s *Scorer) walk(scores []float64, features []Column, rows []int32) {
	values := make([]float64, len(features))
	for _, row := range rows {
		for i, column := range features {
			values[i] = column[row]
		}
		scores[row] = s.Link.Apply(s.Raw(values))
	}
}

// fillColumns makes every column for one block of rows.
func (s *Scorer) fillColumns(columns []byte, features []Column, rows []int32) {
	var values [blockRows]float64
	var bins [blockRows]int32
	for _, f := range s.program.features {
		feature := features[f.feature]
		for i, row := range rows {
			values[i] = feature[row]
		}
		f.assign(s.Ensemble, &bins, values[:len(rows)])
		for _, table := range f.tables {
			column := (*block)(columns)
			for i, bin := range bins[:len(rows)] {
				column[i] = table[bin]
			}
			clear(column[len(rows):]) // In a word, a byte of 128 or more would carry into its neighbour.
			columns = columns[blockRows:]
		}
	}
}

// addTrees sets the raw scores of a block. It adds the trees in order, so that the sums are exactly those of [Ensemble.Raw].
func (s *Scorer) addTrees(sums []float64, columns, leaves []byte) {
	for i := range sums {
		sums[i] = s.Base
	}
	for trees := s.program.trees; len(trees) > 0; trees = trees[treesPerSum:] {
		for i := range treesPerSum {
			s.kernel(trees[i].moves, columns, (*block)(leaves[i*blockRows:]), len(sums))
		}
		addLeaves(sums, (*[treesPerSum]compiledTree)(trees), (*[treesPerSum * blockRows]byte)(leaves))
	}
}

func addLeaves(sums []float64, trees *[treesPerSum]compiledTree, leaves *[treesPerSum * blockRows]byte) {
	a, b, c, d := trees[0].values[:], trees[1].values[:], trees[2].values[:], trees[3].values[:]
	for i := range min(len(sums), blockRows) {
		sums[i] = sums[i] + a[leaves[i]] + b[leaves[i+blockRows]] + c[leaves[i+2*blockRows]] + d[leaves[i+3*blockRows]]
	}
}
