package bench

import (
	"context"
	"slices"
	"time"

	"github.com/recod/recod/engine/internal/request"
)

// Breakdown is where a request's time goes. The times of its sources and parts add up to Total.
type Breakdown struct {
	Total   Micros   `json:"total_us"`
	Sources []Source `json:"sources"`
	Parts   []Part   `json:"parts"`
}

// Cost is what a source or part costs. Time is the mean over all requests, including the requests that did not reach it.
type Cost struct {
	Name  string  `json:"name"`
	Time  Micros  `json:"time_us"`
	Share float64 `json:"share"`
	Ran   float64 `json:"ran"` // the share of the requests that reached it
}

// Source is the cost of a source on the request's own goroutine.
type Source struct {
	Cost
	Keys   float64 `json:"keys"`   // the mean number of keys, in the requests that reached the source
	Cached float64 `json:"cached"` // the share of the keys that the local cache answered
	// Waited is the mean time spent waiting for the source. It overlaps with the waits for sources that are read at the same
	// time.
	Waited Micros `json:"waited_us"`
}

// Part is the cost of a step, or of some other work.
type Part struct {
	Cost
	Place string `json:"place,omitempty"`
	*Flow        // nil for a part that drops nothing
}

// Flow is the mean number of items before and after a part, in the requests that reached the part.
type Flow struct {
	In  float64 `json:"in"`
	Out float64 `json:"out"`
}

// Breakdown makes passes through the requests with a meter. It leaves out the sources and parts that no request reached.
func (b *Bench) Breakdown(ctx context.Context, passes int) Breakdown {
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
			all.Sources = append(all.Sources, Source{
				Cost:   cost,
				Keys:   ratio(keys, c.requests),
				Cached: ratio(after[i].cached-before[i].cached, keys),
				Waited: mean(c.waited, requests),
			})
		case c.countsItems:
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

// meterRounds returns the charges of some passes. It groups the passes in rounds that do the same work, and takes each
// time from its median round. Otherwise a pause of the process would be blamed on whichever part it fell in.
func (b *Bench) meterRounds(ctx context.Context, passes int) []namedCharge {
	const maxRounds = 101
	meter := newMeter(b.runner.Plan, b.scene)
	rounds := min(passes, maxRounds)
	total := b.charges(meter)
	times := make([]sample, len(total))
	waits := make([]sample, len(total))
	for round := range rounds {
		length := (passes + round) / rounds // the rounds' lengths add up to passes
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

// partsThatDrop are the parts, other than stages, whose items in and out are reported.
var partsThatDrop = []request.Part{request.MergePart, request.NeverPart, request.OnlyPart, request.PagePart}

type namedCharge struct {
	charge
	name, place string
	countsItems bool
}

// charges returns a meter's charges with their names: first the plan's sources, and then the parts in the order that a
// request runs them.
func (b *Bench) charges(meter *meter) (parts []namedCharge) {
	for _, s := range b.runner.Plan.Sources {
		parts = append(parts, namedCharge{charge: meter.net(meter.sources[s.Index]), name: s.Name})
	}
	s := b.scene
	other := meter.net(meter.other)
	add := func(part request.Part, name string, inScene bool) {
		countsItems := slices.Contains(partsThatDrop, part)
		if c := meter.net(meter.parts[part]); inScene {
			parts = append(parts, namedCharge{charge: c, name: name, countsItems: countsItems})
		} else {
			other.time += c.time // the time spent finding that the scene has no such part
		}
	}
	add(request.WhenPart, "when", true)
	add(request.MergePart, "merge", true)
	add(request.NeverPart, "never", len(s.Never) > 0 || s.SceneRows != nil)
	add(request.OnlyPart, "only", true)
	add(request.PinsPart, "pins", true)
	for _, stage := range s.AllStages() {
		parts = append(parts, namedCharge{meter.net(*meter.stages[stage]), stage.Name, stage.Place, true})
	}
	add(request.PagePart, "page", true)
	add(request.FieldsPart, "fields", len(s.Fields) > 0 || s.Rows != nil || s.SceneRows != nil)
	add(request.CursorPart, "cursor", s.FeedDepth > 0)
	add(request.AnswerPart, "answer", true)
	add(request.WaitPart, "waiting", true)
	return append(parts, namedCharge{charge: other, name: "other"})
}

func ratio[T int | Micros](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
