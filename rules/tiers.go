package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
)

// A source that names no tiers gets these, unless the rules give default tiers or declare a remote store.
const (
	defaultCache   = "local"
	defaultTTL     = time.Minute
	defaultStorage = "embedded"
)

// tierOptions returns the options of one entry in a list of tiers.
func tierOptions(catalog plan.Catalog) []spec.Option {
	return append([]spec.Option{
		{Name: "store", Is: spec.Name, Doc: "the name of a store", Required: true},
		{Name: "ttl", Is: spec.Duration, Doc: "how long this tier caches a value; a tier with no ttl is storage"},
		{Name: "timeout", Is: spec.Duration, Doc: "how long a read waits for a shared cache before it goes on to the next tier"},
	}, storageOptions(catalog)...)
}

func tiersForm(catalog plan.Catalog) spec.Form {
	return spec.ListOf(spec.ShortObject("tier", tierOptions(catalog)))
}

// tiers is a list of tiers as written, nearest first. Any number of sources can use one list.
type tiers struct {
	local   *plan.Cache
	shared  []plan.Cache
	storage []storage
}

// loadTiers reads the named lists of tiers, and works out the default list.
func (l *loader) loadTiers(lists []spec.Pair) {
	named := map[string]*tiers{}
	for _, pair := range lists {
		named[pair.Key.Name(sortedKeys(l.stores)...)] = l.tiers(pair.Value)
	}
	l.namedTiers = named
	if !slices.ContainsFunc(sortedKeys(l.stores), func(name string) bool { return l.stores[name].Remote }) {
		l.defaultTiers = &tiers{
			local:   &plan.Cache{Store: l.stores[defaultCache], TTL: defaultTTL},
			storage: []storage{{Tier: plan.Tier{Store: l.stores[defaultStorage]}}},
		}
	}
	if n := l.defaults["tiers"]; n != nil {
		l.defaultTiers = l.tiers(n)
	}
}

// tiers reads a list of tiers, or the name of such a list.
func (l *loader) tiers(n *spec.Node) *tiers {
	t := &tiers{}
	if !n.IsList() && !n.IsMap() && len(l.namedTiers) > 0 && l.stores[n.String()] == nil {
		if n.Choice("tier list", sortedKeys(l.namedTiers)...) < 0 {
			return t
		}
		return l.namedTiers[n.String()]
	}
	understood := true
	for i, item := range n.List() {
		o := item.ShortOptions(tierOptions(l.catalog)...)
		switch s := l.store(o["store"]); {
		case s == nil:
			understood = false
		case s.Cache || o["ttl"] != nil:
			understood = l.addCacheTier(t, s, item, o, i == 0) && understood
		default:
			t.storage = append(t.storage, l.storageTier(s, item, o))
		}
	}
	if understood && len(t.storage) == 0 {
		n.ReportError("the tiers have no storage to read from", "end them with a store that has no ttl, such as embedded")
	}
	return t
}

// addCacheTier adds a cache to a list of tiers. It returns false if the tier has errors that suggest it was meant as
// storage, so that the caller does not also report that the list has no storage.
func (l *loader) addCacheTier(t *tiers, s *store.Declaration, item *spec.Node, o spec.Options, first bool) bool {
	if !s.Cache && !s.Remote {
		o["ttl"].ReportError(s.Name+" is storage, and takes no ttl", "for a cache, put {store: local, ttl: 1m} before it")
		return false
	}
	cache := plan.Cache{Store: s, TTL: o["ttl"].Duration(time.Millisecond), Timeout: o["timeout"].Duration(time.Millisecond)}
	understood := true
	for _, option := range storageOptions(l.catalog) {
		name := option.Name
		o[name].ReportError(fmt.Sprintf("a cache tier does not take %q, because recod chooses a cache's keys and format", name),
			"remove it; or, if this tier is storage, remove the ttl")
		understood = understood && o[name] == nil
	}
	switch {
	case o["ttl"] == nil:
		item.ReportError(s.Name+" is a cache, and needs a ttl", fmt.Sprintf("write {store: %s, ttl: 1m}", s.Name))
	case s.Cache && !first:
		item.ReportError(s.Name+" is an in-process cache, so it must be the first tier", "list the tiers nearest first")
	case s.Cache:
		o["timeout"].ReportError(s.Name+" is an in-process cache, and takes no timeout", "remove it")
		t.local = &cache
	case len(t.storage) > 0:
		item.ReportError(s.Name+" has a ttl, so it is a cache, and must come before the storage", "list the tiers nearest first")
	case slices.ContainsFunc(t.shared, func(c plan.Cache) bool { return c.Store == s }):
		item.ReportError(s.Name+" is listed twice", "remove one")
	default:
		t.shared = append(t.shared, cache)
	}
	return understood
}

// setTiers reads a source's tiers, and its other options about reading and caching.
func (l *loader) setTiers(d *declaration) {
	o := d.options
	t := l.defaultTiers
	d.Timeout = o["timeout"].Duration(time.Millisecond)
	d.Stale = o["stale"].Duration(0)
	if o["tiers"] != nil {
		t = l.tiers(o["tiers"])
	} else if t == nil {
		d.name.ReportError("the source has no tiers, and there are no default tiers once a remote store is declared",
			"give it tiers, or add defaults: {tiers: [...]}")
		l.defaultTiers = &tiers{} // Report this only for the first such source.
		return
	}
	if t.local != nil {
		d.LocalCache = new(*t.local)
	}
	for _, cache := range t.shared {
		d.SharedCaches = append(d.SharedCaches, &cache)
	}
	for _, s := range t.storage {
		d.addStorage(s)
	}
	d.setAbsentTTL(o["absent_ttl"])
	for _, name := range []string{"absent_ttl", "stale"} {
		if o[name] != nil && len(t.storage) > 0 && len(d.Caches()) == 0 {
			o[name].WarnAt(0, name+" has no effect, since no tier has a ttl", "remove it, or add a cache tier")
		}
	}
}

// setAbsentTTL reads absent_ttl into each of the source's caches. The default is each cache's own ttl.
func (d *declaration) setAbsentTTL(n *spec.Node) {
	forever := strings.EqualFold(n.String(), "forever")
	if forever && len(d.SharedCaches) == 0 {
		n.ReportError("absent_ttl: forever needs a shared cache, because `recod load` cannot clear a local cache", "give a duration, such as 1h")
	}
	var given time.Duration
	if !forever {
		given = n.Duration(0)
	}
	for _, cache := range d.Caches() {
		switch {
		case forever && cache != d.LocalCache:
			cache.AbsentTTL = plan.Forever
		case forever || n == nil:
			cache.AbsentTTL = cache.TTL
		default:
			cache.AbsentTTL = given
		}
	}
}
