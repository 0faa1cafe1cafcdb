package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/recod/recod/rules/plan"
)

// probeInputs checks that each input's queue exists, and accepts the credentials. It consumes nothing.
func probeInputs(p *plan.Plan) (all error) {
	const timeout = 15 * time.Second
	for _, in := range p.Inputs {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		err := in.Queue.Probe(ctx)
		cancel()
		if err != nil {
			all = errors.Join(all, fmt.Errorf("input %s, %v: %w", in.Name, in.Queue, err))
		}
	}
	return all
}
