package expression

import (
	"math/rand/v2"
	"testing"

	"github.com/recod/recod/value"
)

// columnsEnv hands out ready columns, so that only the expression is timed.
type columnsEnv struct {
	*world
	numbers value.Column
}

func (e columnsEnv) Column(*Variable, []int32) value.Column { return e.numbers }

func BenchmarkScore400Items(b *testing.B) {
	const items = 400
	env := columnsEnv{&world{}, value.Heap.NewColumn(value.NumberType, items)}
	for i := range items {
		env.numbers.Nums[i] = rand.Float64()
	}
	for _, name := range []string{"a", "b", "c"} {
		env.add(name, value.NumberType, true)
	}
	for name, vmOnly := range map[string]bool{"columns": false, "vm": true} {
		b.Run(name, func(b *testing.B) {
			p, _ := Compile("a * 0.7 + b * 0.3 + 1 / (1 + c)", Options{Scope: env, vmOnly: vmOnly})
			m, rows := env.machine(), value.Heap.Sequence(items)
			b.ReportAllocs()
			for b.Loop() {
				m.Arena.Reset()
				if result := m.Eval(p, env, items, rows, NeedNothing); result.ByRow != nil {
					b.Fatal(result.Err)
				}
			}
		})
	}
}
