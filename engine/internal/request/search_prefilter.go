package request

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
	"github.com/recod/recod/vectors"
)

// longestPrefilterInputs bounds the bytes by which an index remembers a prefilter.
const longestPrefilterInputs = 512

// prefilter returns the part of the condition whose verdicts the index can remember. It returns the zero Prefilter if there is no
// such part, or if this request's inputs to it are unknown or long.
func (f *searchFilter) prefilter() vectors.Prefilter {
	p := f.source.Where().Prefilter
	if p == nil {
		return vectors.Prefilter{}
	}
	inputs := f.request.arena.Bytes(longestPrefilterInputs)[:0]
	for _, x := range p.Inputs {
		inputs = appendInput(inputs, f.Scalar(x))
		if len(inputs) > longestPrefilterInputs || f.Unknown(x, expression.OneRow, expression.NeedValues) != nil {
			return vectors.Prefilter{}
		}
	}
	filter := func(items []vectors.Item, isAllowed []bool) error {
		return f.decideByLabel(&f.prefilterVerdicts, f.evaluatePrefilter, items, isAllowed)
	}
	return vectors.Prefilter{Filter: filter, Condition: p, Inputs: inputs}
}

// evaluatePrefilter refuses the items at which the prefilter is false. It leaves an error or an undecided item to the whole condition.
func (f *searchFilter) evaluatePrefilter(items []vectors.Item, isAllowed []bool) error {
	result := f.run(f.source.Where().Prefilter.Program, items)
	if errors.Is(result.Err, expression.ErrOutOfTime) {
		return vectors.ErrOutOfTime
	}
	for i := range items {
		isAllowed[i] = result.Fault(int32(i)) != expression.OK || result.Nums[i] != 0
	}
	return nil
}

// appendInput encodes a value that is not a vector. Different values of one type have different encodings, and none starts with another.
func appendInput(b []byte, v value.Value) []byte {
	b = append(b, byte(value.Bit(v.Nil)))
	list, isList := v.Ref.(*value.List)
	if !isList {
		return appendTextAndNumber(b, v.Text, v.Num)
	}
	b = binary.AppendUvarint(b, uint64(list.Len()))
	for i := 0; i < list.Len() && len(b) <= longestPrefilterInputs; i++ {
		e := list.Entries()[i]
		b = appendTextAndNumber(b, e.ID, e.Score)
	}
	return b
}

func appendTextAndNumber(b []byte, text string, number float64) []byte {
	b = binary.AppendUvarint(b, uint64(len(text)))
	b = append(b, text...)
	return binary.BigEndian.AppendUint64(b, math.Float64bits(number))
}
