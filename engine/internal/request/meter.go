package request

import (
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
)

// Part is what a Meter charges time to: one of these, a stage or a source.
type Part int

// The parts that any scene may have.
const (
	OtherPart Part = iota
	WaitPart       // for stores
	WhenPart       // the conditions of entries and steps
	MergePart
	NeverPart
	OnlyPart
	PinsPart
	PagePart
	FieldsPart
	CursorPart
	AnswerPart
	firstStage
)

// Charge is what a part has cost all the requests so far.
type Charge struct {
	Time     time.Duration // less that of the parts that it called on
	Waited   time.Duration // while reads of a source were out
	Requests int           // that came to it
	In, Out  int           // items

	laps, latest int // the last request that came to it
}

// Meter adds up where the requests of a scene spend their time, one request after another. Unlike a
// tracer it leaves their work as it is. An ordinary request has a nil one, whose methods do nothing.
type Meter struct {
	charges     []Charge
	firstSource Part
	open        []Part // the last is being charged
	requests    int

	epoch   time.Time
	lapped  time.Duration // since the epoch
	lapCost time.Duration
}

// NewMeter returns a meter that has charged nothing.
func NewMeter(p *plan.Plan, scene *plan.Scene) *Meter {
	m := &Meter{firstSource: firstStage + Part(len(scene.Stages)), open: []Part{OtherPart}, epoch: time.Now()}
	m.charges = make([]Charge, int(m.firstSource)+len(p.Sources))
	m.calibrate()
	return m
}

// calibrate learns what the meter itself costs, which is as much as a small part does.
func (m *Meter) calibrate() {
	const laps = 200
	var trials [15]time.Duration
	for i := range trials {
		began := time.Now()
		for range laps / 2 {
			m.push(OtherPart)
			m.pop()
		}
		trials[i] = time.Since(began) / laps
	}
	m.lapCost = slices.Min(trials[:])
	clear(m.charges)
}

// Of returns the charge of a part.
func (m *Meter) Of(part Part) Charge {
	c := m.charges[part]
	c.Time = max(c.Time-time.Duration(c.laps)*m.lapCost, 0)
	return c
}

// OfStage returns the charge of a stage, by its position in the scene.
func (m *Meter) OfStage(i int) Charge { return m.Of(firstStage + Part(i)) }

// OfSource returns the charge of a source.
func (m *Meter) OfSource(s *plan.Source) Charge { return m.Of(m.firstSource + Part(s.Index)) }

// Begin starts the clock for a request, on OtherPart.
func (m *Meter) Begin() {
	if m != nil {
		m.requests++
		m.charges[OtherPart].Requests++
		m.lapped = time.Since(m.epoch)
	}
}

// End stops the clock.
func (m *Meter) End() {
	if m != nil {
		m.lap()
	}
}

// Enter charges a part from now until Leave.
func (m *Meter) Enter(part Part) {
	if m != nil {
		m.push(part)
	}
}

// Leave goes back to the part before the latest Enter.
func (m *Meter) Leave() {
	if m != nil {
		m.pop()
	}
}

func (m *Meter) enterSource(s *plan.Source) {
	if m != nil {
		m.push(m.firstSource + Part(s.Index))
	}
}

// enterOn and leaveOn also count the items of a pass.
func (m *Meter) enterOn(part Part, p *pass) {
	if m != nil {
		m.push(part).In += len(p.Rows())
	}
}

func (m *Meter) leaveOn(p *pass) {
	if m != nil {
		m.pop().Out += len(p.Rows())
	}
}

func (m *Meter) leaveMerge(p *pass) {
	if m != nil {
		m.popMerge(p)
	}
}

func (m *Meter) leaveWait(reading []*task) {
	if m != nil {
		m.popWait(reading)
	}
}

// popMerge counts for never too, whose ids the merge strikes out.
func (m *Meter) popMerge(p *pass) {
	merge := m.pop()
	never := &m.charges[NeverPart]
	for _, list := range p.lists {
		merge.In += len(list.Entries)
	}
	merge.Out = merge.Out + p.Size()
	never.In = never.In + p.Size()
	never.Out = never.Out + len(p.Rows())
}

// popWait tells each source that was being read, once, though several passes may be reading it.
func (m *Meter) popWait(reading []*task) {
	began := m.lapped
	m.pop()
	for i, t := range reading {
		if !slices.ContainsFunc(reading[:i], func(other *task) bool { return other.source == t.source }) {
			m.charges[m.firstSource+Part(t.source.Index)].Waited += m.lapped - began
		}
	}
}

func (m *Meter) push(part Part) *Charge {
	m.lap()
	m.open = append(m.open, part)
	c := &m.charges[part]
	if c.latest != m.requests {
		c.latest = m.requests
		c.Requests = c.Requests + 1
	}
	return c
}

func (m *Meter) pop() *Charge {
	c := m.lap()
	m.open = m.open[:len(m.open)-1]
	return c
}

// lap charges the time since the last one to the part under way.
func (m *Meter) lap() *Charge {
	now := time.Since(m.epoch)
	c := &m.charges[m.open[len(m.open)-1]]
	c.Time = c.Time + now - m.lapped
	c.laps = c.laps + 1
	m.lapped = now
	return c
}
