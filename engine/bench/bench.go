// Package bench measures a scene on a list of requests: as a whole, and by source and step.
package bench

import (
	"context"
	"errors"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/request"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Bench is a scene, connected to its stores, and the requests to ask of it.
type Bench struct {
	plan     *plan.Plan
	scene    *plan.Scene
	reader   *tier.Reader
	metrics  *metrics.Set
	requests []engine.Request

	// Trouble is why the first page that was degraded or refused was so.
	Trouble error
}

// Connect leaves out shared caches, which rules that are only being tried must not fill.
func Connect(p *plan.Plan, scene *plan.Scene, lease *tier.Lease) (*Bench, error) {
	reader, err := tier.NewReader(p.Retiered(func(s *plan.Source) { s.Shared = nil }), lease)
	return &Bench{plan: p, scene: scene, reader: reader, metrics: lease.Metrics}, errors.Join(err, lease.Warm())
}

// Wait returns once the reads have ended.
func (b *Bench) Wait() { b.reader.Wait() }

// Len returns the number of requests.
func (b *Bench) Len() int { return len(b.requests) }

// Add takes a request, which must have a seed, or says why the rules do not. It reads nothing, so the caches stay cold.
func (b *Bench) Add(asked engine.Request) error {
	r, err := b.open(&asked)
	if err != nil {
		return err
	}
	r.Release()
	b.requests = append(b.requests, asked)
	return nil
}

func (b *Bench) open(asked *engine.Request) (*request.Request, error) {
	r, err := request.New(b.plan, b.reader, request.Input{Params: asked.Params, Limit: asked.Limit, Seed: *asked.Seed, Now: asked.Now})
	if err == nil {
		err = r.Resume(b.scene, asked.Cursor)
		if err != nil {
			r.Release()
		}
	}
	return r, err
}

// Outcomes count what came of some requests.
type Outcomes struct {
	Requests int `json:"requests"`
	Items    int `json:"items"`
	Degraded int `json:"degraded"`
	Short    int `json:"short"`
	Refused  int `json:"refused"`
}

// ask does the engine's work for a request, under the rules' timeouts. The meter may be nil.
func (b *Bench) ask(ctx context.Context, asked *engine.Request, meter *request.Meter, o *Outcomes) {
	o.Requests++
	meter.Begin()
	defer meter.End()
	r, err := b.open(asked)
	if err == nil {
		defer r.Release()
		r.Measure(meter)
		err = r.Run(ctx, b.scene)
	}
	if err != nil {
		o.Refused++
		b.note(err)
		return
	}
	meter.Enter(request.AnswerPart)
	for range r.Items() {
		o.Items++
	}
	r.Arms()
	meter.Leave()
	if degraded := r.Degraded(); len(degraded) > 0 {
		o.Degraded++
		b.note(&degraded[0])
	}
	if length, limit := r.Len(); length < limit && (asked.Cursor == "" || r.Next() != "") { // a feed has to end somewhere
		o.Short++
	}
}

func (b *Bench) note(trouble error) {
	if b.Trouble == nil {
		b.Trouble = errors.New(trouble.Error()) // which must not keep the request's memory
	}
}
