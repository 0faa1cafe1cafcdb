package frame

// Ranking gives a frame's rows in order, and sorts no further than it is read.
type Ranking struct {
	rows    []int32
	earlier [][]float64 // the keys that break ties
	heap    []ranked    // empty if the rows are in order already
}

type ranked struct {
	key      float64
	position int32 // in rows, which is the last tie-break
}

// Ranking starts reading the rows in order. It is valid until the frame changes or is read again.
func (f *Frame) Ranking() *Ranking {
	r := &f.ranking
	*r = Ranking{rows: f.rows}
	if len(f.keys) == 0 {
		return r
	}
	last := len(f.keys) - 1
	r.earlier, r.heap = f.keys[:last], f.heap[:0]
	for i, row := range f.rows {
		r.heap = append(r.heap, ranked{f.keys[last][row], int32(i)})
	}
	f.heap = r.heap
	for i := len(r.heap)/2 - 1; i >= 0; i-- {
		r.siftDown(i)
	}
	return r
}

// Next returns the best row that has not been returned.
func (r *Ranking) Next() (row int32, ok bool) {
	if len(r.heap) == 0 {
		if len(r.rows) == 0 {
			return 0, false
		}
		row, r.rows = r.rows[0], r.rows[1:]
		return row, true
	}
	last := len(r.heap) - 1
	row = r.rows[r.heap[0].position]
	r.heap[0], r.heap = r.heap[last], r.heap[:last]
	if last == 0 {
		r.rows = nil
	} else {
		r.siftDown(0)
	}
	return row, true
}

// siftDown is written out because container/heap's calls would cost more than the rest of a request.
func (r *Ranking) siftDown(i int) {
	heap := r.heap
	sinking := heap[i]
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if right := child + 1; right < len(heap) {
			child += r.before(heap[right], heap[child])
		}
		if r.before(heap[child], sinking) == 0 {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = sinking
}

// before returns 1 if a comes before b, and else 0, so that choosing a child needs no branch.
func (r *Ranking) before(a, b ranked) (is int) {
	if a.key == b.key {
		return r.breakTie(a.position, b.position)
	}
	if a.key > b.key {
		is = 1
	}
	return is
}

func (r *Ranking) breakTie(a, b int32) int {
	if outranks(r.rows[a], r.rows[b], r.earlier, a < b) {
		return 1
	}
	return 0
}
