package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// queriedMaxAge is the default max_age of an index that reads a query. No change log has the site's changes, so only a rebuild finds them.
const queriedMaxAge = 5 * time.Minute

// setQuery has the store's kind read a tier's query, if the tier has one.
func setQuery(tier *plan.Tier, o spec.Options) {
	origin := tier.Store.Origin()
	if origin.Config == nil || origin.Config.Query == nil {
		return
	}
	q := origin.Config.Query(o)
	if q.Rows == "" {
		return
	}
	if tier.Store != origin {
		o["query"].ReportError("a migration moves only recod's own data, so it cannot have a query", "name the store "+origin.Name+" in this tier")
	}
	for _, name := range []string{"key", "format"} {
		o[name].ReportError(fmt.Sprintf("a tier with a query takes no %s", name), "remove it")
	}
	tier.Query = q.Ref()
	tier.Column = fmt.Sprintf("query %016x", xxhash.Sum64String(q.Rows+"\x00"+q.Keys))
}

// fitQuery checks a tier's query against its source, and makes the tier's keys the bare key parts.
func (d *declaration) fitQuery(tier *plan.Tier, o spec.Options) {
	last := len(d.Key.Placeholders)
	switch keyed := tier.Query.Get().Keyed; {
	case last > 0 && !keyed:
		o["query"].ReportError(fmt.Sprintf("the key of %s has a placeholder, and the query has no $1 for it", d.Name), "add: where COLUMN = any($1)")
	case last == 0 && keyed:
		o["query"].ReportError(fmt.Sprintf("the key of %s has no placeholder to fill $1", d.Name), "remove $1 from the query")
	case last == 0:
		o["keys"].ReportError(d.Name+" has only one key, so there are none to list", "remove keys")
	default:
		literals := slices.Clone(d.Key.Literals)
		literals[0] = ""
		literals[last] = ""
		tier.Key = &expression.Template{Text: d.Key.Text, Literals: literals, Placeholders: d.Key.Placeholders}
	}
	const hint = "keep what recod writes in a source of its own, whose tiers have no query"
	d.options["build"].ReportError(d.Name+" is read by a query, so it cannot be built", hint)
	if d.Schema.HasCounters() {
		d.name.ReportError(d.Name+" is read by a query, so it cannot have counters", hint)
	}
}

// refuseUnlisted reports an error at n if a tier has a query, and no way to list its keys. needer is what needs the list.
func refuseUnlisted(n *spec.Node, s *plan.Source, tier *plan.Tier, needer string) {
	if tier.Query.IsSet() && tier.Query.Get().Keys == "" {
		n.ReportError(fmt.Sprintf("%s needs to list the keys of %s, whose tier has a query", needer, s.Name), `give that tier keys, as in keys: "select id from videos"`)
	}
}
