// Package diff asks two rule sets for the same pages, and sums up how they differ.
package diff

import (
	"context"
	"errors"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Connect returns a runner for one of the two rule sets, once its stores answer. The runner uses no shared cache and no
// Bloom filter.
func Connect(p *plan.Plan, lease *tier.Lease) (*runner.Runner, error) {
	r, err := runner.ConnectWithModels(p, lease, runner.WithoutSharedCaches, runner.WithoutBloom)
	return r, errors.Join(err, lease.Warm())
}

// Answer is one side's page for a request, or the reason that there is no page.
type Answer struct {
	runner.Result
	// Err is why there is no page. If Started is false, the side's rules do not accept the request.
	Err error
}

// Failure returns why the request was refused, or else the first failure that degraded the page, or nil.
func (a Answer) Failure() error {
	if len(a.Degraded) > 0 {
		return &a.Degraded[0]
	}
	return a.Err
}

func (a Answer) refused() bool { return a.Err != nil }

// Ask runs a request for the named scene. It ignores timeouts.
func Ask(ctx context.Context, side *runner.Runner, sceneName string, in runner.Input) Answer {
	scene, err := side.Plan.Scene(sceneName)
	if err != nil {
		return Answer{Err: err}
	}
	in.Scene = scene
	in.IgnoreTimeouts = true
	result, err := side.Run(ctx, in)
	return Answer{result, err}
}
