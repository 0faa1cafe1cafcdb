package vectors

import (
	"math"
	"runtime"
	"slices"
)

const (
	maxCode        = 127
	remainderSteps = 1 << 16 // in one step of a code
	// negligible is the size below which a number counts as 0. A smaller number would have no precise float32 scale.
	negligible = 1e-30
)

// matrix holds quantised vectors. Number i of a row is scale × (code i + remainder i / remainderSteps).
type matrix struct {
	length     int // of a vector
	stride     int // of a row, which ends with zeros
	rows       int
	codes      []int8
	remainders []int16
	scales     []float32
}

// strideFor returns a length rounded up to what the kernel reads at once.
func strideFor(length int) int {
	return (length + numbersPerRead - 1) / numbersPerRead * numbersPerRead
}

func newMatrix(length, capacity int) matrix {
	stride := strideFor(length)
	capacity += rowsPerGroup
	return matrix{
		length: length, stride: stride,
		codes: make([]int8, 0, capacity*stride), remainders: make([]int16, 0, capacity*stride), scales: make([]float32, 0, capacity),
	}
}

func (m *matrix) codesAt(row int) []int8 { return m.codes[row*m.stride:][:m.stride] }

func (m *matrix) remaindersAt(row int) []int16 { return m.remainders[row*m.stride:][:m.stride] }

// grow adds some rows of zeros.
func (m *matrix) grow(rows int) {
	m.codes = append(m.codes, make([]int8, rows*m.stride)...)
	m.remainders = append(m.remainders, make([]int16, rows*m.stride)...)
	m.scales = append(m.scales, make([]float32, rows)...)
	m.rows += rows
}

// add appends a vector, divided by a divisor.
func (m *matrix) add(vector []float64, divisor float64) {
	row := m.rows
	m.grow(1)
	largest := largestOf(vector) / divisor
	if largest < negligible {
		return
	}
	m.scales[row] = float32(largest / maxCode)
	stepsPerUnit := 1 / (divisor * float64(m.scales[row]))
	codes := m.codesAt(row)
	remainders := m.remaindersAt(row)
	for i, x := range vector {
		steps := x * stepsPerUnit
		code := math.RoundToEven(steps)
		codes[i] = int8(code)
		remainders[i] = int16(min(math.RoundToEven((steps-code)*remainderSteps), math.MaxInt16))
	}
}

// copyRow overwrites a row with a row of a matrix that has the same length.
func (m *matrix) copyRow(row int, from *matrix, fromRow int) {
	copy(m.codesAt(row), from.codesAt(fromRow))
	copy(m.remaindersAt(row), from.remaindersAt(fromRow))
	m.scales[row] = from.scales[fromRow]
}

// pad readies the matrix for the kernel, which reads whole groups of rows. It also frees any room that was not needed.
func (m *matrix) pad() {
	m.grow(rowsPerGroup)
	m.rows -= rowsPerGroup
	m.codes = trimmed(m.codes)
	m.remainders = trimmed(m.remainders)
	m.scales = trimmed(m.scales)
}

// trimmed returns a slice that has little spare capacity.
func trimmed[T any](s []T) []T {
	if cap(s) > len(s)+len(s)/16 {
		return slices.Clone(s)
	}
	return s
}

// prefetch reads the ends of a row's remainders, so that they are in the processor's cache for dot.
func (m *matrix) prefetch(row int) {
	remainders := m.remaindersAt(row)
	runtime.KeepAlive(remainders[0] + remainders[len(remainders)-1])
}

// dot returns the exact product of a row and a vector.
func (m *matrix) dot(row int, vector []float64) float64 {
	codes := m.codesAt(row)[:len(vector)]
	remainders := m.remaindersAt(row)[:len(vector)]
	sum := 0.0
	for i, x := range vector {
		sum += float64(x * float64(int32(codes[i])*remainderSteps+int32(remainders[i]))) // The conversion forbids a fused multiply-add.
	}
	return sum * float64(m.scales[row]) / remainderSteps
}

// addTo adds a row, multiplied by a factor, to a sum.
func (m *matrix) addTo(sum []float64, row int, factor float64) {
	codes := m.codesAt(row)[:len(sum)]
	remainders := m.remaindersAt(row)[:len(sum)]
	factor *= float64(m.scales[row]) / remainderSteps
	for i := range sum {
		sum[i] += float64(factor * float64(int32(codes[i])*remainderSteps+int32(remainders[i])))
	}
}

// read copies a row into a vector.
func (m *matrix) read(vector []float64, row int) {
	clear(vector)
	m.addTo(vector, row, 1)
}

func (m *matrix) bytes() int { return cap(m.codes) + 2*cap(m.remainders) + 4*cap(m.scales) }

func largestOf(vector []float64) (largest float64) {
	for _, x := range vector {
		if math.Abs(x) > largest {
			largest = math.Abs(x)
		}
	}
	return largest
}

func squaredNorm(vector []float64) (sum float64) {
	for _, x := range vector {
		sum += float64(x * x)
	}
	return sum
}
