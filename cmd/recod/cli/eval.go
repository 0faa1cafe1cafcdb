package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eval"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/train/watchlog"
)

type evalFlags struct {
	logFlags
	eval.Protocol
	against, scenes []string
	saveTraining    string
	asJSON          bool
}

func (a *app) eval() *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use:   "eval LOG [name=value]...",
		Short: "Measure the scenes against a watch log",
		Long: `Hold out the last fifth of each user's watches, build from the rest into a scratch store, and measure how
well each scene, each of its recall entries, and the most watched items predict what was held out.
No store is changed. Choose settings with --validate, and keep the plain run for the end.

Each name=value is a param of every request, in which {user} is the user and {last} their latest watch.
You need not give the params that are the key parts of built sources.`,
		Example: `  recod eval watches.csv --validate
  recod eval watches.csv -r new/ --against old/
  recod eval watches.csv region=us --scene home --json`,
		Args: argumentCount(1, -1),
		RunE: func(command *cobra.Command, args []string) error {
			params, err := f.check(args[1:])
			if err != nil {
				return err
			}
			report, err := a.runEval(command.Context(), args[0], params, f)
			if err != nil {
				return err
			}
			if f.asJSON {
				return json.NewEncoder(a.stdout).Encode(report)
			}
			a.printEval(report)
			return nil
		},
	}
	flags := command.Flags()
	f.register(flags)
	flags.BoolVar(&f.Validate, "validate", false, "set the held-out watches aside unseen, and split the rest again, for choosing settings")
	flags.StringArrayVar(&f.against, "against", nil, "the `PATH` of other rules to compare with; can be repeated, like -r")
	flags.StringArrayVar(&f.scenes, "scene", nil, "measure only the scene with this `NAME`; can be repeated")
	flags.IntVar(&f.Top, "top", 10, "the `LENGTH` of the pages")
	flags.IntVar(&f.Sample, "sample", 0, "ask at most this `NUMBER` of users, always the same ones")
	flags.StringVar(&f.saveTraining, "save-training", "", "also write the training watches to a new CSV `FILE`, for making lists elsewhere")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return command
}

// check validates the flags, and returns the params in the name=value arguments.
func (f *evalFlags) check(args []string) (params map[string]string, err error) {
	if f.Top < 1 || f.Top > limit.PageItems {
		return nil, usagef("--top must be from 1 to %d", limit.PageItems)
	}
	if f.Sample < 0 {
		return nil, usagef("--sample cannot be negative")
	}
	values, err := parsePairs(args)
	params = map[string]string{}
	for name, all := range values {
		params[name] = strings.Join(all, ",")
	}
	return params, errors.Join(err, f.finish())
}

// ruleSet is a plan, with the scenes of it to measure.
type ruleSet struct {
	*plan.Plan
	scenes []*plan.Scene
}

func (a *app) loadRuleSet(paths, scenes []string, plugins *host.Lease) (ruleSet, error) {
	p, _, err := a.loadRulesAt(paths, plugins)
	if err != nil {
		return ruleSet{}, err
	}
	for _, name := range scenes {
		if _, err := p.Scene(name); err != nil {
			return ruleSet{}, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
		}
	}
	if len(p.Scenes) == 0 {
		return ruleSet{}, fmt.Errorf("%s: the rules have no scenes to measure", strings.Join(paths, ", "))
	}
	if len(build.Buildable(p)) == 0 {
		a.notef("note: no source in %s has a build option, so nothing is made from the log", strings.Join(paths, ", "))
	}
	unwanted := func(s *plan.Scene) bool { return scenes != nil && !slices.Contains(scenes, s.Name) }
	return ruleSet{p, slices.DeleteFunc(slices.Clone(p.Scenes), unwanted)}, nil
}

func (a *app) runEval(ctx context.Context, path string, params map[string]string, f evalFlags) (*evalReport, error) {
	plugins := a.pluginLease()
	defer plugins.Close()
	var sets []ruleSet
	for _, paths := range [][]string{a.rules, f.against} {
		if paths != nil {
			set, err := a.loadRuleSet(paths, f.scenes, plugins)
			if err != nil {
				return nil, err
			}
			sets = append(sets, set)
		}
	}
	for name := range params { // each must be declared by at least one rule set
		_, err := sets[0].Param(name)
		if _, otherErr := sets[len(sets)-1].Param(name); err != nil && otherErr != nil {
			return nil, err
		}
	}

	bar := newProgress(a.stderr)
	defer bar.clear()
	log, err := a.readLog(path, f.logFlags, watchlog.Earliest, bar)
	if err != nil {
		return nil, err
	}
	if !log.Timed() {
		a.notef("note: with no times, a random fifth of each user's watches is held out")
	}
	split, err := eval.NewSplit(log, f.Protocol)
	if err == nil && f.saveTraining != "" {
		err = saveLog(split.Train, f.saveTraining)
	}
	if err != nil {
		return nil, err
	}
	e := &eval.Evaluator{
		Split: split, Trainer: &model.Trainer{Log: split.Train, Progress: bar.counting}, Environment: a.environment(), Params: params,
		Began: func(name string) { bar.subject = name },
		Note: func(note string) {
			bar.clear()
			a.notef("note: %s", note)
		},
	}
	measured := make([]measuredRules, len(sets))
	for i, set := range sets {
		measured[i].Digest = set.Digest
		measured[i].Rows, err = e.Run(ctx, set.Plan, set.scenes)
		if err != nil {
			return nil, err
		}
	}
	return newEvalReport(e, measured), nil
}
