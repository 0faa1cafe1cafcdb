package rules

import (
	"fmt"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

var bloomOptions = []spec.Option{
	{Name: "store", Is: spec.Name, Doc: "the name of the store that holds the filter", Required: true},
	{Name: "capacity", Is: spec.Whole, Doc: "how many members the filter is sized for; a member is the value of a key's placeholder, such as a user id", Required: true},
	{Name: "error_rate", Is: spec.Number, Doc: "the share of absent keys that the filter lets through when it is at capacity", Default: "0.01"},
	{Name: "refresh", Is: spec.Duration, Doc: "the longest that a node takes to see a new key", Default: "30s"},
	{Name: "max_age", Is: spec.Duration, Doc: "how long the filter is used after a rebuild; by default there is no limit"},
}

func (l *loader) loadBlooms(pairs []spec.Pair) {
	l.blooms = map[string]*plan.Bloom{}
	for _, pair := range pairs {
		o := pair.Value.Options(bloomOptions...)
		b := &plan.Bloom{
			Name: pair.Key.Name(), Capacity: o["capacity"].Int(1, limit.BloomCapacity),
			Refresh: o["refresh"].Duration(10 * time.Millisecond), MaxAge: o["max_age"].Duration(time.Second),
		}
		b.ErrorRate, _ = spec.Parsed(o["error_rate"], "a rate from 0.000001 to 0.5", "write 0.01 for 1%", func(text string) (float64, bool) {
			rate, ok := value.ParseNumber(text)
			return rate, ok && 1e-6 <= rate && rate <= 0.5
		})
		switch s := l.store(o["store"]); {
		case s == nil:
		case s.Cache || s.Config == nil:
			o["store"].ReportError(s.Name+" cannot hold a Bloom filter, because all nodes and commands must share the filter", "use a network store, or embedded")
		case s.Parts != nil:
			o["store"].ReportError("a Bloom filter cannot be kept in a migration store",
				fmt.Sprintf("keep it in %s, and move it once the migration is over", s.Origin().Name))
		default:
			b.Store = s
		}
		l.blooms[b.Name] = b
		l.plan.Blooms = append(l.plan.Blooms, b)
	}
}

// setBloom reads a source's bloom option, and adds the source to that filter.
func (l *loader) setBloom(d *declaration) {
	n := d.options["bloom"]
	if n.Choice("Bloom filter", sortedKeys(l.blooms)...) < 0 {
		return
	}
	if d.Stored() && len(d.Key.Placeholders) == 0 {
		n.ReportError("the source has only one key, so a Bloom filter is of no use", "remove bloom")
	}
	for _, tier := range d.Storage {
		refuseUnlisted(n, d.Source, tier, "a Bloom filter")
		if !tier.Store.Scans {
			n.ReportError(fmt.Sprintf("a Bloom filter is built by scanning the storage, but the keys of %s cannot be listed", tier.Store.Name),
				"remove bloom, or keep the source in "+l.storeKindsThat(func(kind store.Kind) bool { return kind.Scans }))
		}
	}
	d.Bloom = l.blooms[n.String()]
	if d.QueryTier() != nil && d.Bloom.MaxAge == 0 {
		n.ReportError(d.Name+" is read by a query, so the filter would hide the site's new rows for ever", "give the filter a max_age, and rebuild it more often than that")
	}
	d.Bloom.Sources = append(d.Bloom.Sources, d.Source)
}
