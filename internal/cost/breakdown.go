package cost

import (
	"context"
	"slices"

	"github.com/recod/recod/internal/request"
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
	Keys   float64 `json:"keys"`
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
	var o Outcomes
	meter, before := request.NewMeter(b.plan, b.scene), b.keyCounts()
	for range passes {
		for i := range b.requests {
			b.ask(ctx, &b.requests[i], meter, &o)
		}
	}
	b.Wait()
	after := b.keyCounts()

	all := Breakdown{Sources: []Source{}}
	costOf := func(name string, c request.Charge) Cost {
		all.Total += mean(c.Time, o.Requests)
		return Cost{Name: name, Time: mean(c.Time, o.Requests), Ran: ratio(c.Requests, o.Requests)}
	}
	for i, s := range b.plan.Sources {
		if c, keys := meter.OfSource(s), after[i].asked-before[i].asked; c.Requests > 0 {
			all.Sources = append(all.Sources, Source{
				Cost: costOf(s.Name, c), Keys: ratio(keys, o.Requests), Cached: ratio(after[i].cached-before[i].cached, keys), Waited: mean(c.Waited, o.Requests),
			})
		}
	}
	for _, p := range b.parts(meter) {
		part := Part{Cost: costOf(p.name, p.Charge), Place: p.place}
		if p.flows {
			part.Flow = &Flow{ratio(p.In, p.Requests), ratio(p.Out, p.Requests)}
		}
		all.Parts = append(all.Parts, part)
	}
	for i := range all.Sources {
		all.Sources[i].Share = ratio(all.Sources[i].Time, all.Total)
	}
	for i := range all.Parts {
		all.Parts[i].Share = ratio(all.Parts[i].Time, all.Total)
	}
	return all
}

type charged struct {
	request.Charge
	name, place string
	flows       bool
}

// parts names a meter's charges, in the order of a request.
func (b *Bench) parts(meter *request.Meter) (parts []charged) {
	s, other := b.scene, meter.Of(request.OtherPart)
	add := func(part request.Part, name string, flows, inScene bool) {
		if c := meter.Of(part); inScene {
			parts = append(parts, charged{Charge: c, name: name, flows: flows})
		} else {
			other.Time += c.Time // of finding that there is nothing to do
		}
	}
	add(request.MergePart, "merge", true, true)
	add(request.NeverPart, "never", true, len(s.Never) > 0)
	add(request.OnlyPart, "only", true, true)
	add(request.PinsPart, "pins", false, true)
	for i, stage := range s.Stages {
		parts = append(parts, charged{meter.OfStage(i), stage.Name, stage.Place, true})
	}
	add(request.PagePart, "page", true, true)
	add(request.FieldsPart, "fields", false, len(s.Fields) > 0 || s.Rows != nil)
	add(request.CursorPart, "cursor", false, s.Depth > 0)
	add(request.AnswerPart, "answer", false, true)
	add(request.WaitPart, "waiting", false, true)
	return slices.DeleteFunc(append(parts, charged{Charge: other, name: "other"}), func(c charged) bool { return c.Requests == 0 })
}

func ratio[T int | Micros](part, whole T) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
