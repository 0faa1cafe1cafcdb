package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/train/watchlog"
	"github.com/recod/recod/value"
)

type buildFlags struct {
	logFlags
	overwrite, force bool
	named            bool // the command line names the sources
}

func (a *app) build() *cobra.Command {
	var f buildFlags
	command := &cobra.Command{
		Use:   "build LOG [SOURCE]...",
		Short: "Make sources from a watch log",
		Long: `Make every source that has a build option, or those named, from a log with the columns user, item
and time. The log is read as load reads a file. A history is merged with what is stored. Any other
source is replaced, and loses the keys that only an earlier build made.`,
		Example: `  recod build watches.csv
  recod build ratings.csv --user userId --item movieId --time timestamp
  recod build this-week.csv hot similar_live`,
		Args:   argumentCount(1, -1),
		PreRun: a.createStoreOnWrite,
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.finish(); err != nil {
				return err
			}
			f.named = len(args) > 1
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
				sources, err := sourcesToBuild(p, args[1:])
				if err != nil {
					return err
				}
				if err := a.runBuild(command.Context(), p, lease, sources, args[0], f, a.printBuilt); err != nil {
					return err
				}
				a.noteCaching(slices.MaxFunc(sources, func(s, other *plan.Source) int { return cmp.Compare(s.Lag(), other.Lag()) }))
				return nil
			})
		},
	}
	f.register(command.Flags())
	command.Flags().BoolVar(&f.overwrite, "overwrite", false, "replace each history with the log's, in place of merging the two")
	command.Flags().BoolVar(&f.force, "force", false, "build from a log that has less than half the watches of the last one")
	return command
}

func sourcesToBuild(p *plan.Plan, names []string) ([]*plan.Source, error) {
	for _, name := range names {
		s, err := p.Source(name)
		if err != nil {
			return nil, fmt.Errorf("%w (the arguments after LOG are source names; to read several log files, give their directory)", err)
		}
		if s.Recipe == nil {
			return nil, fmt.Errorf("the source %s has no build option", name)
		}
	}
	all := build.Buildable(p)
	if len(all) == 0 {
		return nil, errors.New("no source has a build option: add one, such as `build: history`")
	}
	return slices.DeleteFunc(all, func(s *plan.Source) bool { return len(names) > 0 && !slices.Contains(names, s.Name) }), nil
}

func (a *app) runBuild(ctx context.Context, p *plan.Plan, lease *tier.Lease, sources []*plan.Source, path string, f buildFlags,
	built func(build.Outcome),
) error {
	bar := newProgress(a.stderr)
	defer bar.clear()
	log, err := a.readLog(path, f.logFlags, watchlog.Latest, bar)
	if err != nil {
		return err
	}
	builder := build.Builder{
		Plan: p, Lease: lease, Trainers: build.SameTrainer(p, &model.Trainer{Log: log, Progress: bar.counting}),
		Overwrite: f.overwrite, Force: f.force, Named: f.named,
		Began: func(s *plan.Source) { bar.subject = s.Name },
		Built: func(o build.Outcome) {
			bar.clear()
			built(o)
		},
		Note: func(note string) {
			bar.clear()
			a.notef("note: %s", note)
		},
	}
	return builder.Build(ctx, sources)
}

func (a *app) printBuilt(o build.Outcome) {
	s := o.Source
	made := plural(o.Keys, "vector")
	if s.Schema.Type == value.ListType {
		made = plural(o.Keys, "list") + " with " + plural(o.Entries, "entry")
	}
	a.printf("built %s by %s: %s, in %s", s.Name, s.Recipe.Method, made, brief(o.Took.Round(time.Millisecond)))
	if o.Removed > 0 {
		a.printf("removed %s of %s that only an earlier build made", plural(o.Removed, "key"), s.Name)
	}
	if s.Schema.Type == value.ListType && o.Entries == 0 {
		a.notef("note: %s is empty: nothing in the log fits its method and settings", s.Name)
	}
	a.noteUnbuilt(o.Unbuilt)
}
