package engine

import (
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
)

// labelsOf returns the metric labels whose values are names in a plan, so that their series can be deleted when a reload
// removes the names.
func labelsOf(p *plan.Plan) (labels []metrics.Label) {
	add := func(value string, names ...string) {
		for _, name := range names {
			labels = append(labels, metrics.Label{Name: name, Value: value})
		}
	}
	for _, scene := range p.Scenes {
		add(scene.Name, "scene")
		for _, gate := range scene.Gates {
			add(gate.Name, "name")
		}
		for _, field := range scene.Fields {
			add(field.DegradedName, "name")
		}
	}
	for _, source := range p.Sources {
		add(source.Name, "source", "name")
	}
	for _, store := range p.Stores {
		add(store.Name, "store", "tier")
	}
	for _, event := range p.Events {
		add(event.Name, "event")
	}
	for _, s := range p.Experiments {
		add(s.Experiment.Name, "experiment")
		for _, arm := range s.Experiment.Arms {
			add(arm, "arm")
		}
	}
	for _, bloom := range p.Blooms {
		add(bloom.Name, "bloom")
	}
	for _, model := range p.Models {
		add(model.Name, "model")
	}
	for _, index := range p.Indexes {
		add(index.Name, "index")
	}
	return labels
}
