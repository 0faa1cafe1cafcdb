package steps

import (
	"math"
	"slices"

	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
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
	slot   int // of item.picked_by
}

type share struct {
	name  string
	entry int
	size  float64
}

func compileBlend(n *spec.Node, b plan.StageBuilder) {
	o := n.Options(blendOptions...)
	step := blendStep{random: o["random"].Flag(), salt: b.Salt()}
	mistakes := n.Mistakes()
	for _, pair := range o["shares"].Pairs() {
		if s := (share{pair.Key.String(), b.RecallEntry(pair.Key), pair.Value.Share()}); s.size > 0 {
			step.shares = append(step.shares, s)
		}
	}
	if step.shares == nil && n.Mistakes() == mistakes {
		o["shares"].Mistake("no entry has a share", "write shares: {NAME: 3, OTHER: 1}")
	}
	step.slot = b.Output(n, value.Field{Name: "picked_by", Type: value.TextType, Default: value.Missing(value.TextType)})
	b.Emit(plan.Stage{Step: step, RecallOnly: true})
}

func (s blendStep) Apply(c *frame.Call) error {
	n := len(s.shares)
	turns := c.Arena.Ints(n)
	times := c.Arena.Nums(n)
	reached := c.Arena.Ints(n)
	wait := func(i int) {
		u := 0.5
		if s.random {
			u = draw(c.Seed, s.salt, s.shares[i].name, int(turns[i]))
		}
		times[i] = (float64(turns[i]) + u) / s.shares[i].size
		turns[i]++
	}
	for i, share := range s.shares {
		turns[i] = int32(counted(c.Earlier, share.name))
		reached[i] = 0 // so a later page makes up for what earlier ones left out
		wait(i)
		c.Arena.Index(c.Recalled[share.entry])
	}
	soonest := func() int { return slices.Index(times, slices.Min(times)) }

	rows := c.Ordered()
	taken := c.Arena.Flags(c.Size())
	out := c.Arena.Ints(len(rows))[:0]
	pickedBy := c.Arena.NewColumn(value.TextType, c.Size())
	for i := soonest(); len(out) < c.Wanted && !math.IsInf(times[i], 1); i = soonest() {
		list := c.Recalled[s.shares[i].entry]
		at := slices.IndexFunc(rows[reached[i]:], func(row int32) bool {
			return !taken[row] && list.Find(c.IDs[row], c.Hashes[row]) >= 0
		})
		if at < 0 {
			times[i] = math.Inf(1)
			continue
		}
		reached[i] += int32(at)
		row := rows[reached[i]]
		out = append(out, row)
		taken[row] = true
		pickedBy.Set(c.Arena, row, value.Value{Text: s.shares[i].name})
		wait(i)
	}
	for _, row := range rows {
		if !taken[row] {
			out = append(out, row)
			pickedBy.Set(c.Arena, row, value.Missing(value.TextType))
		}
	}
	c.SetOrder(out)
	c.Named[s.slot] = pickedBy
	return nil
}

func (s blendStep) Remember(notes []string, f *frame.Frame, _ []value.Column, row int32) []string {
	if by := f.Named[s.slot].At(row); !by.Nil {
		return withOneMore(notes, f.Arena, by.Text)
	}
	return notes
}
