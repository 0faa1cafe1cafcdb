package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// inspection is one run of `recod plugin inspect`, with its flags.
type inspection struct {
	*app
	items  int
	with   []string
	inputs []string
	env    []string
	memory string
}

func (a *app) pluginInspect() *cobra.Command {
	in := &inspection{app: a}
	help := "Show a plugin's options, inputs and outputs, and time the plugin on a batch of made-up items."
	for _, kind := range in.kindsToTry() {
		help += "\n" + kind.Help
	}
	command := &cobra.Command{
		Use:     "inspect FILE [-- ARGUMENT...]",
		Short:   "Show a plugin's options, inputs and outputs, and time it on a sample batch",
		Long:    help,
		Example: "  recod plugin inspect fresh.wasm --with half_life_days=3\n  recod plugin inspect ./model --env MODEL_URL=http://127.0.0.1:8501/predict",
		Args:    argumentCount(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			if in.items < 1 || in.items > limit.Candidates {
				return usagef("--items must be from 1 to %d", limit.Candidates)
			}
			return in.run(command.Context(), args)
		},
	}
	flags := command.Flags()
	flags.IntVar(&in.items, "items", 400, "the `NUMBER` of items in the batch")
	flags.StringArrayVar(&in.with, "with", nil, "an option for the plugin, as `NAME=VALUE`, with commas between the elements of a list; can be repeated")
	flags.StringArrayVar(&in.inputs, "input", nil, "the value of an input for every item, as `NAME=VALUE`; can be repeated")
	flags.StringArrayVar(&in.env, "env", nil, "an environment variable for a process plugin, as `NAME=VALUE`; can be repeated")
	flags.StringVar(&in.memory, "memory", "", "the memory limit of a WASM plugin, as a `SIZE` (default 64MiB)")
	return command
}

func (in *inspection) run(ctx context.Context, command []string) error {
	d, err := in.declare(command)
	if err != nil {
		return err
	}
	lease := in.pluginLease()
	defer lease.Close()
	p, err := lease.Open(d)
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w", command[0], err)
	}
	in.printDescription(command[0], p)
	call, err := in.sample(p)
	if err != nil {
		return err
	}
	return in.time(ctx, p, call)
}

// readAsRules passes the values of flags to read as if they were written in a rule file, so that they get the same checks.
// It returns the first problem that read reports, if there is any.
func readAsRules(flags map[string]any, read func(*spec.Node)) (first spec.Problem, failed bool) {
	var report spec.Report
	// JSON is valid YAML. Marshal cannot fail, because the values are only texts, numbers, lists and maps.
	text, _ := json.Marshal(flags)
	if documents, ok := spec.Parse("flags", text, &report); ok {
		read(documents[0])
	}
	if problems := report.Problems(); len(problems) > 0 {
		return problems[0], true
	}
	return first, false
}

// declare returns the declaration of the plugin that the command line names. command is the file and its arguments.
func (in *inspection) declare(command []string) (*host.Declaration, error) {
	env, err := parseNamedValues(in.env, nil)
	if err != nil {
		return nil, err
	}
	options, err := in.optionsOf(host.CommandLine{File: command[0], Args: command[1:], Env: env, Memory: in.memory})
	if err != nil {
		return nil, err
	}
	var d *host.Declaration
	problem, failed := readAsRules(options, func(n *spec.Node) {
		d = host.Declare(filepath.Base(command[0]), n, in.catalog.Runtimes)
	})
	if failed {
		return nil, fmt.Errorf("%s: %s", problem.Message, problem.Hint)
	}
	return d, nil
}

// optionsOf returns the options that would declare the plugin in a rule file. The first kind that recognizes the
// plugin's file makes them.
func (in *inspection) optionsOf(line host.CommandLine) (map[string]any, error) {
	for _, kind := range in.kindsToTry() {
		if kind.Recognizes != nil && !kind.Recognizes(line.File) {
			continue
		}
		options, err := kind.Options(line)
		if _, isUsage := errors.AsType[host.UsageError](err); isUsage {
			return nil, usageError{err}
		}
		return options, err
	}
	return nil, usagef("%s is not a plugin of any known kind", line.File)
}

// kindsToTry returns the Inspection of each runtime that has one. The runtime that takes any file comes last, so
// that a new runtime can go anywhere in the catalog's table.
func (in *inspection) kindsToTry() []*host.Inspection {
	var first, last []*host.Inspection
	for _, runtime := range in.catalog.Runtimes {
		switch {
		case runtime.Inspection == nil:
		case runtime.Inspection.Recognizes == nil:
			last = append(last, runtime.Inspection)
		default:
			first = append(first, runtime.Inspection)
		}
	}
	return append(first, last...)
}

// parseNamedValues converts NAME=VALUE flags to the map that a rule file would have. A value is split at commas if members
// says that its name is a list or a vector.
func parseNamedValues(flags []string, members []abi.Member) (map[string]any, error) {
	given, err := parsePairs(flags)
	values := map[string]any{}
	for name := range given {
		values[name] = given.Get(name)
		if i := abi.Find(members, name); i >= 0 && (members[i].Type == value.ListType || members[i].Type == value.VectorType) {
			values[name] = strings.FieldsFunc(given.Get(name), func(r rune) bool { return r == ',' })
		}
	}
	return values, err
}

// sample returns a call with made-up items, and with the options and inputs that the flags give.
func (in *inspection) sample(p *host.Plugin) (call *abi.Call, err error) {
	with, withErr := parseNamedValues(in.with, p.Options)
	inputs, inputsErr := parseNamedValues(in.inputs, p.Inputs)
	if err := cmp.Or(withErr, inputsErr); err != nil {
		return nil, err
	}
	for _, input := range p.Inputs {
		if with[input.Name] != nil {
			return nil, usagef("%s is an input: write --input %[1]s=VALUE", input.Name)
		}
	}
	for _, o := range p.Options {
		if with[o.Name] == nil && !o.HasDefault {
			return nil, fmt.Errorf("it cannot be timed without its option %s: add --with %[1]s=VALUE", o.Name)
		}
	}
	problem, failed := readAsRules(map[string]any{"with": with, "inputs": inputs}, func(n *spec.Node) {
		call = host.Sample(p.Description, in.items, p.MatchOptions(n, n.Get("with")))
		for _, pair := range n.Get("inputs").Pairs() {
			i := abi.Find(p.Inputs, pair.Key.String())
			if i < 0 {
				pair.Key.ReportError(fmt.Sprintf("the plugin has no input %q", pair.Key), "see its inputs above")
				continue
			}
			v := &call.Values[i]
			v.Column = value.Heap.Repeat(v.Type, pair.Value.Value(v.Type), in.items, v.Rows)
		}
	})
	if failed {
		return nil, usagef("%s: %s", problem.Message, problem.Hint)
	}
	return call, nil
}
