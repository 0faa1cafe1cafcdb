// Package bench measures a scene on a list of requests: as a whole, and by source and step.
package bench

import (
	"cmp"
	"context"
	"errors"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Bench is a scene that is connected to its stores, and the requests to ask of the scene.
type Bench struct {
	runner   *runner.Runner
	scene    *plan.Scene
	metrics  *metrics.Set
	requests []runner.Input

	// FirstFailure is the cause of the first degraded or refused page.
	FirstFailure error
}

// Connect returns a Bench with no requests, once the stores answer. The Bench uses no shared cache.
func Connect(p *plan.Plan, scene *plan.Scene, lease *tier.Lease) (*Bench, error) {
	r, err := runner.ConnectWithModels(p, lease, runner.WithoutSharedCaches)
	return &Bench{runner: r, scene: scene, metrics: lease.Metrics}, errors.Join(err, lease.Warm())
}

// Len returns the number of requests.
func (b *Bench) Len() int { return len(b.requests) }

// Add adds a request for the Bench's scene, or returns why the request is invalid. It reads nothing, so the caches stay cold.
func (b *Bench) Add(in runner.Input) error {
	in.Scene = b.scene
	req, err := b.runner.Begin(in)
	if err != nil {
		return err
	}
	req.Release()
	b.requests = append(b.requests, in)
	return nil
}

// Outcomes counts some requests, the items that they served, and the pages that went wrong.
type Outcomes struct {
	Requests int `json:"requests"`
	Items    int `json:"items"`
	Degraded int `json:"degraded"`
	Short    int `json:"short"`
	Refused  int `json:"refused"`
}

// ask runs a request under the rules' timeouts, and counts its outcome.
func (b *Bench) ask(ctx context.Context, in runner.Input, o *Outcomes) {
	result, err := b.runner.Run(ctx, in)
	o.Requests++
	o.Items += len(result.Items)
	if err != nil {
		o.Refused++
		b.FirstFailure = cmp.Or(b.FirstFailure, err)
	}
	if len(result.Degraded) > 0 {
		o.Degraded++
		b.FirstFailure = cmp.Or[error](b.FirstFailure, &result.Degraded[0])
	}
	if result.Short {
		o.Short++
	}
}
