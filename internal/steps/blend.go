package steps

import (
	"math"
	"slices"

	"github.com/recod/recod/internal/frame"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/value"
)

var blendOptions = []spec.Option{
	{Name: "shares", Is: spec.MapOf(spec.Number), Doc: "the share of the page for each recall entry, by its name", Required: true},
	{Name: "random", Is: spec.Flag, Doc: "take the entries in an order drawn from the seed", Default: "false"},
}

// blendStep interleaves recall entries by their shares.
//
// An entry with the share s has its nth turn at the time (n + u) / s, where u is a half, or is drawn. So
// at any point of the page, random or not, each entry is within a turn of its share.
type blendStep struct {
	shares []share
	random bool
	salt   uint64
}

type share struct {
	name  string
	entry int
	size  float64
}

func compileBlend(n *spec.Node, b plan.StageBuilder) {
	o := n.Options(blendOptions...)
	step, mistakes := blendStep{random: o["random"].Flag(), salt: b.Salt()}, n.Mistakes()
	for _, pair := range o["shares"].Pairs() {
		if s := (share{pair.Key.String(), b.RecallEntry(pair.Key), pair.Value.NumberIn(0, 1e6)}); s.size > 0 {
			step.shares = append(step.shares, s)
		}
	}
	if step.shares == nil && n.Mistakes() == mistakes {
		o["shares"].Mistake("no entry has a share", "write shares: {NAME: 3, OTHER: 1}")
	}
	b.Emit(plan.Stage{Step: step, RecallOnly: true})
}

func (s blendStep) Apply(c *frame.Call) error {
	n := len(s.shares)
	turns, times, reached := c.Arena.Ints(n), c.Arena.Nums(n), c.Arena.Ints(n)
	wait := func(i int) {
		u := 0.5
		if s.random {
			u = draw(c.Seed, s.salt, s.shares[i].name, int(turns[i]))
		}
		times[i] = (float64(turns[i]) + u) / s.shares[i].size
		turns[i]++
	}
	for i, share := range s.shares {
		turns[i], reached[i] = 0, 0
		wait(i)
		c.Arena.Index(c.Recalled[share.entry])
	}
	soonest := func() int { return slices.Index(times, slices.Min(times)) }
	for range c.Served { // a later page goes on with the round, or a small share might never have its turn
		wait(soonest())
	}

	rows, taken := c.Ordered(), c.Arena.Flags(c.Size())
	out := c.Arena.Ints(len(rows))[:0]
	for i := soonest(); len(out) < c.Wanted && !math.IsInf(times[i], 1); i = soonest() {
		list := c.Recalled[s.shares[i].entry]
		at := slices.IndexFunc(rows[reached[i]:], func(row int32) bool {
			return !taken[row] && list.Find(c.IDs[row], value.Hash(c.IDs[row])) >= 0
		})
		if at < 0 {
			times[i] = math.Inf(1)
			continue
		}
		reached[i] += int32(at)
		out, taken[rows[reached[i]]] = append(out, rows[reached[i]]), true
		wait(i)
	}
	for _, row := range rows {
		if !taken[row] {
			out = append(out, row)
		}
	}
	c.SetOrder(out)
	return nil
}
