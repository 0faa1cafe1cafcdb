package cli

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/examples"
	"github.com/recod/recod/examples/demo"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eval"
	"github.com/recod/recod/train/eventlog"
)

func (a *app) demo() *cobra.Command {
	var f daemonFlags
	var visits float64
	command := &cobra.Command{
		Use:   "demo",
		Short: "Generate a small video site, and serve it by the example rules",
		Long: `Generate a small video site, build its lists from its watch log, and serve it by the example rules, which you can edit.
Simulated visitors ask for pages and send events, so that the counters move.
Everything goes into the folder demo in the data directory. Your edits are kept from run to run.`,
		Example: "  recod demo\n  recod demo --listen 127.0.0.1:9080 --admin 127.0.0.1:9081",
		Args:    argumentCount(0, 0),
		PreRun:  a.createStore,
		RunE: func(command *cobra.Command, _ []string) error {
			if !(visits >= 0 && visits <= mostVisits) { // written so that NaN fails
				return usagef("--visits must be from 0 to %d", mostVisits)
			}
			a.dataDir = filepath.Join(a.dataDir, "demo")
			edit := a.rules[0]
			if !command.Flags().Changed("rules") {
				a.rules = []string{filepath.Join(a.dataDir, "rules")}
				edit = filepath.Join(a.rules[0], "scenes.yaml")
				if err := a.copyExample(); err != nil {
					return err
				}
			}
			err := a.withModelRules(func(p *plan.Plan, lease *tier.Lease) error { return a.loadDemo(command.Context(), p, lease) })
			if err != nil {
				return err
			}
			f.Create = true
			f.ReloadBeforeRequests = true
			if visits > 0 {
				f.Alongside = func(ctx context.Context, e *engine.Engine) { demo.NewVisitors(e, rand.Uint64()).Run(ctx, visits) }
			}
			f.Started = func(public, admin net.Addr) {
				a.printf(demoGreeting, public, edit, strings.Join(a.rules, " -r "), a.dataDir, admin)
			}
			return a.runDaemon(command.Context(), f)
		},
	}
	f.register(command)
	command.Flags().Float64Var(&visits, "visits", 1, "how many simulated visitors arrive each second; 0 for none")
	return command
}

const mostVisits = 1000

// demoGreeting takes the public address, the file to edit, the rules, the data directory and the admin address.
const demoGreeting = `
The demo is running. Open the console:

  http://%[5]s/console/#home?uid=7

Ask for a page:

  curl 'http://%[1]s/v1/recommend/home?uid=7&limit=5'
  curl 'http://%[1]s/v1/recommend/watch_next?uid=7&vid=v42&limit=5'
  curl 'http://%[1]s/v1/recommend/for_you?uid=7&limit=5'
  curl 'http://%[1]s/v1/recommend/browse?uid=7'

Tell it of a watch, and the next page follows from that:

  curl 'http://%[1]s/v1/events/watch' -d '{"uid": "7", "item": "v42"}'

Simulated visitors are using the site. Run this a few times, and see the hot genres move:

  recod get hot_groups -r %[3]s --data %[4]s

They are also in an experiment. See how its arms compare:

  http://%[5]s/console/#experiments
  recod experiment freshness -r %[3]s --data %[4]s

Edit this file, and the next request shows the change:

  %[2]s

Other commands see the same site with: -r %[3]s --data %[4]s
Metrics are at http://%[5]s/metrics. Ctrl-C stops the demo.
`

// copyExample copies the example rules into the demo's folder, unless an earlier run has.
func (a *app) copyExample() error {
	if _, err := os.Stat(a.rules[0]); !errors.Is(err, fs.ErrNotExist) {
		a.notef("using the rules in %s; delete that folder to start afresh", a.rules[0])
		return err
	}
	return os.CopyFS(a.rules[0], examples.Video())
}

// loadDemo loads and builds the site as a user would. It leaves the files as samples of the input to load and build.
func (a *app) loadDemo(ctx context.Context, p *plan.Plan, lease *tier.Lease) error {
	samples := filepath.Join(a.dataDir, "csv")
	if err := os.MkdirAll(samples, 0o750); err != nil {
		return err
	}
	a.notef("generating a site of %d users in %s", demo.Users, a.dataDir)
	files, log := demo.Generate(time.Now())
	for _, file := range files {
		path := filepath.Join(samples, file.Source+".csv")
		if err := os.WriteFile(path, file.CSV, 0o600); err != nil {
			return err
		}
		s, err := p.Source(file.Source)
		if err != nil {
			continue // the rules are the user's to edit, and need not keep every source
		}
		w, err := tier.NewWriter(p, s, lease)
		if err != nil {
			return err
		}
		if _, err := importer.Load(ctx, s, w, importer.Stream(path, bytes.NewReader(file.CSV)), importer.Options{}); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(a.dataDir, "requests.txt"), demo.Requests(), 0o600); err != nil {
		return err
	}
	logPath := filepath.Join(samples, "watches.csv")
	if err := os.WriteFile(logPath, log, 0o600); err != nil {
		return err
	}
	if job, err := newBuildJob(p, lease, nil, buildFlags{overwrite: true, force: true, keep: build.DefaultKeep, split: eval.ByTime}); err != nil {
		a.notef("note: nothing is built from the watch log, because %v", err)
	} else if err := a.buildDemo(ctx, job, logPath); err != nil {
		return err
	}
	for _, b := range p.Blooms {
		filter, err := lease.Filter(b)
		if err == nil {
			err = filter.Rebuild(ctx, lease.Store, func(int) {})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// buildDemo builds from the demo's log. That log has only watches, so the sources that other events fill are left to the visitors.
func (a *app) buildDemo(ctx context.Context, job *buildJob, logPath string) error {
	p := job.plan
	if watch, err := p.Event(eventlog.Watch); err == nil {
		isOfWatch := func(action *plan.Action) bool { return slices.Contains(watch.Actions, action) }
		job.sources = slices.DeleteFunc(job.sources, func(s *plan.Source) bool {
			fills := slices.DeleteFunc(p.ActionsOn(s), (*plan.Action).Removes)
			return len(fills) > 0 && !slices.ContainsFunc(fills, isOfWatch)
		})
	}
	return a.runBuild(ctx, job, logPath)
}
