package steps

import (
	"slices"
	"sync"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var spreadOptions = []spec.Option{
	byOption,
	{Name: "window", Is: spec.Whole, Doc: "how many consecutive positions are counted together", Required: true},
	maxOption,
	{Name: "strict", Is: spec.Flag, Doc: "end the list where no item fits", Default: "false"},
}

// spreadStep fills each position with the best item that leaves at most `most` of one value in any
// window of positions.
type spreadStep struct {
	window, most int
	strict       bool
}

func compileSpread(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(spreadOptions...)
	step := spreadStep{
		window: o["window"].Int(1, limit.Candidates),
		most:   o["max"].Int(1, limit.Candidates),
		strict: o["strict"].Flag(),
	}
	b.Emit(plan.Stage{Step: step, Inputs: plan.Reading(b.Expression(o["by"], labelTypes...)), Narrows: step.strict})
}

func (s spreadStep) Remember(notes []string, f *frame.Frame, inputs []value.Column, row int32) []string {
	return withLabels(notes, s.window-1, f.Arena, &inputs[0], row)
}

func (s spreadStep) Apply(c *frame.Call) error {
	sp := spreaders.Get().(*spreader)
	defer spreaders.Put(sp)
	*sp = spreader{
		call: c, ranking: c.Ranking(), counts: newTally(c, s.most), window: s.window,
		recent: sp.recent[:0], queues: sp.queues[:0], held: sp.held[:0],
	}
	for _, note := range last(c.Earlier, s.window) {
		sp.place(sp.counts.noted(note))
	}
	for _, row := range last(c.Placed, s.window) {
		sp.place(sp.counts.labels(&c.PlacedInputs[0], row))
	}
	out := c.Arena.Ints(min(c.Wanted, len(c.Rows())))[:0]
	for len(out) < cap(out) {
		row, labels, err := sp.best()
		if err != nil {
			return err
		}
		if s.strict && !sp.counts.fits(labels) {
			break
		}
		sp.place(labels)
		out = append(out, row)
	}
	c.SetOrder(out)
	return nil
}

var spreaders = sync.Pool{New: func() any { return new(spreader) }}

// spreader is one run of spread. Items that did not fit when their turn came wait in a queue for
// their labels, so a position looks at one item per label, however many are waiting.
type spreader struct {
	call    *frame.Call
	ranking *value.Ranking
	counts  tally // of the last window-1 positions
	window  int
	recent  [][]int32 // the labels at each position so far

	held   []heldRow // in ranking order
	queues []queue   // none is empty
}

type heldRow struct {
	row  int32
	next int // in the same queue
}

type queue struct {
	labels     []int32
	head, tail int // in held
}

// best takes the best remaining item that fits or, if none does, the best remaining.
func (sp *spreader) best() (row int32, labels []int32, err error) {
	if i := sp.firstQueue(true); i >= 0 {
		return sp.pop(i)
	}
	for row, ok := sp.ranking.Next(); ok; row, ok = sp.ranking.Next() {
		labels := sp.counts.labels(&sp.call.Inputs[0], row)
		if err := sp.counts.check(); err != nil || sp.counts.fits(labels) {
			return row, labels, err
		}
		sp.hold(row, labels)
	}
	return sp.pop(sp.firstQueue(false))
}

// firstQueue returns the queue with the best item at its head, or -1.
func (sp *spreader) firstQueue(mustFit bool) int {
	first := -1
	for i, q := range sp.queues {
		if (first < 0 || q.head < sp.queues[first].head) && (!mustFit || sp.counts.fits(q.labels)) {
			first = i
		}
	}
	sp.counts.work += len(sp.queues)
	return first
}

func (sp *spreader) hold(row int32, labels []int32) {
	const mostSearched = 64 // beyond this, a second queue for the same labels is the cheaper evil
	at := len(sp.held)
	sp.held = append(sp.held, heldRow{row: row})
	for i := range sp.queues[:min(len(sp.queues), mostSearched)] {
		if q := &sp.queues[i]; slices.Equal(q.labels, labels) {
			sp.held[q.tail].next = at
			q.tail = at
			return
		}
	}
	sp.queues = append(sp.queues, queue{labels: labels, head: at, tail: at})
}

func (sp *spreader) pop(i int) (row int32, labels []int32, err error) {
	q := &sp.queues[i]
	head, labels := sp.held[q.head], q.labels
	if q.head == q.tail {
		sp.queues = slices.Delete(sp.queues, i, i+1)
	} else {
		q.head = head.next
	}
	return head.row, labels, sp.counts.check()
}

func (sp *spreader) place(labels []int32) {
	sp.recent = append(sp.recent, labels)
	sp.counts.add(labels, 1)
	if left := len(sp.recent) - sp.window; left >= 0 {
		sp.counts.add(sp.recent[left], -1)
	}
}
