package value

import "math"

// Ranking returns rows in the order of a stack of sort keys, and sorts little further than it is read.
//
// It sorts in rounds. Each round moves the best of the unsorted rows to the front, and sorts only those.
type Ranking struct {
	arena  *Arena
	rows   []int32
	keys   [][]float64
	read   int // how many rows Next has returned
	sorted int // how many leading rows are in their final order
	round  int // the fewest rows that the next round aims for
}

// firstRoundRows is about the size of a page.
const firstRoundRows = 24

// Start begins to rank rows, and does not change the slice. Each key is indexed by row, puts larger values first, and
// must hold no NaN. The last key decides, and ties fall to the key before. Rows that tie on every key keep their order.
func (r *Ranking) Start(a *Arena, rows []int32, keys ...[]float64) {
	*r = Ranking{arena: a, rows: rows, keys: append(r.keys[:0], keys...), sorted: len(rows), round: firstRoundRows}
	if len(keys) > 0 {
		r.rows = a.CopyOf(rows)
		r.sorted = 0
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
		r.sortMore(n - r.sorted)
	}
	return r.rows[:n:n]
}

// sortMore sorts at least one more row, and usually more than are wanted.
func (r *Ranking) sortMore(wanted int) {
	wanted = max(wanted, r.round)
	r.round = 2 * wanted // so that there are few rounds, however little each one sorts
	rows := r.rows[r.sorted:]
	if len(rows) > 3*wanted {
		key := r.keys[len(r.keys)-1]
		rows = moveToFront(r.arena, rows, key, estimateCutoff(rows, key, wanted))
	}
	sorter := radixSorter{arena: r.arena}
	sorter.sort(rows, r.keys)
	r.sorted += len(rows)
}

// estimateCutoff returns the key of one of the rows, which about twice the wanted number of rows reach. It looks only
// at a sample.
func estimateCutoff(rows []int32, key []float64, wanted int) float64 {
	var best [4]int64 // in descending order
	for i := range best {
		best[i] = math.MinInt64
	}
	stride := 2 * wanted / len(best)
	for at := 0; at < len(rows); at += stride {
		// Integers have a min and a max that need no branch.
		x := flipNegative(int64(math.Float64bits(key[rows[at]])))
		for i, other := range &best {
			best[i] = max(x, other)
			x = min(x, other)
		}
	}
	return math.Float64frombits(uint64(flipNegative(best[len(best)-1])))
}

// flipNegative turns the bits of a float into an integer that rises with the float, or the other way round.
func flipNegative(bits int64) int64 { return bits ^ (bits >> 63 & math.MaxInt64) }

// moveToFront moves the rows whose key reaches the cutoff before the others, and returns them. Both groups keep their
// order.
func moveToFront(a *Arena, rows []int32, key []float64, cutoff float64) []int32 {
	others := a.Ints(len(rows))
	moved := 0
	for i, row := range rows {
		// Writing each row to both places lets the test compile to no branch.
		rows[moved] = row
		others[i-moved] = row
		if key[row] >= cutoff {
			moved++
		}
	}
	copy(rows[moved:], others)
	return rows[:moved]
}
