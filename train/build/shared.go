package build

import (
	"context"
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// withinLoadedRecords is for a source that adds its field to records that another source loads. It leaves out the keys
// that have no loaded record, because creating one would bring back an item that has left the catalogue.
func (b *Builder) withinLoadedRecords(ctx context.Context, w *tier.Writer, s *plan.Source, all plan.Values) (plan.Values, error) {
	isAnothersField := func(f value.Field) bool { return s.Schema.FieldIndex(f.Name) < 0 }
	owner := slices.IndexFunc(b.Plan.Sources, func(other *plan.Source) bool {
		return other.Recipe == nil && other.SharesKeysWith(s) && slices.ContainsFunc(other.Schema.Fields, isAnothersField)
	})
	if owner < 0 || s.Schema.Type != value.RecordType {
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
		b.Note(fmt.Sprintf("%s shares its records with %s, which has no record of %d of the items, so those items are skipped",
			s.Name, b.Plan.Sources[owner].Name, skipped))
	}
	return kept, nil
}
