package bench

import (
	"slices"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/rules/plan"
)

// charge is what a source, stage or other part has cost all the requests so far.
type charge struct {
	time     time.Duration // not counting the spans inside it
	waited   time.Duration // for a source, the time that requests waited while it was being read
	requests int           // how many requests reached it
	in, out  int           // items

	laps        int // how many times the clock was read for it
	lastRequest int // the number of the last request that reached it
}

// meter is the request.Observer that adds up where a scene's requests spend their time.
// It observes one request at a time, and does not change the request's work.
type meter struct {
	sources []charge // by index in the plan
	stages  map[*plan.Stage]*charge
	parts   [request.Parts]charge
	other   charge // the time outside every span

	// open has the charges of the spans that have not ended. Time goes to the last one.
	open     []*charge
	reading  []int // by source: how many of its reads have not ended
	requests int

	epoch   time.Time
	lapped  time.Duration // when the clock was last read, since the epoch
	lapCost time.Duration
}

func newMeter(p *plan.Plan, scene *plan.Scene) *meter {
	stages := map[*plan.Stage]*charge{}
	for _, stage := range scene.AllStages() {
		stages[stage] = &charge{}
	}
	return &meter{
		sources: make([]charge, len(p.Sources)),
		stages:  stages,
		reading: make([]int, len(p.Sources)),
		epoch:   time.Now(),
		lapCost: measureLapCost(),
	}
}

// measureLapCost returns what a meter itself costs at each edge of a span. That is as much as a small span's work.
func measureLapCost() time.Duration {
	const laps = 200
	m := &meter{epoch: time.Now()}
	m.startRequest()
	span := request.Span{Part: request.WhenPart}
	var trials [15]time.Duration
	for i := range trials {
		began := time.Now()
		for range laps / 2 {
			m.Enter(span)
			m.Leave(span, nil)
		}
		trials[i] = time.Since(began) / laps
	}
	return slices.Min(trials[:])
}

// net returns a charge without the meter's own cost.
func (m *meter) net(c charge) charge {
	c.time = max(c.time-time.Duration(c.laps)*m.lapCost, 0)
	return c
}

func (m *meter) startRequest() {
	m.requests++
	m.other.requests++
	m.open = append(m.open[:0], &m.other)
	clear(m.reading)
	m.lapped = time.Since(m.epoch)
}

func (m *meter) endRequest() { m.lap() }

// chargeOf returns the charge of a span, or nil if the span's time counts toward the span around it.
func (m *meter) chargeOf(span request.Span) *charge {
	switch span.Part {
	case request.SourcePart:
		return &m.sources[span.Index]
	case request.StagePart:
		return m.stages[span.Stage]
	case request.ConditionPart, request.WithoutPinsPart:
		return nil
	}
	return &m.parts[span.Part]
}

// Enter implements request.Observer.
func (m *meter) Enter(span request.Span) {
	c := m.chargeOf(span)
	if c == nil {
		return
	}
	m.lap()
	m.open = append(m.open, c)
	if c.lastRequest != m.requests {
		c.lastRequest = m.requests
		c.requests++
	}
	if span.Part != request.MergePart { // whose pass has no candidates yet
		c.in += span.Items()
	}
}

// Leave implements request.Observer.
func (m *meter) Leave(span request.Span, _ error) {
	c := m.chargeOf(span)
	if c == nil {
		return
	}
	took := m.lap()
	m.open = m.open[:len(m.open)-1]
	switch span.Part {
	case request.MergePart: // the merge also removes the ids in `never`
		brought, distinct := span.Merged()
		c.in += brought
		c.out += distinct
		m.parts[request.NeverPart].in += distinct
		m.parts[request.NeverPart].out += span.Items()
	case request.WaitPart:
		for source, reads := range m.reading {
			if reads > 0 {
				m.sources[source].waited += took
			}
		}
	default:
		c.out += span.Items()
	}
}

// Note implements request.Observer.
func (m *meter) Note(e request.Event) {
	switch e.Kind {
	case request.ReadStarted:
		m.reading[e.Source.Index]++
	case request.ReadEnded:
		m.reading[e.Source.Index]--
	}
}

// lap charges the time since the last lap to the innermost span, and returns that time.
func (m *meter) lap() time.Duration {
	took := time.Since(m.epoch) - m.lapped
	m.lapped += took
	c := m.open[len(m.open)-1]
	c.time += took
	c.laps++
	return took
}
