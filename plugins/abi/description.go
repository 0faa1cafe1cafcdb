package abi

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// Description is a plugin's own statement of its inputs, options and outputs.
type Description struct {
	About string
	// PerItem is the plugin's promise that the order of a batch does not matter, which saves sorting the batch.
	PerItem                  bool
	Inputs, Options, Outputs []Member
}

// Member is an input, an option or an output.
type Member struct {
	value.Field
	Doc        string
	HasDefault bool
	Once       bool // an input with one value for the request, and not one for each item
}

var (
	descriptionOptions = []spec.Option{{Name: "about"}, {Name: "per_item"}, {Name: "inputs"}, {Name: "options"}, {Name: "outputs"}}
	memberOptions      = append(slices.Clip(spec.FieldOptions), spec.Option{Name: "doc"})
	inputOptions       = append(slices.Clip(memberOptions), spec.Option{Name: "once"})
)

// ParseDescription reads a description, which is YAML.
func ParseDescription(text []byte) (*Description, error) {
	if len(text) > limit.PluginDescriptionBytes {
		return nil, fmt.Errorf("its description is longer than the limit of %d KiB", limit.PluginDescriptionBytes>>10)
	}
	var report spec.Report
	d := &Description{}
	documents, _ := spec.Parse("description", text, &report)
	if len(documents) > 1 {
		return nil, errors.New("its description is more than one YAML document")
	}
	if len(documents) == 1 {
		d.read(documents[0].Options(descriptionOptions...))
	}
	if problems := report.Problems(); len(problems) > 0 {
		p := problems[0]
		return nil, fmt.Errorf("line %d of its description: %s (%s)", p.Line, p.Message, p.Hint)
	}
	return d, nil
}

func (d *Description) read(o spec.Options) {
	d.About = o["about"].String()
	d.PerItem = o["per_item"].Flag()
	d.Inputs = members(o["inputs"], inputOptions)
	d.Options = members(o["options"], memberOptions)
	d.Outputs = members(o["outputs"], memberOptions)
	for _, option := range o["options"].Pairs() {
		if name := option.Key.String(); Find(d.Inputs, name) >= 0 {
			option.Key.ReportError(fmt.Sprintf("%q is both an input and an option", name), "rename one of them")
		}
	}
}

func members(n *spec.Node, options []spec.Option) (all []Member) {
	for _, pair := range n.Pairs() {
		o := pair.Value.ShortOptions(options...)
		all = append(all, Member{Field: o.Field(pair.Key), Doc: o["doc"].String(), HasDefault: o["default"] != nil, Once: o["once"].Flag()})
	}
	return all
}

// Find returns the position of the named member, or -1.
func Find(members []Member, name string) int {
	return slices.IndexFunc(members, func(m Member) bool { return m.Name == name })
}
