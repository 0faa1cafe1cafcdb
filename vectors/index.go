// Package vectors finds the vectors that are nearest to a query, among millions that are held in memory.
//
// Each number is kept as an 8-bit code and a 16-bit remainder, which together are as precise as a float32. A search scans the codes,
// which bound every score. It then computes the exact scores of the few vectors whose bounds leave them a chance. So a scan misses
// nothing. A large index is also divided into partitions, and a search then scans only the promising partitions.
package vectors

import (
	"math/bits"
	"slices"

	"github.com/recod/recod/value"
)

// Metric is how the nearness of two vectors is scored.
type Metric uint8

// The metrics.
const (
	Cosine Metric = iota
	Dot
)

// MetricNames has the name of each Metric in rule files.
var MetricNames = []string{"cosine", "dot"}

func (m Metric) String() string { return MetricNames[m] }

// Index is a set of vectors of one length. It never changes, so searches need no lock. The zero Index is empty.
type Index struct {
	// parts starts with the segment that was built from all the vectors. The later parts have the changes since then.
	parts []part
}

// part is a segment, without the rows that have since been removed or replaced.
type part struct {
	*segment
	removed bitset // nil if no row has been
	live    int
}

func partOf(s *segment) part { return part{segment: s, live: s.rows} }

// find returns the row that has an id, or -1.
func (p *part) find(id string) int {
	row := p.ids.find(id)
	if row >= 0 && p.removed.has(row) {
		return -1
	}
	return row
}

// Len returns the number of vectors.
func (x *Index) Len() (count int) {
	for _, p := range x.parts {
		count += p.live
	}
	return count
}

// Dimensions returns how many numbers each vector has, or 0 if the index is empty.
func (x *Index) Dimensions() int {
	if len(x.parts) == 0 {
		return 0
	}
	return x.parts[0].length
}

// Bytes returns the memory that the index takes.
func (x *Index) Bytes() (total int) {
	for _, p := range x.parts {
		total += p.bytes() + 8*len(p.removed)
	}
	return total
}

// EstimateBytes returns about how much memory an index takes, if its ids have the given total length.
func EstimateBytes(count, length, idBytes int) int {
	const bytesPerRow = 30 // the scale, the norm, the label, and the place of the id
	return count*(3*strideFor(length)+bytesPerRow) + idBytes
}

// Item returns what a Filter would be told about an id, and whether the index has a vector for it.
func (x *Index) Item(id string) (_ Item, found bool) {
	for _, p := range x.parts {
		if row := p.find(id); row >= 0 {
			return Item{id, p.labels[row]}, true
		}
	}
	return Item{}, false
}

// Mean returns the average of the vectors that the index has for some ids, or nil if it has none of them.
func (x *Index) Mean(a *value.Arena, ids []value.Entry) []float64 {
	mean := a.Nums(x.Dimensions())
	clear(mean)
	found := 0
	for _, e := range ids {
		for _, p := range x.parts {
			if row := p.find(e.ID); row >= 0 {
				p.addTo(mean, row, float64(p.norms[row]))
				found++
			}
		}
	}
	if found == 0 {
		return nil
	}
	for i := range mean {
		mean[i] /= float64(found)
	}
	return mean
}

// Without returns an index that lacks some ids.
func (x *Index) Without(ids []string) *Index {
	changed := &Index{}
	for _, p := range x.parts {
		isShared := true
		for _, id := range ids {
			row := p.find(id)
			if row < 0 {
				continue
			}
			if isShared {
				p.removed = p.removed.copyFor(p.rows)
				isShared = false
			}
			p.removed.add(row)
			p.live--
		}
		if p.live > 0 {
			changed.parts = append(changed.parts, p)
		}
	}
	return changed
}

// With returns an index that also has a Builder's vectors, which no partition covers. The index must lack their ids, and
// must be empty or have their length. The Builder cannot be used afterwards.
func (x *Index) With(b *Builder) *Index {
	parts := slices.Clone(x.parts)
	// Merging parts of like size keeps the parts few, and copies each row only a few times.
	for len(parts) > 1 && parts[len(parts)-1].live <= 2*b.Len() {
		b.addLive(parts[len(parts)-1])
		parts = parts[:len(parts)-1]
	}
	if b.Len() > 0 {
		parts = append(parts, partOf(b.seal()))
	}
	return &Index{parts}
}

// bitset is a set of rows.
type bitset []uint64

func (s bitset) has(row int) bool { return s != nil && s[row/64]&(1<<(row%64)) != 0 }

func (s bitset) add(row int) { s[row/64] |= 1 << (row % 64) }

// copyFor returns a copy of the set that has room for a number of rows.
func (s bitset) copyFor(rows int) bitset {
	copied := make(bitset, rows/64+1)
	copy(copied, s)
	return copied
}

// eachBit calls do with the position of each bit that is set.
func eachBit(mask uint64, do func(position int)) {
	for ; mask != 0; mask &= mask - 1 {
		do(bits.TrailingZeros64(mask))
	}
}
