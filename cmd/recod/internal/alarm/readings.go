package alarm

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/recod/recod/internal/metrics"
)

// readings are the metrics that alarms go by.
type readings struct {
	servers, plugins map[lane]calls
	// These are by the name of a filter or store.
	built, usable, connected map[string]float64
}

// lane is where calls go: one operation at a server of a store, or a plugin in a scene.
type lane struct{ owner, place, operation string }

type calls struct{ made, seconds, failed, unsent float64 }

func (c calls) errorRate() float64 { return min(1, c.failed/max(1, c.made+c.unsent)) }

func gather(from prometheus.Gatherer) readings {
	r := readings{map[lane]calls{}, map[lane]calls{}, map[string]float64{}, map[string]float64{}, map[string]float64{}}
	for s := range metrics.Samples(from) {
		switch l := s.Labels; s.Name {
		case "recod_store_call_duration_seconds", "recod_store_errors_total":
			add(r.servers, lane{l["store"], l["server"], l["operation"]}, s.Metric, l["cause"])
		case "recod_plugin_call_duration_seconds", "recod_plugin_errors_total":
			add(r.plugins, lane{owner: l["plugin"], place: l["scene"]}, s.Metric, l["cause"])
		case "recod_bloom_built_timestamp_seconds":
			r.built[l["bloom"]] = s.Value
		case "recod_bloom_usable_ratio":
			r.usable[l["bloom"]] = s.Value
		case "recod_zookeeper_connected":
			r.connected[l["store"]] = s.Value
		}
	}
	return r
}

// add takes a histogram of calls, or a counter of errors.
func add(to map[lane]calls, l lane, m *dto.Metric, cause string) {
	c := to[l]
	c.made += float64(m.GetHistogram().GetSampleCount())
	c.seconds += m.GetHistogram().GetSampleSum()
	c.failed += m.GetCounter().GetValue()
	if cause == "busy" || cause == "breaker" {
		c.unsent += m.GetCounter().GetValue()
	}
	to[l] = c
}

// since returns the readings with only the calls that came after earlier ones.
func (r readings) since(earlier readings) readings {
	r.servers = growth(earlier.servers, r.servers)
	r.plugins = growth(earlier.plugins, r.plugins)
	return r
}

func growth(from, to map[lane]calls) map[lane]calls {
	grown := map[lane]calls{}
	for l, c := range to {
		grown[l] = calls{c.made - from[l].made, c.seconds - from[l].seconds, c.failed - from[l].failed, c.unsent - from[l].unsent}
	}
	return grown
}
