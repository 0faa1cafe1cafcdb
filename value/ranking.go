package value

import (
	"math"
	"math/bits"
)

// Ranking returns rows in the order of a stack of sort keys, and sorts only as far as it is read.
//
// It is a lazy bucket sort. The rows are partitioned into about as many buckets as there are rows, and each bucket is
// partitioned again when the reader reaches it. That takes a fraction of the time of a comparison sort or a heap.
type Ranking struct {
	arena      *Arena
	rows       []int32
	read       int         // how many rows Next has returned
	sorted     int         // how many leading rows are in their final order
	partitions []partition // a stack: each partition splits one bucket of the partition before
}

// partition is a run of rows that has been split into buckets. The buckets are in order, but the rows within each
// bucket are not.
type partition struct {
	start int         // the position of the run in Ranking.rows
	ends  []int32     // where each bucket that is still unsorted ends, counted from start
	keys  [][]float64 // the keys to sort those buckets by
}

// insertionSortRows is the most rows that are sorted by insertion instead of being partitioned.
const insertionSortRows = 12

// Start begins to rank rows, and does not change the slice. Each key is indexed by row, puts larger values first, and
// must hold no NaN. The last key decides, and ties fall to the key before. Rows that tie on every key keep their order.
func (r *Ranking) Start(a *Arena, rows []int32, keys ...[]float64) {
	*r = Ranking{arena: a, rows: rows, sorted: len(rows), partitions: r.partitions[:0]}
	if len(keys) > 0 {
		r.rows = a.CopyOf(rows)
		r.sorted = 0
		r.order(len(rows), keys)
	}
}

// Next returns the best row that it has not returned yet. ok is false when no rows are left.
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

// sortMore sorts or partitions the next bucket. It takes the following buckets too, while they all fit one insertion
// sort.
func (r *Ranking) sortMore() {
	p := &r.partitions[len(r.partitions)-1]
	taken := 1
	for taken < len(p.ends) && p.start+int(p.ends[taken])-r.sorted <= insertionSortRows {
		taken++
	}
	end := p.start + int(p.ends[taken-1])
	keys := p.keys
	p.ends = p.ends[taken:]
	if len(p.ends) == 0 {
		r.partitions = r.partitions[:len(r.partitions)-1]
	}
	r.order(end, keys)
}

// order sorts the rows from r.sorted up to end or, if they are many, partitions them.
func (r *Ranking) order(end int, keys [][]float64) {
	rows := r.rows[r.sorted:end]
	for ; len(rows) > insertionSortRows && len(keys) > 0; keys = keys[:len(keys)-1] {
		if ends := r.partition(rows, keys[len(keys)-1]); ends != nil {
			r.partitions = append(r.partitions, partition{r.sorted, ends, keys})
			return
		}
	}
	if len(keys) > 0 {
		insertionSort(rows, keys)
	}
	r.sorted = end
}

// partition groups rows into buckets by key, in place, and returns where each bucket ends. It returns nil if all the
// rows have the same key.
func (r *Ranking) partition(rows []int32, key []float64) (ends []int32) {
	lowest := uint64(math.MaxUint64)
	highest := uint64(0)
	for _, row := range rows {
		place := descending(key[row])
		lowest = min(lowest, place)
		highest = max(highest, place)
	}
	if lowest == highest {
		return nil
	}
	shift := max(bits.Len64(highest-lowest)-bits.Len(uint(len(rows)/2)), 0) & 63
	ends = r.arena.Ints(int((highest-lowest)>>shift) + 1)
	buckets := r.arena.Ints(len(rows))
	clear(ends)
	for i, row := range rows {
		buckets[i] = int32((descending(key[row]) - lowest) >> shift)
		ends[buckets[i]]++
	}
	start := int32(0)
	for bucket, count := range ends {
		ends[bucket] = start
		start += count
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

// outranks reports whether the keys put row a strictly before row b.
func outranks(a, b int32, keys [][]float64) bool {
	for i := len(keys) - 1; i >= 0; i-- {
		if x, y := keys[i][a], keys[i][b]; x != y {
			return x > y
		}
	}
	return false
}
