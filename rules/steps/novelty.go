package steps

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/value"
)

// novelty says how unlike each point is to a window of those that were added last.
type novelty interface {
	// add adds a point, given its similarity to each, which it may overwrite.
	add(point int, similarities []float64)
	dropOldest()
	of(point int) float64
}

// mmr is the maximal marginal relevance of Carbonell and Goldstein (1998): minus the greatest similarity.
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

// dpp is the log of the factor by which a point would multiply the determinant of the window's kernel.
// It updates a Cholesky factor as in Chen, Zhang and Zhou, "Fast Greedy MAP Inference for Determinantal
// Point Process to Improve Recommendation Diversity" (2018).
type dpp struct {
	window []int
	factor [][]float64 // a row for each of the window; the columns of its own points are triangular
	left   []float64   // by point: the part of its square length that the window does not span
}

// The kernel is 1 on its diagonal, and this much of the similarity elsewhere. Were it all, a few items
// would span the rest, and make every determinant 0.
const kernelShare = 0.99

func newDPP(a *value.Arena, points int) novelty {
	d := &dpp{left: a.Nums(points)}
	for i := range d.left {
		d.left[i] = 1
	}
	return d
}

func (d *dpp) add(point int, row []float64) {
	floats.Scale(kernelShare, row)
	row[point] = 1
	for _, earlier := range d.factor {
		floats.AddScaled(row, -earlier[point], earlier)
	}
	floats.Scale(1/math.Sqrt(d.left[point]), row)
	for i, x := range row {
		d.left[i] -= x * x
	}
	d.window = append(d.window, point)
	d.factor = append(d.factor, row)
}

// dropOldest rotates all that the first row says of the other points of the window into their own rows.
func (d *dpp) dropOldest() {
	oldest := d.factor[0]
	d.window = d.window[1:]
	d.factor = d.factor[1:]
	for t, row := range d.factor {
		length := math.Hypot(row[d.window[t]], oldest[d.window[t]])
		cos := row[d.window[t]] / length
		sin := oldest[d.window[t]] / length
		for i := range row {
			row[i], oldest[i] = cos*row[i]+sin*oldest[i], cos*oldest[i]-sin*row[i]
		}
	}
	for i, x := range oldest {
		d.left[i] += x * x
	}
}

func (d *dpp) of(point int) float64 { return math.Log(d.left[point]) }
