package vectors

import (
	"context"
	"fmt"
	"math"

	"github.com/recod/recod/internal/limit"
)

// segment is a set of vectors that never changes.
type segment struct {
	// matrix has each vector divided by its norm.
	matrix
	// norms are the vectors' own for the metric Cosine, and 1 for Dot.
	norms      []float32
	labels     []uint32
	ids        idTable
	metric     Metric
	partitions *partitions // nil for a segment that is scanned whole
	prefilters *recentPrefilters
}

func (s *segment) bytes() int {
	return s.matrix.bytes() + 4*cap(s.norms) + 4*cap(s.labels) + s.ids.bytes() + s.partitions.bytes()
}

// Check returns an error if no index could hold a vector.
func Check(vector []float64) error {
	if len(vector) > limit.VectorLength {
		return fmt.Errorf("it has %d numbers, and the limit is %d", len(vector), limit.VectorLength)
	}
	for _, x := range vector {
		if !(math.Abs(x) <= limit.VectorNumber) { // NaN too
			return fmt.Errorf("it has the number %v, and the limit is ±%v", x, limit.VectorNumber)
		}
	}
	return nil
}

// Builder collects vectors of one length.
type Builder struct {
	segment
	names []string // the id of each row
}

// NewBuilder returns a Builder that has room for capacity vectors, and grows past that.
func NewBuilder(metric Metric, length, capacity int) *Builder {
	return &Builder{
		segment{matrix: newMatrix(length, capacity), metric: metric, norms: make([]float32, 0, capacity), labels: make([]uint32, 0, capacity)},
		make([]string, 0, capacity),
	}
}

// Len returns the number of vectors that have been added.
func (b *Builder) Len() int { return b.rows }

// Add adds a vector that has the Builder's length and passes [Check], under an id that is new. A search gives the label
// to its filter. A vector of zeros has no cosine, so that metric leaves it out.
func (b *Builder) Add(id string, vector []float64, label uint32) {
	norm := 1.0
	if b.metric == Cosine {
		norm = math.Sqrt(squaredNorm(vector))
	}
	if norm >= negligible {
		b.add(vector, norm)
		b.describe(id, float32(norm), label)
	}
}

// describe completes the last row.
func (b *Builder) describe(id string, norm float32, label uint32) {
	b.names = append(b.names, id)
	b.norms = append(b.norms, norm)
	b.labels = append(b.labels, label)
}

// addLive adds the rows of a part that have not been removed.
func (b *Builder) addLive(p part) {
	for row := range p.rows {
		if !p.removed.has(row) {
			b.grow(1)
			b.copyRow(b.rows-1, &p.matrix, row)
			b.describe(p.ids.at(row), p.norms[row], p.labels[row])
		}
	}
}

// Index returns an index of the vectors, with partitions if they are many. The Builder cannot be used afterwards. The only
// error is that of ctx.
func (b *Builder) Index(ctx context.Context) (*Index, error) {
	if b.rows > ExactUpTo {
		if err := b.partition(ctx); err != nil {
			return nil, err
		}
	}
	return new(Index).With(b), nil
}

func (b *Builder) seal() *segment {
	s := b.segment
	s.pad()
	s.norms = trimmed(s.norms)
	s.labels = trimmed(s.labels)
	s.ids = newIDTable(b.names)
	s.prefilters = new(recentPrefilters)
	return &s
}

// reorder moves each row to its destination. It works in place, since a copy would double the memory.
func (b *Builder) reorder(destinations []int32) {
	spare := newMatrix(b.length, 1)
	spare.grow(1)
	for row := range destinations {
		for to := int(destinations[row]); to != row; to = int(destinations[row]) {
			spare.copyRow(0, &b.matrix, to)
			b.copyRow(to, &b.matrix, row)
			b.copyRow(row, &spare, 0)
			swap(b.names, row, to)
			swap(b.norms, row, to)
			swap(b.labels, row, to)
			swap(destinations, row, to)
		}
	}
}

func swap[T any](s []T, i, j int) { s[i], s[j] = s[j], s[i] }
