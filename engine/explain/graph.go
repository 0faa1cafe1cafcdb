package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
)

// Graph is the DAG of a plan, for drawing. Each node comes after the nodes that it depends on.
type Graph struct {
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// Node is a param, a source or a scene.
type Node struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // param, stored, computed, nearest, experiment or scene
}

// Edge says that the node at index To depends on the node at index From.
type Edge struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Uses names the parts of a scene, such as "recall", that read the From node. It is nil if To is not a scene.
	Uses []string `json:"uses,omitempty"`
}

// GraphOf returns the graph of some sources and scenes. The sources must include everything that they and the scenes
// depend on.
func GraphOf(p *plan.Plan, sources []*plan.Source, scenes ...*plan.Scene) *Graph {
	b := builder{plan: p, Graph: Graph{Nodes: []Node{}, Edges: []Edge{}}}
	for _, s := range sources {
		node := nodeOf(s)
		programs := s.Programs()
		if search := s.Search(); search != nil {
			searched := expression.Address{Space: plan.SourceSpace, Index: search.Index.Records[0].Source.Index}
			programs = append(programs, &expression.Program{Variables: []expression.Variable{{Address: searched}}})
		}
		b.add(node, []part{{programs: programs}})
	}
	for _, page := range scenes {
		for _, scene := range page.WithRowScenes() {
			b.addScene(scene)
		}
	}
	return &b.Graph
}

func nodeOf(s *plan.Source) Node {
	if s.Stored() {
		return Node{s.Name, "stored"}
	}
	return Node{s.Name, s.Computation.Kind}
}

// part is a section of a scene, or the whole of a source, with its expressions.
type part struct {
	name     string
	programs []*expression.Program
}

func partsOf(s *plan.Scene) []part {
	ofEntries := func(entries []*plan.Entry) (all []*plan.Expr) {
		for _, e := range entries {
			all = append(append(all, e.From, e.Weight), e.When...)
		}
		return all
	}
	var steps, fields, rows []*plan.Expr
	for _, stage := range s.Stages {
		steps = append(steps, stage.When...)
		for _, input := range stage.Inputs {
			steps = append(steps, input.Expr)
		}
	}
	for _, f := range s.Fields {
		fields = append(fields, f.Expr)
	}
	if s.Rows != nil {
		rows = []*plan.Expr{s.Rows.By, s.Rows.Title}
	}
	var titles []*expression.Program
	for _, row := range s.SceneRows {
		rows = append(append(rows, row.Each), row.When...)
		for _, param := range row.Params {
			rows = append(rows, param.Value)
		}
		if row.Title != nil {
			titles = append(titles, row.Title.Placeholders...)
		}
	}
	return []part{
		{"recall", programsOf(ofEntries(s.Recall)...)}, {"fallback", programsOf(ofEntries(s.Fallback)...)},
		{"pins", programsOf(ofEntries(s.PinEntries)...)}, {"never", programsOf(s.Never...)}, {"only", programsOf(s.Only...)},
		{"steps", programsOf(steps...)}, {"rows", append(programsOf(rows...), titles...)}, {"fields", programsOf(fields...)},
	}
}

func programsOf(expressions ...*plan.Expr) (programs []*expression.Program) {
	for _, e := range expressions {
		if e != nil {
			programs = append(programs, e.Program)
		}
	}
	return programs
}

type builder struct {
	Graph
	plan *plan.Plan
}

// addScene appends a scene, unless the graph has it. The graph must have the scenes of its rows.
func (b *builder) addScene(scene *plan.Scene) {
	node := Node{scene.Name, "scene"}
	if slices.Contains(b.Nodes, node) {
		return
	}
	b.add(node, partsOf(scene))
	all := scene.WithRowScenes()
	for _, ofRow := range all[:len(all)-1] {
		b.Edges = append(b.Edges, Edge{From: slices.Index(b.Nodes, Node{ofRow.Name, "scene"}), To: len(b.Nodes) - 1, Uses: []string{"rows"}})
	}
}

// add appends a node, with an edge from each node that its parts read.
func (b *builder) add(node Node, parts []part) {
	var edges []Edge
	for _, part := range parts {
		for _, program := range part.programs {
			for _, v := range program.Variables {
				from := b.position(v.Address)
				if from < 0 {
					continue
				}
				at := slices.IndexFunc(edges, func(e Edge) bool { return e.From == from })
				if at < 0 {
					at = len(edges)
					edges = append(edges, Edge{From: from})
				}
				if part.name != "" && !slices.Contains(edges[at].Uses, part.name) {
					edges[at].Uses = append(edges[at].Uses, part.name)
				}
			}
		}
	}
	for _, edge := range edges {
		edge.To = len(b.Nodes)
		b.Edges = append(b.Edges, edge)
	}
	b.Nodes = append(b.Nodes, node)
}

// position returns the index of the node that a variable reads, or -1. A param gets its node when it is first read.
func (b *builder) position(at expression.Address) int {
	switch at.Space {
	case plan.SourceSpace, plan.FieldSpace, plan.FoundSpace, plan.FailedSpace:
		return slices.Index(b.Nodes, nodeOf(b.plan.Sources[at.Index]))
	case plan.ParamSpace:
		node := Node{"params." + b.plan.Params[at.Index].Name, "param"}
		if !slices.Contains(b.Nodes, node) {
			b.Nodes = append(b.Nodes, node)
		}
		return slices.Index(b.Nodes, node)
	}
	return -1
}

// Mermaid returns the graph as a Mermaid flowchart. Nodes are identified by number, because a name could be a Mermaid
// keyword.
func (g *Graph) Mermaid() string {
	shapes := map[string]string{"param": `(["%s"])`, "stored": `[("%s")]`, "computed": `["%s"]`, "nearest": `[/"%s"/]`, "experiment": `{{"%s"}}`, "scene": `[["%s"]]`}
	lines := []string{"flowchart LR"}
	for i, node := range g.Nodes {
		lines = append(lines, fmt.Sprintf("  n%d"+shapes[node.Kind], i, node.Name))
	}
	for _, edge := range g.Edges {
		label := ""
		if edge.Uses != nil {
			label = `|"` + strings.Join(edge.Uses, ", ") + `"|`
		}
		lines = append(lines, fmt.Sprintf("  n%d -->%s n%d", edge.From, label, edge.To))
	}
	return strings.Join(lines, "\n")
}
