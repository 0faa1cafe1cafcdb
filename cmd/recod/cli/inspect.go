package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/abi"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

// inspection is the flags of `recod plugin inspect`.
type inspection struct {
	*app
	items             int
	with, inputs, env []string
	memory            string
}

func (a *app) pluginInspect() *cobra.Command {
	in := &inspection{app: a}
	command := &cobra.Command{
		Use:   "inspect FILE [-- ARGUMENT...]",
		Short: "Show what a plugin takes and gives, and time it on a sample batch",
		Long: `Show what a plugin takes and gives, and time it on a batch of made-up items. A FILE that ends in
.wasm is a WASM plugin. Any other is run as a process plugin, with the ARGUMENTs.`,
		Example: "  recod plugin inspect fresh.wasm --with half_life_days=3\n  recod plugin inspect ./model --env MODEL_URL=http://127.0.0.1:8501/predict",
		Args:    takes(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			if in.items < 1 || in.items > limit.Candidates {
				return usagef("--items must be from 1 to %d", limit.Candidates)
			}
			return in.run(command.Context(), args)
		},
	}
	flags := command.Flags()
	flags.IntVar(&in.items, "items", 400, "the `NUMBER` of items in the batch")
	flags.StringArrayVar(&in.with, "with", nil, "an option, as `NAME=VALUE`, with commas in a list; can be repeated")
	flags.StringArrayVar(&in.inputs, "input", nil, "a value that every item has for an input, as `NAME=VALUE`; can be repeated")
	flags.StringArrayVar(&in.env, "env", nil, "a variable for a process plugin, as `NAME=VALUE`; can be repeated")
	flags.StringVar(&in.memory, "memory", "", "the memory limit of a WASM plugin, a `SIZE` (default 64MiB)")
	return command
}

func (in *inspection) run(ctx context.Context, command []string) error {
	d, err := in.declare(command)
	if err != nil {
		return err
	}
	lease := in.plugins()
	defer lease.Close()
	p, err := lease.Open(d)
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w", command[0], err)
	}
	in.printDescription(command[0], d.Key, p)
	call, err := in.sample(p)
	if err != nil {
		return err
	}
	return in.time(ctx, p, call)
}

// asRules has read take flags as it would take the same in a rule file, and returns its first mistake.
func asRules(flags map[string]any, read func(*spec.Node)) (first spec.Problem, failed bool) {
	var report spec.Report
	text, _ := json.Marshal(flags) // they are text, and lists and maps of it
	if documents, ok := spec.Parse("flags", text, &report); ok {
		read(documents[0])
	}
	if problems := report.Problems(); len(problems) > 0 {
		return problems[0], true
	}
	return first, false
}

func (in *inspection) declare(command []string) (d *host.Declaration, err error) {
	env, err := written(in.env, nil)
	if err != nil {
		return nil, err
	}
	flags := map[string]any{"command": command, "env": env}
	if strings.EqualFold(filepath.Ext(command[0]), ".wasm") {
		flags = map[string]any{"wasm": command[0], "instances": 1}
		if len(command) > 1 || len(env) > 0 {
			return nil, usagef("a WASM plugin has no arguments and no environment")
		} else if in.memory != "" {
			flags["memory"] = in.memory
		}
	} else if in.memory != "" {
		return nil, usagef("--memory is for a WASM plugin, whose name ends in .wasm")
	} else if info, err := os.Stat(command[0]); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory: name the file that make builds there", command[0])
	} else if err == nil && !filepath.IsAbs(command[0]) {
		flags["command"] = append([]string{"./" + command[0]}, command[1:]...) // a file here, and not one on the PATH
	}
	if p, failed := asRules(flags, func(n *spec.Node) { d = host.Declare(filepath.Base(command[0]), n, in.catalog.Runtimes) }); failed {
		return nil, fmt.Errorf("%s: %s", p.Message, p.Hint)
	}
	return d, nil
}

// written returns NAME=VALUE flags as a rule file would have them.
func written(flags []string, members []abi.Member) (map[string]any, error) {
	given, err := pairs(flags)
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
	with, withErr := written(in.with, p.Options)
	inputs, inputsErr := written(in.inputs, p.Inputs)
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
	problem, failed := asRules(map[string]any{"with": with, "inputs": inputs}, func(n *spec.Node) {
		call = host.Sample(p.Description, in.items, p.MatchOptions(n, n.Get("with")))
		for _, pair := range n.Get("inputs").Pairs() {
			if i := abi.Find(p.Inputs, pair.Key.String()); i < 0 {
				pair.Key.Mistake(fmt.Sprintf("the plugin has no input %q", pair.Key), "see its inputs above")
			} else {
				v := &call.Values[i]
				v.Column = value.Heap.Repeat(v.Type, pair.Value.Value(v.Type), in.items, v.Rows)
			}
		}
	})
	if failed {
		return nil, usagef("%s: %s", problem.Message, problem.Hint)
	}
	return call, nil
}
