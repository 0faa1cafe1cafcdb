package rules

import (
	"fmt"
	"slices"

	"github.com/recod/recod/rules/plan"
)

// warnOfClashingKeys warns where the text in a placeholder could turn one source's key into another's.
func (l *loader) warnOfClashingKeys() {
	var keyed []*plan.Source
	for _, s := range l.plan.Sources {
		if !s.Stored() || s.Schema == nil {
			continue
		}
		for _, other := range keyed {
			l.warnIfLeftBehind(s, other)
			l.warnIfLeftBehind(other, s)
			if mine, theirs := clashing(s, other); mine != nil {
				l.sources[s.Name].options["key"].WarnAt(0,
					fmt.Sprintf("the key %q of %s can be the same as the key %q of %s", mine.Key.Text, s.Name, theirs.Key.Text, other.Name),
					"give them different prefixes, so that neither prefix starts with the other")
				break
			}
		}
		keyed = append(keyed, s)
	}
}

// warnIfLeftBehind warns if other reads some keys through a migration, while s reads the same keys straight from the
// old store.
func (l *loader) warnIfLeftBehind(s, other *plan.Source) {
	for _, mine := range s.Storage {
		for _, theirs := range other.Storage {
			if mine.Store.Parts == nil && theirs.Store.Parts != nil && mine.Location() == theirs.Location() {
				l.sources[s.Name].name.WarnAt(0,
					fmt.Sprintf("%s reads the same keys as %s, and they are being migrated out of %s", s.Name, other.Name, mine.Store.Name),
					fmt.Sprintf("name %s in its tiers too", theirs.Store.Name))
			}
		}
	}
}

// clashing returns a storage tier of a and one of b whose keys can collide, or nil if there are none.
func clashing(a, b *plan.Source) (_, _ *plan.Tier) {
	for _, x := range a.Storage {
		for _, y := range b.Storage {
			// With the same key, type and format, they are two ways to read the same data.
			sameData := slices.Equal(x.Key.Literals, y.Key.Literals) && a.Schema.Type == b.Schema.Type && x.Format == y.Format
			if x.Overlaps(y) && !sameData && !x.Query.IsSet() {
				return x, y
			}
		}
	}
	return nil, nil
}
