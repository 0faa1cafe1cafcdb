package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/tier"
)

func (a *app) check() *cobra.Command {
	var connect, asGraph bool
	command := &cobra.Command{
		Use:   "check",
		Short: "Report every error in the rules",
		Long: `Report every error in the rules. If there are none, print what each scene reads, in the waves
that a request takes with cold caches, how old each source's value can be, and what vector indexes
cost in memory. No store is touched, unless --connect asks for that.
Plugins are started, to learn what they take and give.`,
		Example: "  recod check -r rules/",
		Args:    argumentCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			plugins := a.pluginLease()
			defer plugins.Close()
			p, warnings, err := a.loadRules(plugins)
			for _, warning := range warnings {
				a.notef("%v", warning)
			}
			if err != nil {
				return err
			}
			if len(p.Scenes)+len(p.Sources) == 0 {
				return errors.New("the rules are empty: they have no sources and no scenes")
			}
			if len(p.Scenes) == 0 {
				a.notef("warning: the rules have no scenes, so they can load data but not serve it")
			}
			if asGraph {
				a.printf("%s", explain.GraphOf(p, p.Sources, p.Scenes...).Mermaid())
				return nil
			}
			for _, scene := range p.Scenes {
				a.printReadPlan(p, scene)
			}
			a.printAges(p)
			if !connect {
				a.printIndexEstimates(p)
			}
			if connect {
				if err := a.checkConnections(p); err != nil {
					return err
				}
			}
			a.printf("ok: %s, %s, %s; rules %s",
				plural(len(p.Scenes), "scene"), plural(len(p.Sources)-len(p.Experiments), "source"), plural(len(p.Tests), "test"), p.Digest)
			return nil
		},
	}
	command.Flags().BoolVar(&connect, "connect", false, "also check that each store in use and each input answers, and measure the vector indexes")
	command.Flags().BoolVar(&asGraph, "graph", false, "print the DAG as a Mermaid flowchart, and nothing else")
	command.MarkFlagsMutuallyExclusive("connect", "graph")
	return command
}

// checkConnections checks that every store that a plan uses opens and answers, and then checks what the stores hold.
func (a *app) checkConnections(p *plan.Plan) error {
	// The log is held back, since it only repeats the error of a store that does not answer.
	var log bytes.Buffer
	env := a.environment()
	env.Logger = commandLogger(&log)
	lease := (&tier.Pool{Environment: env}).Lease()
	r, err := runner.ConnectWithModels(p, lease)
	if err == nil {
		err = lease.Warm()
	}
	if err != nil {
		return errors.Join(err, lease.Close())
	}
	err = errors.Join(a.checkConnected(r, lease), lease.Close())
	_, _ = log.WriteTo(a.stderr)
	return err
}

// checkConnected tries what a daemon will ask of the stores and the inputs. It then measures the vector indexes.
func (a *app) checkConnected(r *runner.Runner, lease *tier.Lease) error {
	p := r.Plan
	if err := tier.Probe(context.Background(), p, lease); err != nil {
		return err
	}
	if err := a.checkJournal(context.Background(), p); err != nil {
		return err
	}
	if err := a.checkDerivedSources(p, lease); err != nil {
		return err
	}
	if err := probeInputs(p); err != nil {
		return err
	}
	a.noteUnreadBuilds(p, lease)
	return a.printIndexSizes(r)
}

// isEssential reports whether a scene is refused if a source fails.
func isEssential(s *plan.Source, scene *plan.Scene) bool {
	refusesPage := func(row *plan.SceneRow) bool { return !row.Optional && isEssential(s, row.Scene) }
	return scene.SourceUses[s.Index].Essential || slices.ContainsFunc(scene.SceneRows, refusesPage)
}

// printReadPlan prints the waves in which a scene reads its sources when the caches are cold.
func (a *app) printReadPlan(p *plan.Plan, scene *plan.Scene) {
	a.printf("scene %s, timeout %s", scene.Name, duration(scene.Timeout))
	var rows [][]string
	for i, wave := range wavesOf(p, scene) {
		var names []string
		for _, s := range wave.sources {
			var marks []string
			if s.PerItem {
				marks = append(marks, "per item")
			}
			if s.Each != nil {
				marks = append(marks, "each")
			}
			if slices.ContainsFunc(scene.WithRowScenes(), func(in *plan.Scene) bool { return in.SourceUses[s.Index].MustExist }) {
				marks = append(marks, "must exist")
			}
			if isEssential(s, scene) {
				marks = append(marks, "503 if it fails")
			}
			names = append(names, s.Name)
			if marks != nil {
				names[len(names)-1] += " (" + strings.Join(marks, ", ") + ")"
			}
		}
		label := fmt.Sprintf("wave %d", i+1)
		if wave.fallback {
			label += ", if short"
		}
		rows = append(rows, []string{label, strings.Join(names, ", ")})
	}
	a.table("  ", rows)
	a.printf("")
}

// printAges prints each source's tiers, and how old its value can be.
func (a *app) printAges(p *plan.Plan) {
	rows := [][]string{{"source", "key", "tiers", "worst-case age"}}
	for _, s := range p.Sources {
		key := ""
		tiers := []string{}
		if s.Bloom != nil {
			tiers = append(tiers, "bloom "+s.Bloom.Name)
		}
		for _, cache := range s.Caches() {
			tiers = append(tiers, cache.Store.Name+" "+duration(cache.TTL))
		}
		for _, storage := range s.Storage {
			tiers = append(tiers, describeStorage(s, storage))
		}
		found, absent := s.WorstAge()
		age := duration(found)
		if absent != found {
			age += ", absence " + duration(absent)
		}
		switch {
		case s.Stored():
			key = s.Key.Text
		case s.Search() != nil:
			tiers = []string{"index of " + s.Search().Index.Name}
		default:
			tiers = []string{"computed"}
		}
		rows = append(rows, []string{s.Name, show(key), strings.Join(tiers, " > "), age})
	}
	if len(p.Sources) > 0 {
		a.table("", rows)
		a.printf("")
	}
}

// describeStorage names a storage tier, with its key, column and format if they are not the defaults.
func describeStorage(s *plan.Source, t *plan.Tier) string {
	if t.Query.IsSet() {
		return t.Store.Name + " (query)"
	}
	var own []string
	if t.Key != s.Key {
		own = append(own, show(t.Key.Text))
	}
	if t.Column != "" {
		own = append(own, show(t.Column))
	}
	if t.Format.Kind != format.Native {
		own = append(own, t.Format.Kind.String())
	}
	if own == nil {
		return t.Store.Name
	}
	return t.Store.Name + " (" + strings.Join(own, ", ") + ")"
}
