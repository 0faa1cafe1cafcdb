package rules

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

const leastInterval = 100 * time.Millisecond

// builtInLabels are the labels that recod itself puts on alarms, so the rules cannot set them.
var builtInLabels = []string{"alertname", "node", "store", "monitor", "plugin", "bloom"}

var monitorOptions = []spec.Option{
	{Name: "scene", Is: spec.Name, Doc: "the scene to ask for", Required: true},
	{Name: "params", Is: spec.MapOf(spec.Anything), Doc: "the request's params"},
	{Name: "every", Is: spec.Duration, Doc: "how often each node asks", Default: "10s"},
	{Name: "max_latency", Is: spec.Duration, Doc: "how long the page may take"},
	{Name: "min_items", Is: spec.Whole, Doc: "how many items it must have", Default: "1"},
	{Name: "may_degrade", Is: spec.ListOf(spec.Form{}), Doc: "the names that it may have in degraded"},
}

var alarmOptions = []spec.Option{
	{Name: "webhook", Is: spec.ListOf(spec.Form{}), Doc: "the URLs to post alarms to, such as Alertmanager's /api/v2/alerts"},
	{Name: "labels", Is: spec.MapOf(spec.Form{}), Doc: "labels for every alarm"},
	{Name: "every", Is: spec.Duration, Doc: "how often a node looks for trouble", Default: "5s"},
	{Name: "fire_after", Is: spec.Duration, Doc: "how much time in trouble fires an alarm", Default: "30s"},
	{Name: "resolve_after", Is: spec.Duration, Doc: "how long without any resolves it", Default: "1m"},
	{Name: "store_latency", Is: spec.Duration, Doc: "the mean time of a server's reads that counts as trouble", Default: "100ms"},
	{Name: "store_error_rate", Is: spec.Number, Doc: "the share of a server's calls whose failure does", Default: "0.05"},
	{Name: "plugin_error_rate", Is: spec.Number, Doc: "the share of a plugin's calls in a scene whose failure does", Default: "0.05"},
	{Name: "bloom_age", Is: spec.Duration, Doc: "the age of a Bloom filter that does; by default four fifths of any max_age"},
}

func (l *loader) loadMonitors(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.Options(monitorOptions...)
		m := &plan.Monitor{
			Name: pair.Key.Name(), Scene: named(o["scene"], l.plan.Scene), Params: l.requestParams(o["params"]),
			Every: o["every"].Duration(leastInterval), MaxLatency: o["max_latency"].Duration(time.Microsecond),
			MinItems: o["min_items"].Int(0, limit.PageItems), MayDegrade: o["may_degrade"].Texts(),
		}
		for _, p := range l.plan.Params {
			if p.Required && m.Params[p.Name] == nil {
				pair.Key.Mistake("the param "+p.Name+" is required", fmt.Sprintf("add params: {%s: VALUE}", p.Name))
			}
		}
		if m.Scene != nil && m.MinItems > m.Scene.Limit {
			o["min_items"].Mistake(fmt.Sprintf("a page of %s has at most %d items", m.Scene.Name, m.Scene.Limit), "ask for no more")
		}
		if m.Scene != nil && m.MaxLatency > m.Scene.Timeout {
			o["max_latency"].WarnAt(0, fmt.Sprintf("%s answers by its timeout of %v", m.Scene.Name, m.Scene.Timeout), "give less")
		}
		if m.Scene != nil {
			l.checkDegradable(o["may_degrade"], m.Scene)
		}
		l.plan.Monitors = append(l.plan.Monitors, m)
	}
}

// checkDegradable warns of names that a scene never has in degraded.
func (l *loader) checkDegradable(names *spec.Node, scene *plan.Scene) {
	known := []string{"merge", "paging", "rows.by", "rows.title"}
	for _, s := range l.plan.Sources {
		known = append(known, s.Name)
	}
	for _, g := range scene.Gates {
		known = append(known, g.Name)
	}
	for _, f := range scene.Fields {
		known = append(known, f.DegradedName)
	}
	for _, n := range names.List() {
		if name := n.String(); !slices.Contains(known, name) {
			n.WarnAt(0, fmt.Sprintf("%s has no source or step %q", scene.Name, name), suggest.Hint(name, known))
		}
	}
}

func isWebhook(u *url.URL) bool {
	_, badPort := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return badPort == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (l *loader) loadAlarms(pairs []spec.Pair) {
	o := spec.Joined(pairs).Options(alarmOptions...)
	a := plan.Alarms{
		Labels: map[string]string{}, Every: o["every"].Duration(leastInterval),
		FireAfter: o["fire_after"].Duration(0), ResolveAfter: o["resolve_after"].Duration(0),
		StoreLatency: o["store_latency"].Duration(time.Millisecond), BloomAge: o["bloom_age"].Duration(time.Second),
		StoreErrorRate: o["store_error_rate"].NumberIn(0, 1), PluginErrorRate: o["plugin_error_rate"].NumberIn(0, 1),
	}
	for _, n := range o["webhook"].List() {
		address := strings.TrimSpace(n.String())
		if u, err := url.Parse(address); err == nil && isWebhook(u) {
			a.Webhooks = append(a.Webhooks, address)
		} else if address != "" { // as a variable that is not set leaves it. The rest is not repeated, since it may have a secret
			n.Mistake("this is not an http or https URL", "write http://HOST:9093/api/v2/alerts for Alertmanager")
		}
	}
	for _, label := range o["labels"].Pairs() {
		name := label.Key.Name(builtInLabels...)
		if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
			label.Key.Mistake("Alertmanager takes only ASCII in a label's name", "choose another")
		}
		a.Labels[name] = label.Value.String()
	}
	l.plan.Alarms = a
}
