package kind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/panics"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// Step is a kind of step. A scene uses it as `- NAME: {OPTION: VALUE}`, or as `- NAME: VALUE` to give
// only its first option.
type Step struct {
	Name string
	// Doc is one line, which editors and `recod schema --markdown` show.
	Doc     string
	Options []Option
	// New is called for each use of the step, whenever the rules or a console's draft are loaded. Its error is
	// reported as an error in the rule file. Nothing closes a step, so New must not open connections.
	New func(Options) (StepFunc, error)
	// Essential is for a step that keeps forbidden items off the page. The request fails if the step does, or if
	// a source that the step reads does. An item that lacks a value which the step reads is dropped, as by a filter.
	// If any other step fails, the page goes on without it, and lists it under `degraded`.
	Essential bool
}

// StepFunc runs a step. It is given the items in their present order, and returns those to keep, in their
// new order. It may change their scores, and may reuse the slice. It cannot add or repeat an item.
//
// Requests call it concurrently. recod cannot interrupt it, so it must return when ctx ends, which is after half of
// the time that the request has left. A panic counts as an error.
type StepFunc func(ctx context.Context, items []Item) ([]Item, error)

func (s Step) addTo(catalog *plan.Catalog) error {
	specs, err := s.check(catalog)
	if err != nil {
		return fmt.Errorf("the step %q cannot be added: %w", s.Name, err)
	}
	form := spec.Form{Title: s.Name + " step", Options: append([]spec.Option{}, specs...), Short: len(specs) > 0}
	catalog.Steps = append(slices.Clip(catalog.Steps), plan.StepKind{
		Option:  spec.Option{Name: s.Name, Doc: s.Doc, Is: form},
		Compile: func(n *spec.Node, b plan.StageBuilder) { s.compile(form, n, b) },
	})
	return nil
}

func (s Step) check(catalog *plan.Catalog) ([]spec.Option, error) {
	stepKeys := map[string]bool{}
	for _, option := range rules.StepOptions(*catalog) {
		stepKeys[option.Name] = true
	}
	if err := checkName(s.Name, stepKeys); err != nil {
		return nil, err
	}
	if s.New == nil {
		return nil, errors.New("its New is nil")
	}
	// The console's drafts can use any step, and must not be able to name any file on the server.
	if slices.ContainsFunc(s.Options, func(o Option) bool { return o.Type == Path }) {
		return nil, errors.New("only a store can have a Path option; use File")
	}
	if slices.ContainsFunc(s.Options, func(o Option) bool { return o.Secret }) {
		return nil, errors.New("only a store can have a Secret option, because the console shows a step's options")
	}
	return specsOf(s.Options, map[string]bool{})
}

func (s Step) compile(form spec.Form, n *spec.Node, b plan.StageBuilder) {
	errorsBefore := n.ErrorCount()
	readNodes := n.Options
	if form.Short && !n.IsNull() {
		readNodes = n.ShortOptions
	}
	nodes := readNodes(form.Options...)
	options := readOptions(s.Options, nodes, stepFile)

	step := &addedStep{}
	stage := plan.Stage{Step: step, Essential: s.Essential, UserCode: true, MayKeepLater: true}
	for _, option := range s.Options {
		if !option.Type.perItem() {
			continue
		}
		input := -1
		if given := nodes[option.Name]; given != nil {
			input = len(stage.Inputs)
			stage.Inputs = append(stage.Inputs, s.compileInput(option.Type, given, b))
		}
		step.perItem = append(step.perItem, perItemOption{option, input})
	}
	if n.ErrorCount() > errorsBefore {
		return
	}
	run, err := panics.Catch(func() (StepFunc, error) { return s.New(options) })
	if err == nil && run == nil {
		err = errors.New("its New returned no function")
	}
	if err != nil {
		n.Report(suggest.WithHint(err, "change the options of "+s.Name))
		return
	}
	step.run = run
	b.Emit(stage)
}

func (s Step) compileInput(t Type, n *spec.Node, b plan.StageBuilder) plan.Input {
	want := value.TextType
	if t == ItemNumber {
		want = value.NumberType
	}
	input := plan.Input{Expr: b.Expression(n, want), Finite: true}
	if s.Essential {
		input.Undecided = plan.DropItem
	}
	return input
}

// addedStep adapts a StepFunc to the engine's frame of columns.
type addedStep struct {
	run     StepFunc
	perItem []perItemOption
}

type perItemOption struct {
	Option
	input int // its position among the stage's inputs, or -1 if the rules leave it out
}

func (s *addedStep) Apply(c *frame.Call) error {
	rows := c.Ordered()
	if len(rows) == 0 {
		return nil
	}
	items, given := s.copyItems(c, rows)
	// As a plugin does, the step gets half of the time that is left, so that later steps can still read and run.
	ctx, cancel := context.WithTimeout(c.Context, time.Until(c.Deadline)/2)
	defer cancel()
	items, err := panics.Catch(func() ([]Item, error) { return s.run(ctx, items) })
	if err != nil {
		return err
	}

	kept := c.Arena.Ints(len(rows))[:0]
	scores := c.Arena.Nums(c.Size()) // a copy, because other columns may share the old scores
	copy(scores, c.Scores)
	seen := c.Arena.Flags(len(rows))
	for _, item := range items {
		switch {
		case item.batch != given:
			return fmt.Errorf("the step returned the item %q, which it was not given", item.ID)
		case seen[item.position]:
			return fmt.Errorf("the step returned the item %q twice", item.ID)
		case !value.Finite(item.Score):
			return fmt.Errorf("the step gave the item %q the score %v", item.ID, item.Score)
		}
		seen[item.position] = true
		kept = append(kept, rows[item.position])
		scores[rows[item.position]] = item.Score
	}
	c.SetOrder(kept)
	c.Scores = scores
	return nil
}
