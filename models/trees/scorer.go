package trees

import "sync"

// The fast path takes a block of rows at a time. It finds the bin of each value, and turns the bins into columns of bytes. It then
// replays each tree's splits on the whole block: a split moves some of the rows of one leaf to a new leaf. No step branches on a number.

const (
	blockRows   = 128
	treesPerSum = 4 // the trees whose leaves are added to the scores in one pass
)

// kernel has the loops that scoring spends its time in. Each may also work on the rows past the end of a short block.
type kernel interface {
	// search sets the bin of each key: the number of the bounds that are below it.
	search(bins *[blockRows]uint32, keys *[blockRows]uint64, bounds []uint64, rows int)
	// addTrees adds the leaf of each tree to the block's sums. It adds them in order, so that the sums are exactly those of [Ensemble.Raw].
	addTrees(b *block, p *program)
}

// block is the working memory for one block of rows.
type block struct {
	rows    int
	keys    [blockRows]uint64
	bins    [blockRows]uint32
	columns []byte
	leaves  [treesPerSum][blockRows]byte
	sums    [blockRows]float64
	// goRight is for the portable kernel. It has the rows that go right, by a move's column plus its level.
	goRight []rowSet
}

// Scorer scores many rows at once. It is safe for concurrent use.
type Scorer struct {
	*Ensemble
	program *program // nil for an ensemble that is walked
	kernel  kernel
	blocks  sync.Pool
}

// NewScorer prepares an ensemble, which must not change afterwards.
func NewScorer(e *Ensemble) *Scorer {
	s := &Scorer{Ensemble: e, program: compile(e), kernel: fastestKernel()}
	s.blocks.New = func() any { return &block{columns: make([]byte, len(s.program.hasSets)*blockRows)} }
	return s
}

// Column holds the values of one feature, by row.
type Column = []float64

// Score sets scores[row] to the prediction for each of the rows. It takes a column for each feature.
func (s *Scorer) Score(scores []float64, features []Column, rows []int32) {
	if s.program == nil {
		s.walk(scores, features, rows)
		return
	}
	b := s.blocks.Get().(*block)
	defer s.blocks.Put(b)
	for ; len(rows) > 0; rows = rows[b.rows:] {
		b.rows = min(len(rows), blockRows)
		s.fillColumns(b, features, rows[:b.rows])
		for i := range b.sums {
			b.sums[i] = s.Base
		}
		s.kernel.addTrees(b, s.program)
		for i, row := range rows[:b.rows] {
			scores[row] = s.Link.Apply(b.sums[i])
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

func (s *Scorer) fillColumns(b *block, features []Column, rows []int32) {
	columns := b.columns
	for _, f := range s.program.features {
		if f.categories == nil {
			setKeys(&b.keys, features[f.feature], rows)
			s.kernel.search(&b.bins, &b.keys, f.bounds, len(rows))
		} else {
			f.binCategories(s.Ensemble, &b.bins, features[f.feature], rows)
		}
		clear(b.bins[len(rows):]) // They may be another feature's, and beyond this one's tables.
		for _, table := range f.tables {
			lookUp((*[blockRows]byte)(columns), table, &b.bins, len(rows))
			columns = columns[blockRows:]
		}
	}
}

// lookUp sets a column's byte for each row, eight rows at a time.
func lookUp(column *[blockRows]byte, table []byte, bins *[blockRows]uint32, rows int) {
	for i := 0; i < rows && i <= blockRows-8; i += 8 {
		to, from := (*[8]byte)(column[i:]), (*[8]uint32)(bins[i:])
		to[0], to[1], to[2], to[3] = table[from[0]], table[from[1]], table[from[2]], table[from[3]]
		to[4], to[5], to[6], to[7] = table[from[4]], table[from[5]], table[from[6]], table[from[7]]
	}
}
