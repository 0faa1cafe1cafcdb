package expression

import (
	"fmt"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/recod/recod/value"
)

// This file has the functions that draw from the request's seed: random, beta and sample.

// generator returns the source of the nth draw for an id at a call site. The draw depends only on the arguments and the request's
// seed, and so not on which rows are evaluated, or in what order. The source is valid until the next call.
func (m *Machine) generator(s callSite, id string, n uint64) *rand.PCG {
	m.source.Seed(scramble(m.Seed)+n, scramble(s.salt)^xxhash.Sum64String(id))
	return &m.source
}

// scramble keeps neighbouring seeds and sites from giving related numbers.
func scramble(x uint64) uint64 {
	var generator rand.PCG
	generator.Seed(x, ^x)
	return generator.Uint64()
}

// uniform returns a number in [0, 1).
func uniform(source *rand.PCG) float64 { return float64(source.Uint64()>>11) / (1 << 53) }

func drawBeta(source *rand.PCG, a, b float64) (float64, error) {
	if !(a > 0 && b > 0 && value.Finite(a+b)) { // NaN too
		return 0, fmt.Errorf("beta needs two finite numbers above 0, and got %v and %v", a, b)
	}
	return distuv.Beta{Alpha: a, Beta: b, Src: source}.Rand(), nil
}

// rowID returns the node of the id that a call site draws for.
func (c *compiler) rowID(s callSite) node {
	if s.rowID < 0 {
		return literal(value.TextType, value.Value{})
	}
	return variable(&c.variables[s.rowID])
}

func (c *compiler) random(s callSite) node {
	id := c.rowID(s)
	return node{typ: value.NumberType, perRow: id.perRow, run: func(m *Machine, rows []int32) value.Column {
		ids := id.run(m, rows).Texts
		out := m.column(value.NumberType)
		for _, r := range rows {
			out.Nums[r] = uniform(m.generator(s, ids[r], 0))
		}
		return out
	}}
}

func (c *compiler) beta(s callSite, a, b node) (node, bool) {
	id := c.rowID(s)
	return node{typ: value.NumberType, perRow: align(&id, &a, &b), run: func(m *Machine, rows []int32) value.Column {
		left := a.run(m, rows)
		right := b.run(m, rows)
		m.refuseNil(left, rows)
		m.refuseNil(right, rows)
		ids := id.run(m, rows).Texts
		out := m.column(value.NumberType)
		for _, r := range rows {
			var err error
			out.Nums[r], err = drawBeta(m.generator(s, ids[r], 0), left.Nums[r], right.Nums[r])
			if err != nil {
				m.fault(r, Erred, err)
			}
		}
		return out
	}}, a.typ == value.NumberType && b.typ == value.NumberType
}

// nextGenerator returns the source of a call site's next draw at the row that the VM is running.
func (m *Machine) nextGenerator(s callSite) *rand.PCG {
	var id value.Value
	if s.rowID >= 0 {
		id, _ = m.read(s.rowID)
	}
	if m.vmRun.draws == nil {
		m.vmRun.draws = map[callSite]uint64{}
	}
	m.vmRun.draws[s]++
	return m.generator(s, id.Text, m.vmRun.draws[s]-1)
}

func vmRandom(m *Machine, args []any) (any, error) {
	return uniform(m.nextGenerator(args[0].(callSite))), nil
}

func vmBeta(m *Machine, args []any) (any, error) {
	a, err := argument(args[1], value.NumberType)
	if err != nil {
		return nil, err
	}
	b, err := argument(args[2], value.NumberType)
	if err != nil {
		return nil, err
	}
	return drawBeta(m.nextGenerator(args[0].(callSite)), a, b)
}

// sample returns n entries of list in random order, by the first n swaps of a shuffle.
func (m *Machine) sample(a *value.Arena, list *value.List, n int, s callSite) *value.List {
	positions := a.Sequence(list.Len())
	n = min(n, len(positions))
	for i := range n {
		j := i + int(uniform(m.generator(s, "", uint64(i)))*float64(len(positions)-i))
		positions[i], positions[j] = positions[j], positions[i]
	}
	return a.Pick(list, positions[:n])
}
