package vectors

import "math"

// The shape of the kernel's work.
const (
	numbersPerRead = 16
	rowsPerGroup   = 8
	rowsPerBlock   = 64
)

// probe is a query in the form that the kernel takes.
type probe struct {
	// codes are the query's numbers divided by unit, and padded to a stride.
	codes []int16
	unit  float64
	// slack bounds what rounding the row and the query can add to their product, or take from it. It is in steps of both codes.
	slack float32
}

// quantise sets the probe to a query, for a matrix with the given stride.
func (p *probe) quantise(query []float64, stride int) {
	sum := 0.0
	for _, x := range query {
		sum += math.Abs(x)
	}
	// Neither a code nor a product may overflow. Half of the range of a product is room enough for the rounding.
	p.unit = max(largestOf(query)/math.MaxInt16, sum*maxCode/(math.MaxInt32/2), math.SmallestNonzeroFloat32)
	p.codes = append(p.codes[:0], make([]int16, stride)...)
	perUnit := 1 / p.unit
	for i, x := range query {
		p.codes[i] = int16(math.RoundToEven(x * perUnit))
	}
	// Each code of either side is off by at most a half.
	const forFloat32 = 1.001
	p.slack = float32(forFloat32 * (sum*perUnit + maxCode*float64(len(query))) / 2)
}

// scan sets bounds to the most that each of up to 64 rows can score, in the probe's unit. It returns a bit for each row whose bound is at
// least floor. The matrix must be padded.
func (m *matrix) scan(p *probe, from, rows int, floor float32, bounds *[rowsPerBlock]float32) (reaching uint64) {
	padded := (rows + rowsPerGroup - 1) / rowsPerGroup * rowsPerGroup
	reaching = kernel(bounds, m.codes[from*m.stride:][:padded*m.stride], m.scales[from:][:padded], p.codes, p.slack, floor)
	return reaching & (1<<rows - 1)
}

// kernel does the work of [matrix.scan], for whole groups of rows. Every version gives exactly the same bounds.
var kernel = scanPortably

func scanPortably(bounds *[rowsPerBlock]float32, codes []int8, scales []float32, query []int16, slack, floor float32) (reaching uint64) {
	stride := len(query)
	// Two rows share each multiplication: one is in the high half of a word, and one in the low half.
	for row := 0; row < len(scales); row += 2 {
		first := codes[row*stride:][:stride]
		second := codes[(row+1)*stride:][:stride]
		var both int64
		for i := 0; i+4 <= stride; i += 4 {
			q, a, b := query[i:i+4], first[i:i+4], second[i:i+4]
			both += int64(q[0])*(int64(a[0])+int64(b[0])<<32) + int64(q[1])*(int64(a[1])+int64(b[1])<<32) +
				int64(q[2])*(int64(a[2])+int64(b[2])<<32) + int64(q[3])*(int64(a[3])+int64(b[3])<<32)
		}
		low := int32(both)
		high := int32((both - int64(low)) >> 32)
		bounds[row] = (float32(low) + slack) * scales[row]
		bounds[row+1] = (float32(high) + slack) * scales[row+1]
	}
	for row, bound := range bounds[:len(scales)] {
		if bound >= floor {
			reaching |= 1 << row
		}
	}
	return reaching
}
