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

// minInterval is the shortest `every` that a monitor or the alarms can have.
const minInterval = 100 * time.Millisecond

// builtInLabels are the labels that recod itself puts on alarms, so the rules cannot set them.
var builtInLabels = []string{"alertname", "node", "store", "monitor", "plugin", "bloom"}

var monitorOptions = []spec.Option{
	{Name: "scene", Is: spec.Name, Doc: "the scene to request", Required: true},
	{Name: "params", Is: spec.MapOf(spec.Anything), Doc: "the request's params"},
	{Name: "every", Is: spec.Duration, Doc: "how often each node sends the request", Default: "10s"},
	{Name: "max_latency", Is: spec.Duration, Doc: "the longest that the request may take; by default there is no limit"},
	{Name: "min_items", Is: spec.Whole, Doc: "the fewest items that the page may have", Default: "1"},
	{Name: "may_degrade", Is: spec.ListOf(spec.Form{}), Doc: "the names, such as sources and steps, that the response may list as degraded without failing the monitor"},
}

var alarmOptions = []spec.Option{
	{Name: "webhook", Is: spec.ListOf(spec.Form{}), Doc: "the URLs to post alarms to, such as Alertmanager's /api/v2/alerts"},
	{Name: "labels", Is: spec.MapOf(spec.Form{}), Doc: "labels to add to every alarm"},
	{Name: "every", Is: spec.Duration, Doc: "how often a node checks for problems", Default: "5s"},
	{Name: "fire_after", Is: spec.Duration, Doc: "the total time for which a problem must be present before its alarm fires", Default: "30s"},
	{Name: "resolve_after", Is: spec.Duration, Doc: "how long a problem must be absent before its alarm resolves", Default: "1m"},
	{Name: "store_latency", Is: spec.Duration, Doc: "a store has a problem if the reads at one of its servers take longer than this on average", Default: "100ms"},
	{Name: "store_error_rate", Is: spec.Number, Doc: "a store has a problem if more than this fraction of the reads or writes at one of its servers fail", Default: "0.05"},
	{Name: "plugin_error_rate", Is: spec.Number, Doc: "a plugin has a problem if more than this fraction of its calls in one scene fail", Default: "0.05"},
	{Name: "input_lag", Is: spec.Duration, Doc: "an input has a problem if a message has waited longer than this", Default: "1m"},
	{Name: "input_error_rate", Is: spec.Number, Doc: "an input has a problem if more than this fraction of its messages are set aside", Default: "0.05"},
	{Name: "bloom_age", Is: spec.Duration, Doc: "a Bloom filter has a problem if it is older than this; by default four fifths of the filter's max_age, if it has one"},
}

func (l *loader) loadMonitors(pairs []spec.Pair) {
	for _, pair := range pairs {
		o := pair.Value.Options(monitorOptions...)
		m := &plan.Monitor{
			Name:       pair.Key.Name(),
			Scene:      lookUp(o["scene"], l.plan.Scene),
			Params:     l.requestParams(o["params"]),
			Every:      o["every"].Duration(minInterval),
			MaxLatency: o["max_latency"].Duration(time.Microsecond),
			MinItems:   o["min_items"].Int(0, limit.PageItems),
			MayDegrade: o["may_degrade"].Texts(),
		}
		for _, p := range l.plan.Params {
			if p.Required && m.Params[p.Name] == nil {
				pair.Key.ReportError("the param "+p.Name+" is required", fmt.Sprintf("add params: {%s: VALUE}", p.Name))
			}
		}
		if m.Scene != nil {
			l.checkMonitor(m, o)
		}
		l.plan.Monitors = append(l.plan.Monitors, m)
	}
}

// checkMonitor checks that a monitor's conditions make sense for its scene.
func (l *loader) checkMonitor(m *plan.Monitor, o spec.Options) {
	if m.MinItems > m.Scene.Limit {
		o["min_items"].ReportError(fmt.Sprintf("a page of %s has at most %d items", m.Scene.Name, m.Scene.Limit),
			fmt.Sprintf("lower min_items to %d or less", m.Scene.Limit))
	}
	if m.MaxLatency > m.Scene.Timeout {
		o["max_latency"].WarnAt(0, fmt.Sprintf("max_latency is above %s's timeout of %v, so a slow request times out first", m.Scene.Name, m.Scene.Timeout),
			"lower max_latency")
	}
	l.checkDegradable(o["may_degrade"], m.Scene)
}

// checkDegradable warns of each name that the scene's responses can never list in `degraded`.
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

// isWebhook reports whether address is an http or https URL, with a host and a valid port.
func isWebhook(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func (l *loader) loadAlarms(pairs []spec.Pair) {
	o := spec.Joined(pairs).Options(alarmOptions...)
	a := plan.Alarms{
		Labels:          map[string]string{},
		Every:           o["every"].Duration(minInterval),
		FireAfter:       o["fire_after"].Duration(0),
		ResolveAfter:    o["resolve_after"].Duration(0),
		StoreLatency:    o["store_latency"].Duration(time.Millisecond),
		BloomAge:        o["bloom_age"].Duration(time.Second),
		InputLag:        o["input_lag"].Duration(time.Millisecond),
		InputErrorRate:  o["input_error_rate"].NumberIn(0, 1),
		StoreErrorRate:  o["store_error_rate"].NumberIn(0, 1),
		PluginErrorRate: o["plugin_error_rate"].NumberIn(0, 1),
	}
	for _, n := range o["webhook"].List() {
		address := strings.TrimSpace(n.String())
		switch {
		case address == "": // An empty URL is ignored, so that the URL can come from an optional environment variable.
		case isWebhook(address):
			a.Webhooks = append(a.Webhooks, address)
		default: // The message does not quote the URL, which may contain a password.
			n.ReportError("this is not an http or https URL", "write http://HOST:9093/api/v2/alerts for Alertmanager")
		}
	}
	for _, label := range o["labels"].Pairs() {
		name := label.Key.Name(builtInLabels...)
		if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
			label.Key.ReportError("Alertmanager takes only ASCII in a label's name", "rename the label")
		}
		a.Labels[name] = label.Value.String()
	}
	l.plan.Alarms = a
}
