package runner

import (
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// ConnectWithModels is like [Connect], for a runner that makes pages. The pages use the built models in storage, and follow later
// builds. [tier.Lease.Warm] waits for the models to be read.
func ConnectWithModels(p *plan.Plan, lease *tier.Lease, changes ...TierOverride) (*Runner, error) {
	r, err := Connect(p, lease, changes...)
	if err != nil {
		return r, err
	}
	copies := storedModels{}
	for _, m := range r.Plan.Models {
		if m.IsBuilt() && m.Scene != nil {
			copies[m.Name], err = lease.ModelCopy(m)
			if err != nil {
				return r, err
			}
		}
	}
	r.models = copies
	return r, nil
}

// storedModels implements [frame.BuiltModels].
type storedModels map[string]*registry.Copy

func (all storedModels) Model(name string) (*models.Model, error) {
	if all[name] == nil {
		return nil, registry.ErrNotBuilt
	}
	return all[name].Model()
}
