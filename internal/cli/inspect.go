package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/abi"
	"github.com/recod/recod/internal/catalog"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/plugin"
	"github.com/recod/recod/internal/spec"
	"github.com/recod/recod/internal/value"
)

// inspection is the flags of `recod plugin inspect`.
type inspection struct {
	*app
	items     int
	with, env []string
	memory    string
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
	options, err := in.options(p)
	if err != nil {
		return err
	}
	return in.time(ctx, p, options)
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

func (in *inspection) declare(command []string) (d *plugin.Declaration, err error) {
	env, err := pairs(in.env)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for name := range env {
		variables[name] = env.Get(name)
	}
	flags := map[string]any{"command": command, "env": variables}
	if strings.EqualFold(filepath.Ext(command[0]), ".wasm") {
		flags = map[string]any{"wasm": command[0], "instances": 1}
		if len(command) > 1 || len(env) > 0 {
			return nil, usagef("a WASM plugin has no arguments and no environment")
		} else if in.memory != "" {
			flags["memory"] = in.memory
		}
	} else if in.memory != "" {
		return nil, usagef("--memory is for a WASM plugin, whose name ends in .wasm")
	} else if _, err := plugin.DigestOf(command[0]); err == nil && !filepath.IsAbs(command[0]) {
		flags["command"] = append([]string{"./" + command[0]}, command[1:]...) // a file here, and not one on the PATH
	}
	if p, failed := asRules(flags, func(n *spec.Node) { d = plugin.Declare(filepath.Base(command[0]), n, catalog.New().Runtimes) }); failed {
		return nil, fmt.Errorf("%s: %s", p.Message, p.Hint)
	}
	return d, nil
}

func (in *inspection) options(p *plugin.Plugin) (options []abi.Value, err error) {
	given, err := pairs(in.with)
	if err != nil {
		return nil, err
	}
	flags := map[string]any{}
	for name := range given {
		flags[name] = given.Get(name)
	}
	for _, o := range p.Options {
		if text, ok := flags[o.Name].(string); !ok && !o.HasDefault {
			return nil, fmt.Errorf("it cannot be timed without its option %s: add --with %[1]s=VALUE", o.Name)
		} else if ok && (o.Type == value.ListType || o.Type == value.VectorType) {
			flags[o.Name] = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		}
	}
	if p, failed := asRules(flags, func(n *spec.Node) { options = p.MatchOptions(n, n) }); failed {
		return nil, usagef("--with: %s: %s", p.Message, p.Hint)
	}
	return options, nil
}
