package steps

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var pluginOnErrors = spec.OneOf("degrade", "skip", "fail")

var pluginOptions = []spec.Option{
	{Name: "name", Is: spec.Name, Doc: "the name of a plugin under the top-level key plugins", Required: true},
	{Name: "inputs", Is: spec.MapOf(spec.Expression), Doc: "an expression for each of the plugin's inputs"},
	{Name: "with", Is: spec.MapOf(spec.Anything), Doc: "a value for each of the plugin's options"},
	{
		Name: "on_error", Is: pluginOnErrors, Default: "degrade",
		Doc: "what to do if the plugin fails: degrade goes on without the step, and skip is another name for it; fail answers 503, also if a source that the step reads fails",
	},
}

// pluginStep sends the candidates to a plugin, which may drop, reorder, score and label them.
type pluginStep struct {
	plugin  *host.Plugin
	guard   *host.Guard
	given   []int // for each input that the plugin declares: its position in Call.Inputs, or -1 if the rules omit it
	options []abi.Value
	slots   []int // for each output that the plugin declares: its slot in Frame.Named
}

func compilePlugin(n *spec.Node, b plan.StageBuilder) {
	o := n.ShortOptions(pluginOptions...)
	stage := plan.Stage{Essential: o["on_error"].Chosen("on_error", pluginOnErrors) == "fail"}
	for _, pair := range o["with"].Pairs() {
		b.WarnIfExpression(pair.Value)
	}
	p, scene := b.Plugin(o["name"])
	if p == nil {
		for _, pair := range o["inputs"].Pairs() {
			b.Expression(pair.Value) // only to report errors in the expression
		}
		return
	}
	s := &pluginStep{
		plugin:  p,
		guard:   p.In(scene),
		given:   slices.Repeat([]int{-1}, len(p.Inputs)),
		options: p.MatchOptions(o["name"], o["with"]),
	}
	for i, given := range p.MatchInputs(o["name"], o["inputs"]) {
		if given != nil {
			s.given[i] = len(stage.Inputs)
			stage.Inputs = append(stage.Inputs, compileInput(given, p.Inputs[i], b))
		}
	}
	for _, output := range p.Outputs {
		s.slots = append(s.slots, b.Output(o["name"], output.Field))
	}
	stage.Step = s
	stage.Plugin = p
	stage.UserCode = true
	stage.MayKeepLater = true
	b.Emit(stage)
}

func compileInput(n *spec.Node, input abi.Member, b plan.StageBuilder) plan.Input {
	e := b.MaybeNil(n, input.Type)
	if e != nil && e.PerRow && input.Once {
		n.ReportError(fmt.Sprintf("this is per item, but the plugin takes %q once for the request", input.Name),
			"use params, or sources that do not depend on the item")
	}
	return plan.Input{Expr: e, Finite: true}
}

var pluginCalls = sync.Pool{New: func() any { return new(abi.Call) }}

func (s *pluginStep) Apply(c *frame.Call) error {
	if len(c.Rows()) == 0 {
		return nil
	}
	call := pluginCalls.Get().(*abi.Call)
	defer func() {
		call.Reset()
		pluginCalls.Put(call)
	}()
	s.prepareCall(call, c)
	c.Arena.Charge(min(call.Size(), limit.PluginMessageBytes)) // for the copy that is sent to a plugin process
	var err error
	// Running out of memory panics, and a panic during the call would cost the plugin an instance.
	c.Arena.Uninterrupted(func() {
		err = s.guard.Call(c.Context, s.timeAllowed(c), call)
	})
	if err != nil {
		return err
	}
	s.applyReply(&call.Reply, c.Frame)
	return nil
}

// timeAllowed returns how long the plugin may run. A plugin without its own timeout gets half of the time that the
// request has left, so that later steps can still run.
func (s *pluginStep) timeAllowed(c *frame.Call) host.Time {
	left := time.Until(c.Deadline)
	fair := c.Timeout / 10
	if own := s.plugin.Timeout; own > 0 && !c.IgnoreTimeouts {
		return host.Time{Allowed: min(left, own), Fair: min(fair, own)}
	}
	return host.Time{Allowed: left / 2, Fair: fair}
}

// prepareCall fills call with the candidates, inputs and options to send to the plugin.
func (s *pluginStep) prepareCall(call *abi.Call, c *frame.Call) {
	call.Description = s.plugin.Description
	call.Arena = c.Arena
	call.Now = c.Now
	call.Seed = c.Seed
	call.IDs = c.IDs.Texts()
	call.Scores = c.Scores
	call.Rows = c.Rows()
	if !s.plugin.PerItem {
		call.Rows = c.Ordered()
	}
	for i := range s.plugin.Inputs {
		input := &s.plugin.Inputs[i]
		call.Values = append(call.Values, abi.Value{Name: input.Name, Rows: call.Rows})
		v := &call.Values[i]
		if input.Once {
			v.Rows = v.Rows[:1]
		}
		if s.given[i] < 0 {
			v.Column = c.Arena.Repeat(input.Type, input.Default, c.Size(), v.Rows)
		} else {
			v.Column = c.Inputs[s.given[i]].Or(c.Arena, input.Default, v.Rows)
		}
	}
	call.Values = append(call.Values, s.options...)
}

// applyReply changes the frame's rows, scores and named values as the plugin's reply says.
func (s *pluginStep) applyReply(reply *abi.Reply, f *frame.Frame) {
	ordered := reply.HasRows && !s.plugin.PerItem
	if ordered {
		f.SetOrder(reply.Rows)
	} else if reply.HasRows {
		kept := f.Arena.Flags(f.Size())
		for _, row := range reply.Rows {
			kept[row] = true
		}
		f.Keep(func(row int32) bool { return kept[row] })
	}
	if reply.Scores != nil {
		f.Scores = reply.Scores
		if !ordered {
			f.OrderBy(f.Scores)
		}
	}
	for i, column := range reply.Outputs {
		if column.Type != value.AnyType {
			f.Named[s.slots[i]] = column
		}
	}
}
