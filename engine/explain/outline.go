package explain

import "github.com/recod/recod/rules/plan"

// Outline is what can be asked of some rules.
type Outline struct {
	Scenes      []FormField `json:"scenes"`
	Params      []FormField `json:"params"`
	Experiments []FormField `json:"experiments"`
}

// FormField is one of those.
type FormField struct {
	Name string   `json:"name"`
	Type string   `json:"type,omitempty"`
	Arms []string `json:"arms,omitempty"`
}

// OutlineOf returns that of a plan.
func OutlineOf(p *plan.Plan) Outline {
	o := Outline{[]FormField{}, []FormField{}, []FormField{}}
	for _, scene := range p.Scenes {
		o.Scenes = append(o.Scenes, FormField{Name: scene.Name})
	}
	for _, param := range p.Params {
		o.Params = append(o.Params, FormField{Name: param.Name, Type: param.Type.String()})
	}
	for _, s := range p.Experiments {
		o.Experiments = append(o.Experiments, FormField{Name: s.Experiment.Name, Arms: s.Experiment.Arms})
	}
	return o
}

// Draft is what checking one has shown.
type Draft struct {
	Outline
	Warnings []Problem `json:"warnings"`
}
