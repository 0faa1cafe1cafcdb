package engine

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

// armMetrics has the series of each arm, by the index of its experiment and then by its own.
type armMetrics [][]armSeries

type armSeries struct {
	requests map[string]prometheus.Counter // by outcome
	duration prometheus.Observer
}

func newArmMetrics(set *metrics.Set, p *plan.Plan) armMetrics {
	all := make(armMetrics, len(p.Experiments))
	for i, s := range p.Experiments {
		for _, arm := range s.Experiment.Arms {
			series := armSeries{map[string]prometheus.Counter{}, set.ArmDuration.WithLabelValues(s.Experiment.Name, arm)}
			for _, outcome := range []string{"ok", "degraded", "unavailable", "canceled"} {
				series.requests[outcome] = set.ArmRequests.WithLabelValues(s.Experiment.Name, arm, outcome)
			}
			all[i] = append(all[i], series)
		}
	}
	return all
}

// count counts a request, which ended with err, in each arm that it was in.
func (m armMetrics) count(result *runner.Result, err error) {
	for _, a := range result.Assignments {
		series := &m[a.Experiment.Index][a.Arm]
		series.requests[outcomeOf(result, err)].Inc()
		series.duration.Observe(result.Elapsed.Seconds())
	}
}

func outcomeOf(result *runner.Result, err error) string {
	switch {
	case errors.Is(err, ErrUnavailable):
		return "unavailable"
	case err != nil:
		return "canceled"
	case len(result.Degraded) > 0:
		return "degraded"
	}
	return "ok"
}
