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

// picker is a recall entry that takes turns in one run of a blend.
type picker struct {
	*share
	brought []bool // by row
	draws   series
	turns   int     // how many turns have been scheduled
	time    float64 // of the next turn
	reached int     // the position in the ordered rows at which to resume the search for an item
}

func (p *picker) scheduleTurn(random bool) {
	u := 0.5
	if random {
		u = p.draws.draw(p.turns)
	}
	p.time = (float64(p.turns) + u) / p.size
	p.turns++
}

// pick returns the entry's best row that is not taken, if it has one.
func (p *picker) pick(rows []int32, taken []bool) (row int32, ok bool) {
	for i, row := range rows[p.reached:] {
		if !taken[row] && p.brought[row] {
			p.reached += i + 1
			return row, true
		}
	}
	return 0, false
}

// soonest returns the index of the first picker that has the earliest turn.
func soonest(pickers []picker) int {
	first := 0
	for i := range pickers {
		if pickers[i].time < pickers[first].time {
			first = i
		}
	}
	return first
}

func (s blendStep) Apply(c *frame.Call) error {
	pickers := make([]picker, 0, 8) // those that may have items left; a few fit on the stack
	for i := range s.shares {
		share := &s.shares[i]
		// Turns continue from earlier pages, so a later page makes up for what earlier pages left out.
		p := picker{share: share, brought: c.Arena.Flags(c.Size()), turns: notedCount(c.Earlier, share.name)}
		p.draws = newSeries(c.Seed, s.salt, share.name)
		p.scheduleTurn(s.random)
		for _, row := range c.Recalled[share.entry] {
			if row >= 0 {
				p.brought[row] = true
			}
		}
		pickers = append(pickers, p)
	}

	rows := c.Ordered()
	taken := c.Arena.Flags(c.Size())
	out := c.Arena.Ints(len(rows))[:0]
	pickedBy := c.Arena.NewColumn(value.TextType, c.Size())
	for len(out) < min(c.Wanted, len(rows)) && len(pickers) > 0 {
		i := soonest(pickers)
		p := &pickers[i]
		if math.IsInf(p.time, 1) { // A share can be too small ever to have a turn.
			break
		}
		row, ok := p.pick(rows, taken)
		if !ok {
			pickers = slices.Delete(pickers, i, i+1)
			continue
		}
		out = append(out, row)
		taken[row] = true
		pickedBy.Texts[row] = p.name
		p.scheduleTurn(s.random)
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
