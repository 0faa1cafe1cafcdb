package live

import "github.com/recod/recod/rules/plan"

// Outline is what can be asked of some rules.
type Outline struct {
	Scenes      []Input `json:"scenes"`
	Params      []Input `json:"params"`
	Experiments []Input `json:"experiments"`
}

// Input is one of those.
type Input struct {
	Name string   `json:"name"`
	Type string   `json:"type,omitempty"`
	Arms []string `json:"arms,omitempty"`
}

// OutlineOf returns that of a plan.
func OutlineOf(p *plan.Plan) Outline {
	o := Outline{[]Input{}, []Input{}, []Input{}}
	for _, scene := range p.Scenes {
		o.Scenes = append(o.Scenes, Input{Name: scene.Name})
	}
	for _, param := range p.Params {
		o.Params = append(o.Params, Input{Name: param.Name, Type: param.Type.String()})
	}
	for _, s := range p.Experiments {
		o.Experiments = append(o.Experiments, Input{Name: s.Experiment.Name, Arms: s.Experiment.Arms})
	}
	return o
}

// Draft is what checking one has shown.
type Draft struct {
	Outline
	Warnings []Problem `json:"warnings"`
}
