package host

import (
	"math"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/value"
)

// fingerprint returns a hash of a batch's data, by which the host recognizes a repeat of one user's request. The hash ignores
// what changes from moment to moment: the order of the items, times, the seed, and the last digits of fractions such as
// ages. It is 0 for an exchange that is not a call.
func fingerprint(x abi.Exchange) uint64 {
	call, ok := x.(*abi.Call)
	if !ok {
		return 0
	}
	// The hashes of the rows are added up, so that their order does not matter.
	var sum uint64
	for _, row := range call.Rows {
		sum += mix(value.Hash(call.IDs[row]), coarseBits(call.Scores[row]))
	}
	for i := range call.Values {
		v := &call.Values[i]
		var column uint64
		for _, row := range v.Rows {
			column += mix(0, hashCell(&v.Column, row))
		}
		sum = mix(sum, column)
	}
	return sum
}

// hashCell returns the fingerprint of one row of a column.
func hashCell(c *value.Column, row int32) (hash uint64) {
	switch c.Type {
	case value.TimeType:
		return 0
	case value.NumberType, value.FlagType:
		return coarseBits(c.Nums[row])
	case value.TextType:
		return value.Hash(c.Texts[row])
	}
	switch cell := c.Refs[row].(type) {
	case *value.List:
		for _, entry := range cell.Entries() {
			hash = mix(hash, value.Hash(entry.ID))
		}
	case []float64:
		for _, x := range cell {
			hash = mix(hash, coarseBits(x))
		}
	}
	return hash
}

// coarseBits returns the bits of x. A whole number keeps all its bits, because it may be an id. A fraction keeps only its
// first two or three significant digits.
func coarseBits(x float64) uint64 {
	const droppedBits = 44 // of the 52 in the mantissa
	if x == math.Trunc(x) {
		return math.Float64bits(x)
	}
	return math.Float64bits(x) >> droppedBits
}

// mix combines a hash with the next value. The order of the values matters.
func mix(hash, next uint64) uint64 {
	const multiplier = 0x9e3779b97f4a7c15 // 2^64 divided by the golden ratio
	hash = (hash + 1) * multiplier
	hash = (hash ^ next ^ next>>32) * multiplier
	return hash ^ hash>>32
}
