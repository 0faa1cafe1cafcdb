package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// withinLoadedRecords is for a source that adds its field to records that another source loads. It leaves out the keys
// that have no loaded record, because creating one would bring back an item that has left the catalogue.
func withinLoadedRecords(ctx context.Context, p *plan.Plan, w *tier.Writer, s *plan.Source, all plan.Values, note func(string)) (plan.Values, error) {
	owner := p.OwnerOfRecords(s)
	if owner == nil {
		return all, nil
	}
	loaded, err := w.HoldingOthersFields(ctx, all.KeyParts)
	if err != nil {
		return all, err
	}
	kept := selected(all, func(at int) bool {
		_, isLoaded := slices.BinarySearch(loaded, all.KeyParts[at])
		return isLoaded
	})
	if skipped := len(all.KeyParts) - len(kept.KeyParts); skipped > 0 {
		note(fmt.Sprintf("%s shares its records with %s, which has no record of %d of the items, so those items are skipped",
			s.Name, owner.Name, skipped))
	}
	return kept, nil
}
