package migration

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// area is the set of keys that one tier, one model, the change logs or builds keep in the store. A migration touches only the
// keys of its areas.
type area struct {
	prefix store.Key
	// has reports whether a key belongs to the area.
	has func(name string) bool
	// cacheFor is the longest time for which a cache tier's entry is of use. It is 0 for storage.
	cacheFor time.Duration
	// expires is the source's Expires, for storage.
	expires time.Duration
}

// areas is sorted with the longest prefix first. If a key matches two areas, the longer prefix is the likelier owner.
type areas []area

// areasOf returns the areas that a plan keeps in a store.
func areasOf(p *plan.Plan, s *store.Declaration) (all areas) {
	for _, source := range p.Sources {
		for _, cache := range source.SharedCaches {
			if cache.Store == s {
				entries := areaUnder(s.OwnKey(source.Name, ""))
				entries.prefix.Cached = true
				entries.cacheFor = max(cache.TTL, cache.AbsentTTL) + source.Stale
				all = append(all, entries)
			}
		}
		for _, tier := range source.Storage {
			if tier.Store == s {
				has := func(name string) bool { return tier.Key.CanProduce(name) && !s.Owns(name) }
				all = append(all, area{prefix: tier.Prefix(), has: has, expires: source.Expires})
			}
		}
	}
	holdsBuilds := slices.Contains(p.BuildHomes, s)
	if holdsBuilds {
		all = append(all, areaUnder(s.BuildManifest()), areaUnder(s.BuildOutputs()))
	}
	if holdsBuilds || slices.ContainsFunc(p.Sources, func(source *plan.Source) bool { return source.Recipe != nil && source.Storage[0].Store == s }) {
		all = append(all, areaUnder(s.BuildRecords()))
	}
	if slices.ContainsFunc(p.Sources, func(source *plan.Source) bool {
		return slices.ContainsFunc(source.Storage, func(t *plan.Tier) bool { return t.Store == s && p.IsIndexed(t) })
	}) {
		all = append(all, areaUnder(s.ChangeLogs()))
	}
	for _, m := range p.Models {
		if m.Store == s {
			all = append(all, areaUnder(m.KeyPrefix(0)))
		}
	}
	slices.SortStableFunc(all, func(a, b area) int { return cmp.Compare(len(b.prefix.Name), len(a.prefix.Name)) })
	return all
}

func areaUnder(prefix string) area {
	return area{prefix: store.Key{Name: prefix}, has: func(name string) bool { return strings.HasPrefix(name, prefix) }}
}

// owner returns the index of the area that a key belongs to, or -1. It considers only the areas whose column inColumn
// accepts.
func (all areas) owner(name string, inColumn func(string) bool) int {
	return slices.IndexFunc(all, func(a area) bool { return inColumn(a.prefix.Column) && a.has(name) })
}
