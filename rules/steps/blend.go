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
	{Name: "shares", Is: spec.MapOf(spec.Number), Doc: "each recall entry's share of the page, by the entry's name", Required: true},
	{Name: "random", Is: spec.Flag, Doc: "whether the entries take their turns in a random order, which the request's seed decides", Default: "false"},
}

// blendStep interleaves recall entries by their shares.
//
// The entries take turns to pick their best remaining item. An entry with the share s has its nth turn at the time (n +
// u) / s, where u is 0.5, or a random number from 0 to 1 if the step is random. So at any position of the page, each
// entry is within one turn of its share.
type blendStep struct {
	shares []share
	random bool
	salt   uint64
	slot   int // where item.picked_by is in Frame.Named
}

// share is one recall entry's part of a blend.
type share struct {
	name  string
	entry int // the entry's position in Call.Recalled
	size  float64
}

func compileBlend(n *spec.Node, b plan.StageBuilder) {
	o := n.Options(blendOptions...)
	step := blendStep{random: o["random"].Flag(), salt: b.Salt()}
	errorsBefore := n.ErrorCount()
	for _, pair := range o["shares"].Pairs() {
		s := share{name: pair.Key.String(), entry: b.RecallEntry(pair.Key), size: pair.Value.Share()}
		if s.size > 0 {
			step.shares = append(step.shares, s)
		}
	}
	if step.shares == nil && n.ErrorCount() == errorsBefore {
		o["shares"].ReportError("no entry has a share", "write shares: {NAME: 3, OTHER: 1}")
	}
	step.slot = b.Output(n, value.Field{Name: "picked_by", Type: value.TextType, Default: value.Missing(value.TextType)})
	b.Emit(plan.Stage{Step: step, RecallOnly: true})
}

func (s blendStep) Apply(c *frame.Call) error {
	// These three slices have an element for each share.
	n := len(s.shares)
	turns := c.Arena.Ints(n)   // how many turns have been scheduled
	times := c.Arena.Nums(n)   // the time of the next turn; infinite once the entry has no items left
	reached := c.Arena.Ints(n) // the position in rows at which to resume the search for an item
	scheduleTurn := func(i int) {
		u := 0.5
		if s.random {
			u = draw(c.Seed, s.salt, s.shares[i].name, int(turns[i]))
		}
		times[i] = (float64(turns[i]) + u) / s.shares[i].size
		turns[i]++
	}
	for i, share := range s.shares {
		// Turns continue from earlier pages, so a later page makes up for what earlier pages left out.
		turns[i] = int32(notedCount(c.Earlier, share.name))
		reached[i] = 0
		scheduleTurn(i)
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
		scheduleTurn(i)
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

// Remember counts the served items that each entry picked.
func (s blendStep) Remember(notes []string, f *frame.Frame, _ []value.Column, row int32) []string {
	if by := f.Named[s.slot].At(row); !by.Nil {
		return incrementCount(notes, f.Arena, by.Text)
	}
	return notes
}
