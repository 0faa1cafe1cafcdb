package boost

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/models/trees"
)

// dataset is some pages with their features in bins, and the state of their training. A row is one item of one page.
type dataset struct {
	starts  []int    // the first row of each page, and then the number of rows
	columns [][]byte // by feature, and then by row
	labels  []uint8
	// positions is nil if the pages were not shown. Every propensity is then 1.
	positions    []int32
	propensities []float64

	scores              []float64
	gradients, hessians []float64 // the first and second derivatives of the loss
	ranked              []int32   // for each page, its items in the order that they last had

	// rows has the rows of each leaf of the current tree together. spare is scratch space for splitting them.
	rows, spare []int32
}

func newDataset(bins []binning, pages []Page, propensities *Propensities) *dataset {
	d := &dataset{starts: []int{0}, columns: make([][]byte, len(bins))}
	for _, p := range pages {
		d.labels = append(d.labels, p.Labels...)
		d.starts = append(d.starts, len(d.labels))
		d.positions = append(d.positions, p.Positions...)
		for item := range p.Labels {
			d.ranked = append(d.ranked, int32(item))
		}
	}
	size := len(d.labels)
	for feature := range bins {
		d.columns[feature] = make([]byte, size)
	}
	inParallel(len(pages), func(page int) {
		for at, x := range pages[page].Values {
			feature := at % len(bins)
			d.columns[feature][d.starts[page]+at/len(bins)] = bins[feature].bin(x)
		}
	})
	d.propensities = slices.Repeat([]float64{1}, size)
	d.setPropensities(propensities)
	d.scores = make([]float64, size)
	d.gradients = make([]float64, size)
	d.hessians = make([]float64, size)
	d.rows = make([]int32, size)
	d.spare = make([]int32, size)
	return d
}

func (d *dataset) setPropensities(p *Propensities) {
	for row, position := range d.positions {
		d.propensities[row] = p.At(position)
	}
}

// labelRate returns the share of the items that were looked at which have a label. It is never 0 or 1.
func (d *dataset) labelRate() float64 {
	const highest = 0.999
	labelled := 0.5
	for _, label := range d.labels {
		labelled += float64(min(label, 1))
	}
	return min(labelled/(floats.Sum(d.propensities)+1), highest)
}

// scoredPage is one page of a dataset.
type scoredPage struct {
	labels               []uint8
	propensities, scores []float64
	gradients, hessians  []float64
	ranked               []int32
	scratch              []float64 // two numbers for each item
}

// eachPage calls do for each page, on all cores.
func (d *dataset) eachPage(do func(page int, p scoredPage)) {
	quietly.InParallel("", len(d.starts)-1, func() func(int) {
		var scratch []float64
		return func(page int) {
			from, to := d.starts[page], d.starts[page+1]
			scratch = slices.Grow(scratch[:0], 2*(to-from))
			do(page, scoredPage{
				labels: d.labels[from:to], propensities: d.propensities[from:to], scores: d.scores[from:to],
				gradients: d.gradients[from:to], hessians: d.hessians[from:to], ranked: d.ranked[from:to], scratch: scratch[:2*(to-from)],
			})
		}
	})
}

// qualities returns how good each page's scores are, by an objective. Higher is better.
func (d *dataset) qualities(o Objective) []float64 {
	byPage := make([]float64, len(d.starts)-1)
	d.eachPage(func(page int, p scoredPage) { byPage[page] = o.quality(p) })
	return byPage
}

// allRows starts a tree, with every row in one leaf.
func (d *dataset) allRows() []int32 {
	for row := range d.rows {
		d.rows[row] = int32(row)
	}
	return d.rows
}

// partition reorders the rows of a leaf in place, and returns those that go each way. Both stay in ascending order.
func (d *dataset) partition(rows []int32, s *split) (left, right []int32) {
	column := d.columns[s.feature]
	spare := d.spare[:len(rows)]
	lefts, rights := 0, 0
	for _, row := range rows {
		// Writing the row to both sides saves a branch that could not be predicted.
		goesLeft := int(s.goesLeft[column[row]])
		rows[lefts] = row
		spare[rights] = row
		lefts += goesLeft
		rights += 1 - goesLeft
	}
	copy(rows[lefts:], spare[:rights])
	return rows[:lefts], rows[lefts:]
}

// addTree adds a tree to the scores. splits has the tree's splits in terms of bins.
func (d *dataset) addTree(t trees.Tree, splits []*split) {
	leaves := [][]int32{d.allRows()}
	for _, s := range splits {
		left, right := d.partition(leaves[s.leaf], s)
		leaves[s.leaf] = left
		leaves = append(leaves, right)
	}
	for leaf, rows := range leaves {
		d.add(rows, t.Leaves[leaf].Value)
	}
}

func (d *dataset) add(rows []int32, amount float64) {
	for _, row := range rows {
		d.scores[row] += amount
	}
}
