package boost

import (
	"encoding/binary"
	"math"
	"runtime"

	"gonum.org/v1/gonum/floats"
)

// sums is a sum of gradients in its high 32 bits, and a sum of hessians in its low 32 bits, so that one addition serves both.
type sums int64

func (s sums) gradient() float64 { return float64(int32(s >> 32)) }

func (s sums) hessian() float64 { return float64(int32(s)) }

// featuresPerWord is how many features' bins are loaded together. Their sums fit in the processor's first cache.
const featuresPerWord = 8

// chunkRows is how many rows are taken at a time. Their bins fit in the second cache.
const chunkRows = 4096

// histogram has the sums of each bin of each feature, for the rows of one leaf.
type histogram [][binCount]sums

// combine adds another histogram, multiplied by 1 or -1.
func (h histogram) combine(other histogram, sign sums) {
	for feature := range h {
		for bin := range binCount {
			h[feature][bin] += sign * other[feature][bin]
		}
	}
}

// summer makes histograms of a dataset's rows.
type summer struct {
	width int    // the number of features, rounded up to whole words
	bins  []byte // by row, and then by feature
	// rounded has each row's derivatives, in units of gradientUnit and hessianUnit.
	rounded                   []sums
	gradientUnit, hessianUnit float64

	unused []histogram
}

func newSummer(d *dataset) *summer {
	s := &summer{width: (len(d.columns) + featuresPerWord - 1) / featuresPerWord * featuresPerWord, rounded: make([]sums, len(d.labels))}
	s.bins = make([]byte, s.width*len(d.labels))
	inChunks(len(d.labels), func(from, to int) {
		for feature, column := range d.columns {
			for row := from; row < to; row++ {
				s.bins[row*s.width+feature] = column[row]
			}
		}
	})
	return s
}

// inChunks calls do for consecutive ranges of the numbers below n, on all cores.
func inChunks(n int, do func(from, to int)) {
	inParallel((n+chunkRows-1)/chunkRows, func(chunk int) { do(chunk*chunkRows, min((chunk+1)*chunkRows, n)) })
}

// round turns the derivatives into integers. The units are as small as they can be without any sum overflowing.
func (s *summer) round(d *dataset) {
	const room, smallest = 1 << 30, 1e-100
	s.gradientUnit = max(floats.Norm(d.gradients, 1), smallest) / room
	s.hessianUnit = max(floats.Norm(d.hessians, 1), smallest) / room
	perGradient, perHessian := 1/s.gradientUnit, 1/s.hessianUnit
	inChunks(len(s.rounded), func(from, to int) {
		for row := from; row < to; row++ {
			s.rounded[row] = sums(math.RoundToEven(d.gradients[row]*perGradient))<<32 + sums(d.hessians[row]*perHessian+0.5)
		}
	})
}

func (s *summer) newHistogram() histogram {
	if len(s.unused) == 0 {
		return make(histogram, s.width)
	}
	h := s.unused[len(s.unused)-1]
	s.unused = s.unused[:len(s.unused)-1]
	clear(h)
	return h
}

func (s *summer) release(all ...histogram) { s.unused = append(s.unused, all...) }

// sum returns the histogram of some rows, which the caller must release.
func (s *summer) sum(rows []int32) histogram {
	parts := make([]histogram, min(runtime.GOMAXPROCS(0), len(rows)/chunkRows+1))
	for i := range parts {
		parts[i] = s.newHistogram()
	}
	if len(parts) == 1 {
		s.addRows(parts[0], rows)
		return parts[0]
	}
	inParallel(len(parts), func(i int) { s.addRows(parts[i], rows[i*len(rows)/len(parts):(i+1)*len(rows)/len(parts)]) })
	for _, part := range parts[1:] {
		parts[0].combine(part, 1)
	}
	s.release(parts[1:]...)
	return parts[0]
}

func (s *summer) addRows(h histogram, rows []int32) {
	var rounded [chunkRows]sums
	for len(rows) > 0 {
		chunk := rows[:min(len(rows), chunkRows)]
		rows = rows[len(chunk):]
		for i, row := range chunk {
			rounded[i] = s.rounded[row]
		}
		for first := 0; first < s.width; first += featuresPerWord {
			addWords((*[featuresPerWord][binCount]sums)(h[first:]), s.bins[first:], s.width, chunk, rounded[:len(chunk)])
		}
	}
}

// addWords adds some rows to the sums of eight features. Training spends most of its time here.
func addWords(to *[featuresPerWord][binCount]sums, bins []byte, width int, rows []int32, rounded []sums) {
	for i, row := range rows {
		word := binary.LittleEndian.Uint64(bins[int(row)*width:])
		amount := rounded[i]
		to[0][byte(word)] += amount
		to[1][byte(word>>8)] += amount
		to[2][byte(word>>16)] += amount
		to[3][byte(word>>24)] += amount
		to[4][byte(word>>32)] += amount
		to[5][byte(word>>40)] += amount
		to[6][byte(word>>48)] += amount
		to[7][byte(word>>56)] += amount
	}
}
