package steps

import (
	"encoding/binary"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/value"
)

// point is the value by which diversify compares an item: a direction, or a set of tags. The zero point has a
// similarity of 0 to every point.
type point struct {
	unit []float64 // a vector of length 1
	tags []int32   // the digests of the tags, sorted
}

// pointAt returns the point of the item at row. A text counts as one tag.
func pointAt(a *value.Arena, by *value.Column, row int32) point {
	switch v := by.At(row); {
	case v.Nil:
		return point{}
	case by.Type == value.VectorType:
		vector := v.Ref.([]float64)
		return pointTowards(append(a.Nums(len(vector))[:0], vector...))
	case by.Type == value.ListType:
		tags := a.Ints(v.List().Len())
		for i, e := range v.List().Entries() {
			tags[i] = int32(digest(e.ID))
		}
		slices.Sort(tags)
		return point{tags: slices.Compact(tags)}
	case v.Text != "":
		return point{tags: append(a.Ints(1)[:0], int32(digest(v.Text)))}
	}
	return point{}
}

// pointTowards returns the point in the direction of vector, which it scales in place.
func pointTowards(vector []float64) point {
	scale := 1 / floats.Norm(vector, 2)
	if scale == 0 || !value.Finite(scale) {
		return point{}
	}
	floats.Scale(scale, vector)
	return point{unit: vector}
}

// note encodes a point for a cursor: one byte for each dimension, or the digest of each tag.
func (p point) note() string {
	var note []byte
	largest := floats.Norm(p.unit, math.Inf(1))
	for _, x := range p.unit {
		note = append(note, byte(int8(math.Round(math.MaxInt8*x/largest))))
	}
	for _, tag := range p.tags {
		note = binary.LittleEndian.AppendUint32(note, uint32(tag))
	}
	return string(note)
}

// pointFromNote decodes the result of point.note. t is the type of the step's `by` expression.
func pointFromNote(a *value.Arena, note string, t value.Type) point {
	if t == value.VectorType {
		vector := a.Nums(len(note))
		for i := range vector {
			vector[i] = float64(int8(note[i]))
		}
		return pointTowards(vector)
	}
	tags := a.Ints(len(note) / digestBytes)
	for i := range tags {
		tags[i] = int32(binary.LittleEndian.Uint32([]byte(note[i*digestBytes:][:digestBytes])))
	}
	slices.Sort(tags)
	return point{tags: slices.Compact(tags)}
}

// similarities returns the cosine similarity of points[at] to each of the points.
func similarities(a *value.Arena, points []point, at int) []float64 {
	p := points[at]
	all := a.Nums(len(points))
	for i, q := range points {
		all[i] = 0
		if len(p.unit) > 0 && len(p.unit) == len(q.unit) {
			all[i] = floats.Dot(p.unit, q.unit)
		} else if n := len(p.tags) * len(q.tags); n > 0 {
			all[i] = float64(inCommon(p.tags, q.tags)) / math.Sqrt(float64(n))
		}
	}
	return all
}

// inCommon counts the elements that two sorted slices share.
func inCommon(a, b []int32) (n int) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			n++
			a = a[1:]
			b = b[1:]
		}
	}
	return n
}
