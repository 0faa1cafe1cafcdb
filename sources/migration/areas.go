package migration

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// area is the keys that one tier keeps in the store. A migration touches no others.
type area struct {
	prefix store.Key
	has    func(name string) bool
	// cacheFor is the longest that an entry is of use, if the tier is a cache.
	cacheFor time.Duration
}

// areas has the longest prefix first, since that is the likelier owner of a key that two can spell.
type areas []area

func areasOf(p *plan.Plan, s *store.Declaration) (all areas) {
	for _, source := range p.Sources {
		for _, cache := range source.Shared {
			if cache.Store == s {
				entries := areaUnder(s.OwnKey(source.Name, ""))
				entries.cacheFor = max(cache.TTL, cache.AbsentTTL) + source.Stale
				all = append(all, entries)
			}
		}
		for _, tier := range source.Storage {
			if tier.Store == s {
				all = append(all, area{prefix: tier.Prefix(), has: func(name string) bool { return tier.Key.CanSpell(name) && !s.Owns(name) }})
			}
		}
	}
	if slices.ContainsFunc(p.Sources, func(source *plan.Source) bool { return source.Recipe != nil && source.Storage[0].Store == s }) {
		all = append(all, areaUnder(s.BuildRecords()))
	}
	slices.SortStableFunc(all, func(a, b area) int { return cmp.Compare(len(b.prefix.Name), len(a.prefix.Name)) })
	return all
}

func areaUnder(prefix string) area {
	return area{prefix: store.Key{Name: prefix}, has: func(name string) bool { return strings.HasPrefix(name, prefix) }}
}

// owner returns the position of the area that a key in some column belongs to, or -1.
func (all areas) owner(name string, inColumn func(string) bool) int {
	return slices.IndexFunc(all, func(a area) bool { return inColumn(a.prefix.Column) && a.has(name) })
}
