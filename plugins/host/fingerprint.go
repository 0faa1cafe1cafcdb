package host

import (
	"math"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/value"
)

// fingerprint identifies the data of a batch, so that it is known when one user's request comes again.
// It ignores what changes from moment to moment: the order of the items, times, the seed, and the last
// digits of fractions such as ages.
func fingerprint(x abi.Exchange) uint64 {
	call, ok := x.(*abi.Call)
	if !ok {
		return 0
	}
	var sum uint64
	for _, row := range call.Rows {
		sum += mix(value.Hash(call.IDs[row]), roughly(call.Scores[row]))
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

func hashCell(c *value.Column, row int32) (hash uint64) {
	switch c.Type {
	case value.TimeType:
		return 0
	case value.NumberType, value.FlagType:
		return roughly(c.Nums[row])
	case value.TextType:
		return value.Hash(c.Texts[row])
	}
	switch cell := c.Refs[row].(type) {
	case *value.List:
		for _, entry := range cell.Entries {
			hash = mix(hash, value.Hash(entry.ID))
		}
	case []float64:
		for _, x := range cell {
			hash = mix(hash, roughly(x))
		}
	}
	return hash
}

// roughly returns the bits of a whole number, which may be an id, or the first two or three digits of a fraction.
func roughly(x float64) uint64 {
	const lastBits = 44
	if x == math.Trunc(x) {
		return math.Float64bits(x)
	}
	return math.Float64bits(x) >> lastBits
}

func mix(hash, next uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	hash = (hash + 1) * odd
	hash = (hash ^ next ^ next>>32) * odd
	return hash ^ hash>>32
}
