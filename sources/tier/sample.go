package tier

import (
	"context"
	"slices"

	"github.com/recod/recod/rules/plan"
)

// SampleStored returns the first few key parts that a source's storage lists before ctx ends. A store that fails adds none.
func SampleStored(ctx context.Context, lease *Lease, p *plan.Plan, s *plan.Source, most int) (keyParts []string) {
	u, err := lease.uncached(s)
	if err != nil {
		return nil
	}
	for keyPart, err := range u.keyParts(ctx, p) {
		if err == nil && !slices.Contains(keyParts, keyPart) {
			keyParts = append(keyParts, keyPart)
		}
		if len(keyParts) == most {
			break
		}
	}
	return keyParts
}
