package bench

import (
	"context"
	"time"

	"github.com/recod/recod/engine/internal/request"
)

// Breakdown is where a request's time goes. The times of its sources and parts add up to Total.
type Breakdown struct {
	Total   Micros   `json:"total_us"`
	Sources []Source `json:"sources"`
	Parts   []Part   `json:"parts"`
}

// Cost is a mean over all the requests, whether or not they came to what it is the cost of.
type Cost struct {
	Name  string  `json:"name"`
	Time  Micros  `json:"time_us"`
	Share float64 `json:"share"`
	Ran   float64 `json:"ran"` // the share of the requests that did
}

// Source is the cost of a source on the request's own goroutine.
type Source struct {
	Cost
	Keys   float64 `json:"keys"`   // the mean, in the requests that came to it
	Cached float64 `json:"cached"` // the share of those that the local cache answered
	// Waited overlaps with that of the sources that are read at the same time.
	Waited Micros `json:"waited_us"`
}

// Part is the cost of a step, or of some other work.
type Part struct {
	Cost
	Place string `json:"place,omitempty"`
	*Flow        // nil for a part that drops nothing
}

// Flow is the mean number of items, in the requests that came to a part.
type Flow struct {
	In  float64 `json:"in"`
	Out float64 `json:"out"`
}

// Break makes passes with a meter. It leaves out what no request came to.
func (b *Bench) Break(ctx context.Context, passes int) Breakdown {
	before := b.keyCounts()
	charges := b.meterRounds(ctx, passes)
	requests := passes * len(b.requests)
	b.runner.Wait()
	after := b.keyCounts()

	all := Breakdown{Sources: []Source{}}
	for i, c := range charges {
		if c.requests == 0 {
			continue
		}
		cost := Cost{Name: c.name, Time: mean(c.time, requests), Ran: ratio(c.requests, requests)}
		all.Total += cost.Time
		switch {
		case i < len(b.runner.Plan.Sources):
			keys := after[i].asked - before[i].asked
			all.Sources = append(all.Sources, Source{cost, ratio(keys, c.requests), ratio(after[i].cached-before[i].cached, keys), mean(c.waited, requests)})
		case c.flows:
			all.Parts = append(all.Parts, Part{cost, c.place, &Flow{ratio(c.in, c.requests), ratio(c.out, c.requests)}})
		default:
			all.Parts = append(all.Parts, Part{Cost: cost})
		}
	}
	for i := range all.Sources {
		all.Sources[i].Share = ratio(all.Sources[i].Time, all.Total)
	}
	for i := range all.Parts {
		all.Parts[i].Share = ratio(all.Parts[i].Time, all.Total)
	}
	return all
}

// meterRounds returns the charges of some passes. It groups them in rounds, which all do the same work, and takes each
// time from its median round. Otherwise a pause of the process would be blamed on whatever part it fell in.
func (b *Bench) meterRounds(ctx context.Context, passes int) []charged {
	const mostRounds = 101
	meter := newMeter(b.runner.Plan, b.scene)
	rounds := min(passes, mostRounds)
	total := b.charges(meter)
	times := make([]sample, len(total))
	waits := make([]sample, len(total))
	for round := range rounds {
		length := (passes + round) / rounds // these add up to passes
		for n := range length * len(b.requests) {
			in := b.requests[n%len(b.requests)]
			in.Observer = meter
			meter.startRequest()
			b.ask(ctx, in, new(Outcomes))
			meter.endRequest()
		}
		scaled := func(d time.Duration) time.Duration { return max(d, 0) / time.Duration(length) * time.Duration(passes) }
		for i, c := range b.charges(meter) {
			times[i] = append(times[i], scaled(c.time-total[i].time))
			waits[i] = append(waits[i], scaled(c.waited-total[i].waited))
			total[i] = c
		}
	}
	for i := range total {
		total[i].time = times[i].percentile(50)
		total[i].waited = waits[i].percentile(50)
	}
	return total
}

type charged struct {
	charge
	name, place string
	flows       bool
}

// charges names a meter's: those of the plan's sources, and then the parts, in the order of a request.
func (b *Bench) charges(meter *meter) (parts []charged) {
	for _, s := range b.runner.Plan.Sources {
		parts = append(parts, charged{charge: meter.net(meter.sources[s.Index]), name: s.Name})
	}
	s := b.scene
	other := meter.net(meter.other)
	add := func(part request.Part, name string, flows, inScene bool) {
		if c := meter.net(meter.parts[part]); inScene {
			parts = append(parts, charged{charge: c, name: name, flows: flows})
		} else {
			other.time += c.time // of finding that there is nothing to do
		}
	}
	add(request.WhenPart, "when", false, true)
	add(request.MergePart, "merge", true, true)
	add(request.NeverPart, "never", true, len(s.Never) > 0)
	add(request.OnlyPart, "only", true, true)
	add(request.PinsPart, "pins", false, true)
	for i, stage := range s.Stages {
		parts = append(parts, charged{meter.net(meter.stages[i]), stage.Name, stage.Place, true})
	}
	add(request.PagePart, "page", true, true)
	add(request.FieldsPart, "fields", false, len(s.Fields) > 0 || s.Rows != nil)
	add(request.CursorPart, "cursor", false, s.Depth > 0)
	add(request.AnswerPart, "answer", false, true)
	add(request.WaitPart, "waiting", false, true)
	return append(parts, charged{charge: other, name: "other"})
}

func ratio[T int | Micros](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
