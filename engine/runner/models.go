package runner

import (
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/sources/tier"
)

// WatchModels makes the runner's pages use the built models in storage, and follow later builds. Without it, the steps
// of built models are skipped. [tier.Lease.Warm] waits for the models to be read.
func (r *Runner) WatchModels(lease *tier.Lease) (err error) {
	copies := storedModels{}
	for _, m := range r.Plan.Models {
		if m.IsBuilt() && m.Scene != nil {
			copies[m.Name], err = lease.ModelCopy(m)
			if err != nil {
				return err
			}
		}
	}
	r.models = copies
	return nil
}

// storedModels implements [frame.BuiltModels].
type storedModels map[string]*registry.Copy

func (all storedModels) Model(name string) (*models.Model, error) {
	if all[name] == nil {
		return nil, registry.ErrNotBuilt
	}
	return all[name].Model()
}
