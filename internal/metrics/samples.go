package metrics

import (
	"iter"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// Sample is one series, as it is now.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64 // of a counter or a gauge
	Metric *dto.Metric
}

// Samples yields all that can be gathered.
func Samples(from prometheus.Gatherer) iter.Seq[Sample] {
	return func(yield func(Sample) bool) {
		families, _ := from.Gather() // which returns what it can
		for _, family := range families {
			for _, m := range family.GetMetric() {
				s := Sample{family.GetName(), map[string]string{}, m.GetCounter().GetValue() + m.GetGauge().GetValue(), m}
				for _, label := range m.GetLabel() {
					s.Labels[label.GetName()] = label.GetValue()
				}
				if !yield(s) {
					return
				}
			}
		}
	}
}
