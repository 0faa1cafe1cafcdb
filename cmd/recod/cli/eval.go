package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/cmd/recod/internal/gcpace"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eval"
	"github.com/recod/recod/train/eventlog"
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
		Short: "Measure the scenes against a log",
		Long: `Build from the first 90% of a log into scratch storage, and replay the rest through the rules' events.
As each visit begins, ask for a page. Measure how well each scene, each of its recall entries, and the
trending and most watched items predict what the user watched in that visit.
No store is changed. Choose settings with --validate, and keep the plain run for the end.

Each name=value is a param of every request, in which {user} is the user and {last} their latest watch.
You need not give the params that are the key parts of built sources.`,
		Example: `  recod eval watches.csv --validate
  recod eval watches.csv -r new/ --against old/
  recod eval --journal
  recod eval events.csv --shown shown --predict click
  recod eval watches.csv region=us --scene home --json`,
		RunE: func(command *cobra.Command, args []string) error {
			path, pairs, err := a.takeLog(&f.logFlags, args)
			if err != nil {
				return err
			}
			params, err := f.check(pairs)
			if err != nil {
				return err
			}
			report, err := a.runEval(command.Context(), path, params, f)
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
	f.registerJournal(flags)
	flags.StringVar((*string)(&f.By), "split", string(eval.ByTime), "`WHAT` to hold out: time (the log's last tenth), or each user's last watch or last fifth")
	flags.StringSliceVar(&f.Predict, "predict", nil, "the `EVENT` that counts as a watch, if not watch; can be repeated")
	flags.StringVar(&f.Shown, "shown", "", "also measure how the scenes order the pages that this `EVENT` logs")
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
	if !slices.Contains([]eval.Method{eval.ByTime, eval.ByLast, eval.ByFifth}, f.By) {
		return nil, usagef("--split must be time, last or fifth")
	}
	if f.Shown != "" && f.By != eval.ByTime {
		return nil, usagef("--shown needs --split time, since each page is ordered as of its own time")
	}
	if f.Sample < 0 {
		return nil, usagef("--sample cannot be negative")
	}
	params, err = parseParams(args)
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
	if len(build.Buildable(p)) == 0 && len(p.Events) == 0 {
		a.notef("note: %s has no events, and no source with a build option, so nothing is made from the log", strings.Join(paths, ", "))
	}
	unwanted := func(s *plan.Scene) bool { return scenes != nil && !slices.Contains(scenes, s.Name) }
	return ruleSet{p, slices.DeleteFunc(slices.Clone(p.Scenes), unwanted)}, nil
}

func (a *app) runEval(ctx context.Context, path string, params map[string]string, f evalFlags) (*evalReport, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go gcpace.Run(ctx)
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
	for _, set := range sets {
		if f.Shown == "" && f.By == eval.ByTime {
			f.gatherServed(slices.DeleteFunc(slices.Clone(set.Models), func(m *plan.Model) bool { return !m.IsBuilt() }))
		}
	}
	split, err := a.readSplit(ctx, path, f, sets, bar)
	if err != nil {
		return nil, err
	}
	e := &eval.Evaluator{Split: split, Setup: a.replaySetup(params, f.logFlags, bar)}
	measured := make([]measuredRules, len(sets))
	for i, set := range sets {
		measured[i].digest = set.Digest
		measured[i].Results, err = e.Run(ctx, set.Plan, set.scenes)
		if err != nil {
			return nil, err
		}
	}
	return newEvalReport(e, measured), nil
}

// replaySetup returns what a replay of the log needs from the command.
func (a *app) replaySetup(params map[string]string, f logFlags, bar *progress) eval.Setup {
	return eval.Setup{
		Environment: a.environment(), Params: params, Served: f.served, Progress: bar.counting,
		Began: func(name string) { bar.subject = name },
		Note: func(note string) {
			bar.clear()
			a.notef("note: %s", note)
		},
	}
}

// readLogToEvaluate reads the log or the journals, with the params of every rule set.
func (a *app) readLogToEvaluate(ctx context.Context, path string, f logFlags, sets []ruleSet, bar *progress) (*eventlog.Log, error) {
	for _, set := range sets {
		f.read.Weighed = append(f.read.Weighed, eventlog.WeighedEvents(set.Plan, set.Sources)...)
		for _, param := range set.Params {
			if !slices.ContainsFunc(f.read.Params, func(other *plan.Param) bool { return other.Name == param.Name }) {
				f.read.Params = append(f.read.Params, param)
			}
		}
	}
	if f.journal {
		return a.readJournals(ctx, sets[0].Plan, f, bar)
	}
	f.read.Identity = eventlog.IdentityIn(sets[0].Plan)
	return a.readEvents(path, f, bar)
}

// readSplit reads the log, splits it, and saves the training watches if the flags say so.
func (a *app) readSplit(ctx context.Context, path string, f evalFlags, sets []ruleSet, bar *progress) (*eval.Split, error) {
	if f.journal && f.Shown == "" && f.By == eval.ByTime {
		f.Shown = eventlog.Page
	}
	f.read.Pages = f.Shown != ""
	f.read.Weighed = slices.Clone(f.Predict)
	log, err := a.readLogToEvaluate(ctx, path, f.logFlags, sets, bar)
	if err != nil {
		return nil, err
	}
	if f.Predict == nil {
		f.Predict = log.WatchEvents(sets[0].Plan)
	}
	split, err := eval.NewSplit(log, f.Protocol)
	if err != nil {
		return nil, err
	}
	a.noteSize(split.Whole, log.Len())
	a.noteCrawlers(split.Train)
	if !log.Timed() {
		a.notef("note: with no times, the watches that are held out are chosen at random")
	}
	if _, logged := split.Sizes(); f.Shown == eventlog.Page && logged.Pages == 0 {
		a.notef("note: no page of the journal led to a watch after the cut, so the order of its pages is not measured")
	}
	if f.saveTraining != "" {
		return split, saveLog(split.Train, f.saveTraining)
	}
	return split, nil
}
