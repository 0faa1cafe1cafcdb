package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recod/recod/engine/bench"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// maxBenched bounds the requests that are held in memory, since a served log can be any size.
const maxBenched = 100_000

type benchFlags struct {
	requestFlags
	duration time.Duration
	passes   int
	asJSON   bool
}

func (a *app) bench() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench SCENE --requests FILE",
		Short: "Measure a scene, with the cost of each source and step",
		Long: `Ask for a scene's pages one at a time, without a daemon. The requests are run once with an empty local
cache, then repeatedly with a warm cache, and then as many times again while each source and step is timed.
No store or shared cache is changed.

FILE is a daemon's journal or served log, or has a request such as home?uid=7 on each line.`,
		Example:           "  recod bench home --requests served.jsonl\n  echo 'home?uid=7' | recod bench home --requests - --passes 1000 --json",
		Args:              argumentCount(1, 1),
		ValidArgsFunction: a.completion(sceneNames),
		RunE: func(command *cobra.Command, args []string) error {
			switch counted := command.Flags().Changed("passes"); {
			case f.requests == "":
				return usagef("--requests FILE is required: it lists the requests to measure")
			case counted && command.Flags().Changed("duration"):
				return usagef("give --passes or --duration, and not both")
			case counted && f.passes < 1:
				return usagef("--passes must be at least 1")
			case f.duration <= 0:
				return usagef("--duration must be more than 0")
			case counted:
				f.duration = 0
			}
			report, err := a.runBench(command.Context(), args[0], f)
			if err != nil {
				return err
			}
			if f.asJSON {
				return json.NewEncoder(a.stdout).Encode(report)
			}
			a.printBench(report)
			return nil
		},
	}
	flags := command.Flags()
	f.register(flags)
	flags.DurationVar(&f.duration, "duration", 2*time.Second, "repeat the requests with a warm cache for this `DURATION`")
	flags.IntVar(&f.passes, "passes", 0, "repeat the requests this `NUMBER` of times, in place of --duration")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	return command
}

func (a *app) runBench(ctx context.Context, name string, f benchFlags) (report benchReport, err error) {
	plugins := a.pluginLease()
	stores := (&tier.Pool{Environment: a.environment()}).Lease()
	defer func() { err = errors.Join(err, stores.Close(), plugins.Close()) }()
	p, _, err := a.loadRules(plugins)
	if err != nil {
		return report, err
	}
	scene, err := p.Scene(name)
	if err != nil {
		return report, err
	}
	b, err := bench.Connect(p, scene, stores)
	if err != nil {
		return report, err
	}
	if err := a.addRequests(b, scene.Name, f.requestFlags); err != nil {
		return report, err
	}
	if slices.ContainsFunc(p.SourcesOf(scene), func(s *plan.Source) bool { return len(s.SharedCaches) > 0 }) {
		a.notef("note: shared caches are bypassed, so local cache misses are read from storage")
	}

	report = benchReport{Scene: scene.Name, Rules: p.Digest, Cold: b.Run(ctx, 1, 0)}
	report.Warm = b.Run(ctx, max(f.passes, 1), f.duration)
	if report.Cold.Items+report.Warm.Items == 0 { // empty pages would look misleadingly fast
		if b.FirstFailure != nil {
			return report, fmt.Errorf("no request gave any item, and the first failure was: %w", b.FirstFailure)
		}
		return report, fmt.Errorf("no request gave any item: is the data in %s?", a.dataDir)
	}
	report.Breakdown = b.Breakdown(ctx, report.Warm.Passes)
	if b.FirstFailure != nil {
		a.notef("note: the first failure was: %v", b.FirstFailure)
	}
	return report, nil
}

// addRequests adds the file's requests for a scene to b. It skips the requests for other scenes, which a served log also
// has.
func (a *app) addRequests(b *bench.Bench, scene string, f requestFlags) error {
	const maxNamed = 5
	others := map[string]bool{} // the quoted names of the other scenes
	forOthers := 0
	pastLimit := 0
	bar := newProgress(a.stderr)
	err := a.readRequests(f, bar, func(name string, in runner.Input) error {
		switch {
		case name != scene:
			others[fmt.Sprintf("%q", name)] = true
			forOthers++
		case b.Len() == maxBenched:
			pastLimit++
		default:
			return b.Add(in)
		}
		return nil
	})
	bar.clear()
	names := slices.Sorted(maps.Keys(others))
	if len(names) > maxNamed {
		names = append(names[:maxNamed], "others")
	}
	switch {
	case err != nil:
		return err
	case b.Len() == 0 && forOthers == 0:
		return fmt.Errorf("there are no requests: write one on each line, such as %s?name=value", scene)
	case b.Len() == 0:
		return fmt.Errorf("no request is for %s: they are for %s; a line starts with its scene, as in %[1]s?name=value", scene, english.WordSeries(names, "and"))
	case forOthers > 0:
		a.notef("note: skipping %s for %s", plural(forOthers, "request"), english.WordSeries(names, "and"))
	}
	if pastLimit > 0 {
		a.notef("note: using the first %s, and skipping %d more", plural(maxBenched, "request"), pastLimit)
	}
	return nil
}
