package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recod/recod/engine/diff"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/builds"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
)

type diffFlags struct {
	requestFlags
	maxChanged, minOverlap, maxShorter percentFlag
	top                                int
	asJSON                             bool
	build                              string
}

func (a *app) diff() *cobra.Command {
	f := diffFlags{maxChanged: 100, maxShorter: 100}
	command := &cobra.Command{
		Use:   "diff [OLD NEW] --requests FILE",
		Short: "Show what a change of rules, or another build, does to the pages",
		Long: `Ask two rule sets, each a file or a directory, for the same pages with the same seeds and data, and
report how they differ. Rules given with -r, such as a stores file, are part of both. No store is changed.

With --build, the new side reads that build in place of the one in force. OLD and NEW can then be left out.

FILE is a daemon's journal or served log, or has a request such as home?uid=7 on each line.`,
		Example: "  recod diff rules/ draft/ --requests served.jsonl\n  recod diff old.yaml new.yaml -r stores.yaml --requests requests.txt --max-changed 20%\n" +
			"  recod diff --build staged --requests recod-data/journal --min-overlap 30%",
		Args: argumentCount(0, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if f.requests == "" {
				return usagef("--requests FILE is required: it lists the requests to compare")
			}
			if len(args) == 1 || len(args) == 0 && f.build == "" {
				return usagef("give two rule sets, OLD and NEW, or a build to compare with the one in force, as in --build staged")
			}
			if len(args) == 2 && !command.Flags().Changed("rules") { // the default rules are part of neither side
				a.rules = nil
			}
			report, err := a.runDiff(command.Context(), args, f)
			if err != nil {
				return err
			}
			if !f.asJSON {
				a.printDiff(report)
			} else if err := json.NewEncoder(a.stdout).Encode(report); err != nil {
				return err
			}
			return f.checkThresholds(report)
		},
	}
	flags := command.Flags()
	f.register(flags)
	flags.Var(&f.maxChanged, "max-changed", "fail if more than this `PERCENT` of a scene's pages change")
	flags.Var(&f.minOverlap, "min-overlap", "fail if a scene's pages keep less than this `PERCENT` of their items")
	flags.Var(&f.maxShorter, "max-shorter", "fail if more than this `PERCENT` of a scene's pages get shorter")
	flags.StringVar(&f.build, "build", "", "have the new side read this `BUILD`: a number, or the word staged")
	flags.IntVar(&f.top, "top", 5, "list this `NUMBER` of the items that gain the most pages, and of those that lose the most")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return command
}

// checkThresholds returns an error for each scene that is past --max-changed, --min-overlap or --max-shorter.
func (f diffFlags) checkThresholds(report diffReport) (all error) {
	for _, name := range report.names() {
		s := report.Scenes[name]
		share := func(n int) float64 { return float64(n) / float64(s.Requests) }
		if 100*float64(s.Changed) > float64(f.maxChanged)*float64(s.Requests) {
			all = errors.Join(all, fmt.Errorf("%s of the pages of %s change, and --max-changed is %v%%", rough(share(s.Changed)), name, f.maxChanged))
		}
		if 100*s.Overlap < float64(f.minOverlap) {
			all = errors.Join(all, fmt.Errorf("the pages of %s overlap by %s, and --min-overlap is %v%%", name, rough(s.Overlap), f.minOverlap))
		}
		if 100*float64(s.Shorter) > float64(f.maxShorter)*float64(s.Requests) {
			all = errors.Join(all, fmt.Errorf("%s of the pages of %s get shorter, and --max-shorter is %v%%", rough(share(s.Shorter)), name, f.maxShorter))
		}
	}
	return all
}

func (a *app) runDiff(ctx context.Context, paths []string, f diffFlags) (report diffReport, err error) {
	plugins := a.pluginLease()
	pool := &tier.Pool{Environment: a.environment()}
	stores := [...]*tier.Lease{pool.Lease(), pool.Lease()}
	defer func() { err = errors.Join(err, stores[0].Close(), stores[1].Close(), plugins.Close()) }()
	var sides [2]*runner.Runner
	for i := range sides {
		rules := slices.Clone(a.rules)
		if len(paths) > 0 {
			rules = append(rules, paths[i])
		}
		p, _, err := a.loadRulesAt(rules, plugins)
		if err == nil && i == 1 && f.build != "" {
			a.noteUncompared(p)
			report.Builds, err = useBuild(p, stores[i], f.build)
		}
		if err == nil {
			sides[i], err = diff.Connect(p, stores[i])
		}
		if err != nil {
			return report, err
		}
		defer sides[i].Wait()
	}
	tallies, err := a.replay(ctx, sides, f)
	report.Old = sides[0].Plan.Digest
	report.New = sides[1].Plan.Digest
	report.Scenes = map[string]diff.Summary{}
	empty := true
	for name, tally := range tallies {
		report.Scenes[name] = tally.Summary(f.top)
		empty = empty && tally.Empty()
	}
	if err == nil && empty { // missing data must not look like "nothing changes"
		err = fmt.Errorf("no request gave any item under either set of rules: does the file have requests for pages, and do the stores have the data? The data directory is %s", a.dataDir)
	}
	return report, err
}

// noteUncompared names the built sources that both sides read from the same copy, whatever the build.
func (a *app) noteUncompared(p *plan.Plan) {
	for _, s := range p.Sources {
		if o := s.BuildOutput(); o != nil && !o.Served {
			a.notef("note: %s is read from its own keys, so --build does not change it", s.Name)
		}
	}
}

// useBuild has a lease see what would be served if a build were promoted. It returns the numbers of the build in force, and of that build.
func useBuild(p *plan.Plan, lease *tier.Lease, arg string) (*diff.Pair[int], error) {
	keeper := &build.Keeper{Plan: p, Lease: lease}
	m, err := keeper.Manifest()
	if err != nil {
		return nil, err
	}
	numbers := &diff.Pair[int]{Old: m.InForce()}
	numbers.New, err = buildNumber(keeper, arg)
	if err == nil {
		err = m.Promote(numbers.New)
	}
	lease.UseBuild(builds.Reading{Manifest: m})
	return numbers, err
}

// replay asks both sides for each page before it moves to the next, so that the sides see nearly the same data. It returns
// a tally for each scene.
func (a *app) replay(ctx context.Context, sides [2]*runner.Runner, f diffFlags) (map[string]*diff.Tally, error) {
	tallies := map[string]*diff.Tally{}
	noted := map[string]bool{}
	bar := newProgress(a.stderr)
	defer bar.clear()
	return tallies, a.readRequests(f.requestFlags, bar, func(scene string, in runner.Input) error {
		answers := [...]diff.Answer{diff.Ask(ctx, sides[0], scene, in), diff.Ask(ctx, sides[1], scene, in)}
		if !answers[0].Started && !answers[1].Started { // neither rule set accepts the request
			return answers[1].Err
		}
		for i, answer := range answers {
			subject := [...]string{"old", "new"}[i] + " " + scene
			if failure := answer.Failure(); failure != nil && !noted[subject] {
				bar.clear()
				noted[subject] = true
				a.notef("note: the first failure with the %s was: %v", subject, failure)
			}
		}
		if tallies[scene] == nil {
			tallies[scene] = &diff.Tally{}
		}
		tallies[scene].Add(answers[0], answers[1])
		return ctx.Err()
	})
}
