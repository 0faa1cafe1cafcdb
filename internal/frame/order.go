package frame

import (
	"math"
	"math/bits"
)

// sortRows puts rows in the order of a stack of keys, and keeps that of ties. It deals them into
// about as many buckets as there are rows, and then does the same within each bucket, which takes a
// fraction of the time of comparing them. spare is as long as rows. Ranking gives the same order, and is
// quicker where only the first few are wanted.
func (f *Frame) sortRows(rows, spare []int32, keys [][]float64) {
	const few = 12
	if len(keys) == 0 {
		return
	} else if len(rows) <= few {
		insertionSort(rows, keys)
		return
	}
	key := keys[len(keys)-1]
	least, most := uint64(math.MaxUint64), uint64(0)
	for _, row := range rows {
		least, most = min(least, descending(key[row])), max(most, descending(key[row]))
	}
	if least == most {
		f.sortRows(rows, spare, keys[:len(keys)-1])
		return
	}

	shift := max(bits.Len64(most-least)-bits.Len(uint(len(rows))), 0)
	ends := f.Arena.Ints(int((most-least)>>shift) + 2)
	clear(ends)
	for _, row := range rows {
		ends[(descending(key[row])-least)>>shift+1]++
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	for _, row := range rows {
		bucket := (descending(key[row]) - least) >> shift
		spare[ends[bucket]] = row
		ends[bucket]++
	}
	copy(rows, spare)
	start := int32(0)
	for _, end := range ends {
		if end-start > 1 {
			f.sortRows(rows[start:end], spare[start:end], keys)
		}
		start = end
	}
}

// descending returns an integer that falls as x rises.
func descending(x float64) uint64 {
	b := math.Float64bits(x + 0) // adding 0 turns -0 into 0
	return b ^ (^uint64(int64(b)>>63) >> 1)
}

func insertionSort(rows []int32, keys [][]float64) {
	for i, row := range rows {
		for ; i > 0 && outranks(row, rows[i-1], keys, false); i-- {
			rows[i] = rows[i-1]
		}
		rows[i] = row
	}
}

// outranks reports whether row a comes before row b; or onTie, if no key tells them apart.
func outranks(a, b int32, keys [][]float64, onTie bool) bool {
	for i := len(keys) - 1; i >= 0; i-- {
		if x, y := keys[i][a], keys[i][b]; x != y {
			return x > y
		}
	}
	return onTie
}
