package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/spec"
)

// The tiers of a source that has none, where the rules give no defaults.
const (
	defaultCache   = "local"
	defaultTTL     = time.Minute
	defaultStorage = "embedded"
)

var tierOptions = []spec.Option{
	{Name: "store", Doc: "the name of a store", Required: true},
	{Name: "ttl", Doc: "how long this tier caches a value"},
}

// tiers are the stores of a source, nearest first.
type tiers struct {
	cache   *plan.Store
	ttl     time.Duration
	storage []*plan.Store
}

func (l *loader) loadTiers(lists, defaults []spec.Pair) {
	named := map[string]tiers{}
	for _, pair := range lists {
		named[pair.Key.Name(names(l.stores)...)] = l.tiers(pair.Value)
	}
	l.namedTiers = named
	l.defaultTiers = tiers{l.stores[defaultCache].Store, defaultTTL, []*plan.Store{l.stores[defaultStorage].Store}}
	for _, pair := range defaults {
		if pair.Key.Choice("key", "tiers") == 0 {
			l.defaultTiers = l.tiers(pair.Value)
		}
	}
}

// tiers reads a list of tiers, or the name of one.
func (l *loader) tiers(n *spec.Node) tiers {
	if !n.IsList() && !n.IsMap() && len(l.namedTiers) > 0 && l.stores[n.String()] == nil {
		n.Choice("tier list", names(l.namedTiers)...)
		return l.namedTiers[n.String()]
	}
	var t tiers
	understood := true
	for i, item := range n.List() {
		o := item.ShortOptions(tierOptions...)
		known, ttl := names(l.stores), o["ttl"].Duration(time.Millisecond)
		at := o["store"].Choice("store", known...)
		if at < 0 || l.stores[known[at]].kind == nil {
			understood = false
			continue
		}
		switch s := l.stores[known[at]]; {
		case s.kind.Cache && o["ttl"] == nil:
			item.Mistake(s.Name+" is a cache, and needs a ttl", fmt.Sprintf("write {store: %s, ttl: 1m}", s.Name))
		case s.kind.Cache && i > 0:
			item.Mistake(s.Name+" is in this process, so it can only be the first tier", "list the tiers nearest first")
		case s.kind.Cache:
			t.cache, t.ttl = s.Store, ttl
		case o["ttl"] != nil:
			o["ttl"].Mistake(s.Name+" is storage, and takes no ttl", "for a cache, put {store: local, ttl: 1m} before it")
			understood = false
		case slices.Contains(t.storage, s.Store):
			item.Mistake(s.Name+" is listed twice", "remove one")
		default:
			t.storage = append(t.storage, s.Store)
		}
	}
	if understood && len(t.storage) == 0 {
		n.Mistake("the tiers have no storage to read from", "end them with a store that has no ttl, such as embedded")
	}
	return t
}

// setTiers reads the options of a source that are about its stores.
func (l *loader) setTiers(s *plan.Source, o spec.Options) {
	t := l.defaultTiers
	if o["tiers"] != nil {
		t = l.tiers(o["tiers"])
	}
	s.Storage, s.Timeout = t.storage, o["timeout"].Duration(time.Millisecond)
	cache := &plan.Cache{Store: t.cache, TTL: t.ttl, AbsentTTL: t.ttl, Stale: o["stale"].Duration(0)}
	if n := o["absent_ttl"]; strings.EqualFold(n.String(), "forever") {
		n.Mistake("only a shared cache can keep an absence forever, since load cannot clear a local one", "give a duration, such as 1h")
	} else if n != nil {
		cache.AbsentTTL = n.Duration(0)
	}
	if t.cache != nil {
		s.Cache = cache
		return
	}
	for _, name := range []string{"absent_ttl", "stale"} {
		if o[name] != nil && len(t.storage) > 0 {
			o[name].WarnAt(0, name+" has no effect, since no tier has a ttl", "remove it, or add a cache tier")
		}
	}
}
