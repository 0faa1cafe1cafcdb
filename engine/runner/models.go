package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// ConnectWithModels is like [Connect], for a runner that makes pages. The pages use the models of the lease's build.
// [tier.Lease.Warm] waits for the models to be read.
func ConnectWithModels(p *plan.Plan, lease *tier.Lease, changes ...TierOverride) (*Runner, error) {
	r, err := Connect(p, lease, changes...)
	if err != nil {
		return r, err
	}
	copies := map[string]*registry.Copy{}
	for _, m := range r.Plan.Models {
		if m.IsBuilt() && m.Scene != nil {
			copies[m.Name], err = lease.ModelCopy(m)
			if err != nil {
				return r, err
			}
		}
	}
	r.models = &storedModels{copies, lease.Memo}
	return r, nil
}

// AwaitModels waits for the built models to be read, and returns the errors of those that cannot be.
func (r *Runner) AwaitModels(ctx context.Context) (all error) {
	for name, c := range r.models.copies {
		_ = c.Warm(ctx) // It never fails.
		if err := c.Unread(); err != nil {
			all = errors.Join(all, fmt.Errorf("model %s: %w", name, err))
		}
	}
	return all
}

// storedModels implements [frame.BuiltModels]. A nil one has no models.
type storedModels struct {
	copies map[string]*registry.Copy // by name
	memo   *tier.Memo
}

func (s *storedModels) Model(name string) (*models.Model, error) {
	if s == nil || s.copies[name] == nil {
		return nil, registry.ErrNotBuilt
	}
	return tier.Remember(s.memo, s.copies[name], s.copies[name].Model)
}
