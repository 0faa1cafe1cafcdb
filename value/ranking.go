package value

import (
	"math"
	"math/bits"
)

// Ranking gives rows in the order of a stack of keys, and sorts no further than it is read.
//
// It deals the rows into about as many buckets as there are rows, and then does the same within each bucket
// that is reached. That takes a fraction of the time of comparing them, even in a heap.
type Ranking struct {
	arena        *Arena
	rows         []int32
	read, sorted int    // how many of the rows are
	deals        []deal // each of a bucket of the one before
}

// deal is a run of rows whose buckets are in order, but not what is in each.
type deal struct {
	start int
	ends  []int32 // of the buckets that are still to be sorted, from start
	keys  [][]float64
}

// few rows are sorted by insertion.
const few = 12

// Start ranks rows, and leaves them as they are. The keys are by row, larger first, and never NaN. The last
// decides, ties fall to the one before, and rows that none tells apart keep their order.
func (r *Ranking) Start(a *Arena, rows []int32, keys ...[]float64) {
	*r = Ranking{arena: a, rows: rows, sorted: len(rows), deals: r.deals[:0]}
	if len(keys) > 0 {
		r.rows = a.CopyOf(rows)
		r.sorted = 0
		r.order(len(rows), keys)
	}
}

// Next returns the best row that has not been returned.
func (r *Ranking) Next() (row int32, ok bool) {
	if r.read == len(r.rows) {
		return 0, false
	}
	r.read++
	return r.First(r.read)[r.read-1], true
}

// First returns the best n rows, or all if there are fewer.
func (r *Ranking) First(n int) []int32 {
	n = min(n, len(r.rows))
	for r.sorted < n {
		r.sortMore()
	}
	return r.rows[:n:n]
}

// sortMore takes the next bucket, with those that follow as long as they make few rows in all.
func (r *Ranking) sortMore() {
	d := &r.deals[len(r.deals)-1]
	taken := 1
	for taken < len(d.ends) && d.start+int(d.ends[taken])-r.sorted <= few {
		taken++
	}
	end := d.start + int(d.ends[taken-1])
	keys := d.keys
	d.ends = d.ends[taken:]
	if len(d.ends) == 0 {
		r.deals = r.deals[:len(r.deals)-1]
	}
	r.order(end, keys)
}

// order sorts or deals the rows from the last that is sorted up to end.
func (r *Ranking) order(end int, keys [][]float64) {
	rows := r.rows[r.sorted:end]
	for ; len(rows) > few && len(keys) > 0; keys = keys[:len(keys)-1] {
		if ends := r.deal(rows, keys[len(keys)-1]); ends != nil {
			r.deals = append(r.deals, deal{r.sorted, ends, keys})
			return
		}
	}
	if len(keys) > 0 {
		insertionSort(rows, keys)
	}
	r.sorted = end
}

// deal returns where each bucket ends, or nil if the key is the same for all the rows.
func (r *Ranking) deal(rows []int32, key []float64) (ends []int32) {
	least := uint64(math.MaxUint64)
	most := uint64(0)
	for _, row := range rows {
		place := descending(key[row])
		least = min(least, place)
		most = max(most, place)
	}
	if least == most {
		return nil
	}
	shift := max(bits.Len64(most-least)-bits.Len(uint(len(rows)/2)), 0) & 63
	ends, buckets := r.arena.Ints(int((most-least)>>shift)+1), r.arena.Ints(len(rows))
	clear(ends)
	for i, row := range rows {
		buckets[i] = int32((descending(key[row]) - least) >> shift)
		ends[buckets[i]]++
	}
	start := int32(0)
	for bucket, count := range ends {
		ends[bucket] = start
		start = start + count
	}
	for i, row := range r.arena.CopyOf(rows) {
		end := &ends[buckets[i]]
		rows[*end] = row
		*end++
	}
	return ends
}

// descending returns an integer that falls as x rises.
func descending(x float64) uint64 {
	b := math.Float64bits(x + 0) // adding 0 turns -0 into 0
	return b ^ (^uint64(int64(b)>>63) >> 1)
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

func outranks(a, b int32, keys [][]float64) bool {
	for i := len(keys) - 1; i >= 0; i-- {
		if x, y := keys[i][a], keys[i][b]; x != y {
			return x > y
		}
	}
	return false
}
