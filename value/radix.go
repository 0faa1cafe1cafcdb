package value

import (
	"math"
	"math/bits"
)

const (
	// insertionSortRows is the most rows that are sorted by insertion.
	insertionSortRows = 12
	// A digit is large enough to tell a few rows apart, and small enough for its table to stay in the CPU's cache.
	minDigitBits, maxDigitBits = 5, 11
)

// radixSorter sorts rows in the order that Ranking.Start describes.
//
// A comparison sort spends most of its time on mispredicted branches. So the sorter rounds each key to a grade of two
// digits, and sorts by grade with a radix sort, which has no such branches. There are far more grades than rows, so
// few rows are then out of order. Those share a grade with a neighbour, and are sorted again on a finer scale. Each
// finer scale uses up some of the key's 64 bits, so the time is linear in the rows.
type radixSorter struct {
	arena *Arena
	// The working memory is allocated by the first radix sort. The later ones have fewer rows, and reuse it.
	words  []uint64
	tables []int32
}

// sort sorts rows in place.
func (s *radixSorter) sort(rows []int32, keys [][]float64) {
	if len(rows) <= insertionSortRows {
		insertionSort(rows, keys)
		return
	}
	key := keys[len(keys)-1]
	tiesMatter := len(keys) > 1
	if countInOrder(rows, key, tiesMatter) == len(rows) {
		return
	}
	if allTie(rows, key) {
		s.sort(rows, keys[:len(keys)-1])
		return
	}
	scale := scaleFor(rows, key)
	s.sortByGrade(rows, key, scale)
	for {
		at := countInOrder(rows, key, tiesMatter)
		if at == len(rows) {
			return
		}
		start, end := scale.runAround(at, rows, key)
		s.sort(rows[start:end], keys)
		rows = rows[end:]
	}
}

// countInOrder returns how many leading rows have no larger key than the row before. If tiesMatter is set, each must
// have a smaller key.
func countInOrder(rows []int32, key []float64, tiesMatter bool) int {
	previous := math.NaN() // so that the first row counts
	for i, row := range rows {
		x := key[row]
		if x > previous || tiesMatter && x == previous {
			return i
		}
		previous = x
	}
	return len(rows)
}

func allTie(rows []int32, key []float64) bool {
	first := key[rows[0]]
	for _, row := range rows {
		if key[row] != first {
			return false
		}
	}
	return true
}

// sortByGrade is the radix sort itself. It works on words that have a grade in their upper half, and a row in their
// lower half.
func (s *radixSorter) sortByGrade(rows []int32, key []float64, scale scale) {
	n := len(rows)
	digits := 1 << scale.digitBits
	if s.words == nil {
		s.words = s.arena.Words(2 * n)
		s.tables = s.arena.Ints(2 * digits)
	}
	graded, byLowDigit := s.words[:n], s.words[n:2*n]
	clear(s.tables[:2*digits])
	low, high := s.tables[:digits], s.tables[digits:2*digits]

	scale.gradeAll(graded, rows, key)
	countDigits(graded, low, high, scale.digitBits)
	if int(high[1]) == n { // every high digit is 0, as for a key that is a flag
		distribute(rows, graded, low, 32)
		return
	}
	distribute(byLowDigit, graded, low, 32)
	distribute(rows, byLowDigit, high, 32+scale.digitBits)
}

// countDigits sets low[d] to the number of grades whose low digit is less than d, and likewise high[d]. Both must
// start as zeros.
func countDigits(graded []uint64, low, high []int32, digitBits int) {
	mask := uint64(len(low) - 1)
	high = high[:len(low)]
	for _, word := range graded {
		grade := word >> 32
		low[grade&mask]++
		high[grade>>(digitBits&63)]++
	}
	var lowSum, highSum int32
	for d := range low {
		low[d], lowSum = lowSum, lowSum+low[d]
		high[d], highSum = highSum, highSum+high[d]
	}
}

// distribute copies words, or only their rows, in order of the digit that begins at the given bit. next has the first
// position for each digit.
func distribute[T uint64 | int32](to []T, words []uint64, next []int32, bit int) {
	mask := uint64(len(next) - 1)
	place := func(word uint64) int32 {
		digit := word >> (bit & 63) & mask
		at := next[digit]
		next[digit] = at + 1
		return at
	}
	// A read of next stalls until the CPU knows where the earlier words go. Placing four words at once stalls less often.
	for ; len(words) >= 4; words = words[4:] {
		a, b, c, d := place(words[0]), place(words[1]), place(words[2]), place(words[3])
		to[a], to[b], to[c], to[d] = T(words[0]), T(words[1]), T(words[2]), T(words[3])
	}
	for _, word := range words {
		to[place(word)] = T(word)
	}
}

// scale rounds keys to grades. A larger key has a lower grade, or the same grade.
//
// It works on magnitudes: the bits of a float without its sign, which rise with the float's size. Most of their range
// lies between zero and the smallest key that is not zero, so the scale leaves that gap out.
type scale struct {
	gap       int64 // is taken from every magnitude but that of zero
	top       int64 // the largest magnitude, less the gap
	dropped   int   // how many bits the rounding drops
	digitBits int   // a grade has twice this many bits
}

// scaleFor returns a scale that spans the keys of the rows. Some key must not be zero.
func scaleFor(rows []int32, key []float64) scale {
	var largest, signs uint64
	gap := uint64(math.MaxUint64)
	for _, row := range rows {
		b := math.Float64bits(key[row])
		signs |= b
		magnitude := b & math.MaxInt64
		largest = max(largest, magnitude)
		gap = min(gap, magnitude-1) // zero wraps around, and so does not count
	}
	top := largest - gap
	span := top << (signs >> 63) // negative keys need as much room again
	digitBits := min(max(bits.Len(uint(len(rows)))-1, minDigitBits), maxDigitBits)
	return scale{gap: int64(gap), top: int64(top), dropped: max(bits.Len64(span)-2*digitBits, 0), digitBits: digitBits}
}

func (s scale) grade(x float64) uint64 {
	b := int64(math.Float64bits(x))
	size := max(b&math.MaxInt64-s.gap, 0)
	sign := b >> 63
	signed := (size ^ sign) - sign // -size if x is negative
	return uint64(s.top-signed) >> (s.dropped & 63)
}

// gradeAll makes a word of each row and its grade. The loop would run out of registers if it were inlined.
//
//go:noinline
func (s scale) gradeAll(words []uint64, rows []int32, key []float64) {
	words = words[:len(rows)]
	for i, row := range rows {
		words[i] = s.grade(key[row])<<32 | uint64(row)
	}
}

// runAround returns the bounds of the run of rows that have the same grade as rows[at].
func (s scale) runAround(at int, rows []int32, key []float64) (start, end int) {
	grade := s.grade(key[rows[at]])
	start, end = at, at+1
	for start > 0 && s.grade(key[rows[start-1]]) == grade {
		start--
	}
	for end < len(rows) && s.grade(key[rows[end]]) == grade {
		end++
	}
	return start, end
}

func insertionSort(rows []int32, keys [][]float64) {
	key := keys[len(keys)-1]
	earlier := keys[:len(keys)-1]
	for i, row := range rows {
		for ; i > 0; i-- {
			above := rows[i-1]
			if key[row] < key[above] || key[row] == key[above] && !outranks(row, above, earlier) {
				break
			}
			rows[i] = above
		}
		rows[i] = row
	}
}

// outranks reports whether the keys put row a strictly before row b.
func outranks(a, b int32, keys [][]float64) bool {
	for i := len(keys) - 1; i >= 0; i-- {
		if x, y := keys[i][a], keys[i][b]; x != y {
			return x > y
		}
	}
	return false
}
