package steps

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/value"
)

// novelty measures how unlike a point is to a sliding window of recently added points. A point is identified by its
// index.
type novelty interface {
	// add puts a point in the window. similarities holds its similarity to every point, and may be overwritten.
	add(point int, similarities []float64)
	// dropOldest removes the point that has been in the window longest.
	dropOldest()
	// of returns the novelty of a point. The higher the result, the less the point is like the window.
	of(point int) float64
}

// mmr is the maximal marginal relevance of Carbonell and Goldstein (1998). A point's novelty is minus its greatest
// similarity to a point in the window.
type mmr struct{ window [][]float64 }

func newMMR(*value.Arena, int) novelty { return &mmr{} }

func (m *mmr) add(_ int, similarities []float64) { m.window = append(m.window, similarities) }

func (m *mmr) dropOldest() { m.window = m.window[1:] }

func (m *mmr) of(point int) float64 {
	if len(m.window) == 0 {
		return 0
	}
	nearest := -1.0
	for _, similarities := range m.window {
		nearest = max(nearest, similarities[point])
	}
	return -nearest
}

// dpp is a determinantal point process. A point's novelty is the log of the factor by which the point would multiply
// the determinant of the window's kernel. dpp updates a Cholesky factor as in Chen, Zhang and Zhou, "Fast Greedy MAP
// Inference for Determinantal Point Process to Improve Recommendation Diversity" (2018).
type dpp struct {
	window   []int
	factor   [][]float64 // a row for each point in the window; the columns of those points form a triangular matrix
	residual []float64   // by point: the part of its squared length that the window does not span
}

// kernelShare scales the similarities off the kernel's diagonal, which is all ones. If the share were 1, a few items
// would span all the others, and every determinant would be 0.
const kernelShare = 0.99

func newDPP(a *value.Arena, points int) novelty {
	d := &dpp{residual: a.Nums(points)}
	for i := range d.residual {
		d.residual[i] = 1
	}
	return d
}

func (d *dpp) add(point int, row []float64) {
	floats.Scale(kernelShare, row)
	row[point] = 1
	for _, earlier := range d.factor {
		floats.AddScaled(row, -earlier[point], earlier)
	}
	floats.Scale(1/math.Sqrt(d.residual[point]), row)
	for i, x := range row {
		d.residual[i] -= x * x
	}
	d.window = append(d.window, point)
	d.factor = append(d.factor, row)
}

// dropOldest removes the factor's first row. Givens rotations first move that row's entries for the window's other
// points into those points' own rows.
func (d *dpp) dropOldest() {
	oldest := d.factor[0]
	d.window = d.window[1:]
	d.factor = d.factor[1:]
	for t, row := range d.factor {
		length := math.Hypot(row[d.window[t]], oldest[d.window[t]])
		cos := row[d.window[t]] / length
		sin := oldest[d.window[t]] / length
		for i := range row {
			x, y := row[i], oldest[i]
			row[i] = cos*x + sin*y
			oldest[i] = cos*y - sin*x
		}
	}
	for i, x := range oldest {
		d.residual[i] += x * x
	}
}

func (d *dpp) of(point int) float64 { return math.Log(d.residual[point]) }
