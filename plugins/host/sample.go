package host

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

var sampleWords = strings.Fields("night river garden last quiet summer city story lost golden winter road house secret island 长安 故事")

// Sample returns a call with a batch of made-up items, to try a plugin on. Only its times vary from run to run.
func Sample(d *abi.Description, items int, options []abi.Value) *abi.Call {
	s := sampler{rand.New(rand.NewPCG(1, 1)), time.Now()}
	c := &abi.Call{Description: d, Arena: &value.Arena{}, Now: s.now, Seed: 1, Rows: value.Heap.Sequence(items)}
	for i := range items {
		c.IDs = append(c.IDs, fmt.Sprint("v", 10_000+i))
		c.Scores = append(c.Scores, 1/float64(i+1))
	}
	for _, input := range d.Inputs {
		v := abi.Value{Name: input.Name, Column: value.Heap.NewColumn(input.Type, items), Rows: c.Rows}
		if input.Once {
			v.Rows = expression.OneRow
		}
		for _, row := range v.Rows {
			v.Set(value.Heap, row, s.value(input.Type))
		}
		c.Values = append(c.Values, v)
	}
	c.Values = append(c.Values, options...)
	return c
}

type sampler struct {
	*rand.Rand
	now time.Time
}

func (s sampler) value(t value.Type) value.Value {
	word := func() string { return sampleWords[s.IntN(len(sampleWords))] }
	switch t {
	case value.TextType:
		return value.Value{Text: word() + " " + word() + " " + word()}
	case value.FlagType:
		return value.OfFlag(s.IntN(2) == 0)
	case value.TimeType:
		return value.OfTime(s.now.Add(-time.Duration(s.IntN(30*24)) * time.Hour))
	case value.ListType:
		return value.Value{Ref: value.Heap.Unscored([]string{word(), word(), word()})}
	case value.VectorType:
		vector := make([]float64, 8)
		for i := range vector {
			vector[i] = s.NormFloat64()
		}
		return value.Value{Ref: vector}
	}
	return value.Value{Num: s.Float64()}
}
