package explain

import "github.com/recod/recod/rules/plan"

// Outline lists what a request can name under some rules, for the console's form.
type Outline struct {
	Scenes      []FormField `json:"scenes"`
	Params      []FormField `json:"params"`
	Experiments []FormField `json:"experiments"`
	Events      []FormField `json:"events"`
}

// FormField describes one scene, param, experiment or event in an Outline.
type FormField struct {
	Name string   `json:"name"`
	Type string   `json:"type,omitempty"` // of a param
	Arms []string `json:"arms,omitempty"` // of an experiment
}

// OutlineOf returns the outline of a plan.
func OutlineOf(p *plan.Plan) Outline {
	o := Outline{Scenes: []FormField{}, Params: []FormField{}, Experiments: []FormField{}, Events: []FormField{}}
	for _, scene := range p.Scenes {
		o.Scenes = append(o.Scenes, FormField{Name: scene.Name})
	}
	for _, param := range p.Params {
		o.Params = append(o.Params, FormField{Name: param.Name, Type: param.Type.String()})
	}
	for _, s := range p.Experiments {
		o.Experiments = append(o.Experiments, FormField{Name: s.Experiment.Name, Arms: s.Experiment.Arms})
	}
	for _, event := range p.Events {
		o.Events = append(o.Events, FormField{Name: event.Name})
	}
	return o
}

// Draft is what the console learns from loading draft rules.
type Draft struct {
	Outline
	Warnings []Problem `json:"warnings"`
}
