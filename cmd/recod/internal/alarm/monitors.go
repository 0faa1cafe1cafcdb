package alarm

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/rules/plan"
)

// monitors makes the requests of the rules' monitors. A monitor's failures stand until its next request.
type monitors struct {
	engine   *engine.Engine
	checks   *prometheus.CounterVec
	failures sync.Map // monitor's name -> []string
}

func newMonitors(e *engine.Engine, metrics prometheus.Registerer) *monitors {
	return &monitors{engine: e, checks: promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "recod_monitor_checks_total", Help: "Requests of a monitor, by result: ok or failed."}, []string{"monitor", "result"})}
}

// check makes a monitor's request, and records what was wrong with the page.
func (all *monitors) check(ctx context.Context, m *plan.Monitor) {
	began := time.Now()
	page, err := all.engine.Probe(ctx, engine.Request{Scene: m.Scene.Name, Params: m.Params})
	failures := failuresOf(m, page, err, time.Since(began))
	result := "ok"
	if failures != nil {
		result = "failed"
	}
	all.checks.WithLabelValues(m.Name, result).Inc()
	all.failures.Store(m.Name, failures) // last, so that dropRemoved finds every series
}

func failuresOf(m *plan.Monitor, page *engine.Page, err error, took time.Duration) (failures []string) {
	if err != nil {
		return []string{"was refused: " + err.Error()}
	}
	if m.MaxLatency > 0 && took > m.MaxLatency {
		failures = append(failures, fmt.Sprintf("took %v, and max_latency is %v", took.Round(time.Microsecond), m.MaxLatency))
	}
	if len(page.Items) < m.MinItems {
		failures = append(failures, fmt.Sprintf("has %d items, and min_items is %d", len(page.Items), m.MinItems))
	}
	if lacks := slices.DeleteFunc(page.Degraded, func(name string) bool { return slices.Contains(m.MayDegrade, name) }); len(lacks) > 0 {
		failures = append(failures, "is degraded: "+strings.Join(lacks, ", "))
	}
	return failures
}

// dropRemoved drops the failures and series of the monitors that a reload has removed.
func (all *monitors) dropRemoved(current []*plan.Monitor) {
	for name := range all.failures.Range {
		if !slices.ContainsFunc(current, func(m *plan.Monitor) bool { return m.Name == name }) {
			all.failures.Delete(name)
			all.checks.DeletePartialMatch(prometheus.Labels{"monitor": name.(string)})
		}
	}
}

func (all *monitors) addTroubles(current []*plan.Monitor, to troubles) {
	for _, m := range current {
		if failures, asked := all.failures.Load(m.Name); asked {
			for _, failure := range failures.([]string) {
				to.add(monitorFailing, m.Name, "%s %s", m.Scene.Name, failure)
			}
		}
	}
}
