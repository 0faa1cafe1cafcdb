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
	{Name: "window", Is: spec.Whole, Doc: "the number of consecutive positions within which max applies", Required: true},
	maxOption,
	{Name: "strict", Is: spec.Flag, Doc: "whether to end the list when no item fits, instead of taking the best remaining item", Default: "false"},
}

// spreadStep fills each position with the best item that fits. An item fits if no window of consecutive positions then
// has more than maxPerLabel items with the same label.
type spreadStep struct {
	window, maxPerLabel int
	strict              bool
}

func compileSpread(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(spreadOptions...)
	step := spreadStep{
		window:      o["window"].Int(1, limit.Candidates),
		maxPerLabel: o["max"].Int(1, limit.Candidates),
		strict:      o["strict"].Flag(),
	}
	b.Emit(plan.Stage{Step: step, Inputs: plan.OneInput(b.Expression(o["by"], labelTypes...)), DropsItems: step.strict})
}

func (s spreadStep) Remember(notes []string, f *frame.Frame, inputs []value.Column, row int32) []string {
	return appendLabelNote(notes, s.window-1, f.Arena, &inputs[0], row)
}

func (s spreadStep) Apply(c *frame.Call) error {
	sp := spreaders.Get().(*spreader)
	defer spreaders.Put(sp)
	*sp = spreader{
		call:    c,
		ranking: c.Ranking(),
		counts:  newTally(c, s.maxPerLabel),
		window:  s.window,
		recent:  sp.recent[:0],
		held:    sp.held[:0],
		queues:  sp.queues[:0],
	}
	for _, note := range last(c.Earlier, s.window) {
		sp.place(sp.counts.labelsInNote(note))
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

// spreader is the state of one run of spread. An item that does not fit when its turn comes waits in a queue with other
// items that have the same labels. So each position looks at one item per queue, however many are waiting.
type spreader struct {
	call    *frame.Call
	ranking *value.Ranking
	counts  tally // counts the labels at the last window-1 positions
	window  int
	recent  [][]int32 // the labels at each position so far

	held   []heldRow // every item that has had to wait, in ranking order
	queues []queue   // only the queues that are not empty
}

// heldRow is an item that waits in a queue.
type heldRow struct {
	row  int32
	next int // the position in spreader.held of the queue's next item
}

// queue is a linked list of waiting items that have the same labels.
type queue struct {
	labels     []int32
	head, tail int // positions in spreader.held
}

// best removes and returns the best remaining item that fits. If no item fits, it takes the best remaining item.
func (sp *spreader) best() (row int32, labels []int32, err error) {
	if i := sp.firstQueue(true); i >= 0 {
		return sp.pop(i)
	}
	for row, ok := sp.ranking.Next(); ok; row, ok = sp.ranking.Next() {
		labels := sp.counts.labels(&sp.call.Inputs[0], row)
		if err := sp.counts.checkDeadline(); err != nil || sp.counts.fits(labels) {
			return row, labels, err
		}
		sp.hold(row, labels)
	}
	return sp.pop(sp.firstQueue(false))
}

// firstQueue returns the index of the queue with the best item at its head, or -1. With mustFit, it skips queues whose
// items do not fit.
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

// hold adds an item to the queue for its labels.
func (sp *spreader) hold(row int32, labels []int32) {
	const maxQueuesSearched = 64 // a second queue for the same labels costs less than a longer search
	at := len(sp.held)
	sp.held = append(sp.held, heldRow{row: row})
	for i := range sp.queues[:min(len(sp.queues), maxQueuesSearched)] {
		if q := &sp.queues[i]; slices.Equal(q.labels, labels) {
			sp.held[q.tail].next = at
			q.tail = at
			return
		}
	}
	sp.queues = append(sp.queues, queue{labels: labels, head: at, tail: at})
}

// pop removes and returns the item at the head of queue i.
func (sp *spreader) pop(i int) (row int32, labels []int32, err error) {
	q := &sp.queues[i]
	head := sp.held[q.head]
	labels = q.labels
	if q.head == q.tail {
		sp.queues = slices.Delete(sp.queues, i, i+1)
	} else {
		q.head = head.next
	}
	return head.row, labels, sp.counts.checkDeadline()
}

// place records the labels of the item at the next position, and slides the window.
func (sp *spreader) place(labels []int32) {
	sp.recent = append(sp.recent, labels)
	sp.counts.add(labels, 1)
	if leaving := len(sp.recent) - sp.window; leaving >= 0 {
		sp.counts.add(sp.recent[leaving], -1)
	}
}
