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

// monitors makes the monitors' requests. What was wrong with a page stands until the next.
type monitors struct {
	engine *engine.Engine
	checks *prometheus.CounterVec
	faults sync.Map // []string by name
}

func newMonitors(e *engine.Engine, metrics prometheus.Registerer) *monitors {
	return &monitors{engine: e, checks: promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "recod_monitor_checks_total", Help: "Requests of a monitor, by result: ok or failed."}, []string{"monitor", "result"})}
}

func (all *monitors) ask(ctx context.Context, m *plan.Monitor) {
	began := time.Now()
	page, err := all.engine.Recommend(ctx, engine.Request{Scene: m.Scene.Name, Params: m.Params})
	faults := faultsOf(m, page, err, time.Since(began))
	result := "ok"
	if faults != nil {
		result = "failed"
	}
	all.checks.WithLabelValues(m.Name, result).Inc()
	all.faults.Store(m.Name, faults) // last, so that forgetRemoved finds every series
}

func faultsOf(m *plan.Monitor, page *engine.Page, err error, took time.Duration) (faults []string) {
	if err != nil {
		return []string{"was refused: " + err.Error()}
	}
	if m.MaxLatency > 0 && took > m.MaxLatency {
		faults = append(faults, fmt.Sprintf("took %v, and max_latency is %v", took.Round(time.Microsecond), m.MaxLatency))
	}
	if len(page.Items) < m.MinItems {
		faults = append(faults, fmt.Sprintf("has %d of at least %d items", len(page.Items), m.MinItems))
	}
	if lacks := slices.DeleteFunc(page.Degraded, func(name string) bool { return slices.Contains(m.MayDegrade, name) }); len(lacks) > 0 {
		faults = append(faults, "is degraded: "+strings.Join(lacks, ", "))
	}
	return faults
}

// forgetRemoved drops the faults and series of the monitors that a reload has removed.
func (all *monitors) forgetRemoved(inForce []*plan.Monitor) {
	for name := range all.faults.Range {
		if !slices.ContainsFunc(inForce, func(m *plan.Monitor) bool { return m.Name == name }) {
			all.faults.Delete(name)
			all.checks.DeletePartialMatch(prometheus.Labels{"monitor": name.(string)})
		}
	}
}

func (all *monitors) addTroubles(inForce []*plan.Monitor, to troubles) {
	for _, m := range inForce {
		if faults, asked := all.faults.Load(m.Name); asked {
			for _, fault := range faults.([]string) {
				to.add(monitorFailing, m.Name, "%s %s", m.Scene.Name, fault)
			}
		}
	}
}
