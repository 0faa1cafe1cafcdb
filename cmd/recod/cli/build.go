package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/replay"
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
		Short: "Make lists and counters from a log",
		Long: `Make every source that has a build option and every counter, or those named, from a log with the
columns user, item and time, and perhaps event. The log is read as load reads a file. A history or a
counter is merged with what is stored. Any other source is replaced, and loses the keys that only an
earlier build made. With --journal, a history or a counter that live events keep is left alone,
unless you name it or give --overwrite.`,
		Example: `  recod build watches.csv
  recod build ratings.csv --user userId --item movieId --time timestamp
  recod build this-week.csv hot similar_live
  recod build events.csv --where 'row.seconds >= 30' --weight row.seconds
  recod build --journal`,
		PreRun: a.createStoreOnWrite,
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.finish(); err != nil {
				return err
			}
			path, names, err := a.takeLog(&f.logFlags, args)
			if err != nil {
				return err
			}
			f.named = len(names) > 0
			return a.withRules(func(p *plan.Plan, lease *tier.Lease) error {
				sources, err := sourcesToBuild(p, names)
				if err != nil {
					return err
				}
				if err := a.runBuild(command.Context(), p, lease, sources, path, f, a.printBuilt); err != nil {
					return err
				}
				a.noteCaching(slices.MaxFunc(sources, func(s, other *plan.Source) int { return cmp.Compare(s.Lag(), other.Lag()) }))
				return nil
			})
		},
	}
	f.register(command.Flags())
	f.registerJournal(command.Flags())
	command.Flags().BoolVar(&f.overwrite, "overwrite", false, "replace each history and counter with the log's, in place of merging the two")
	command.Flags().BoolVar(&f.force, "force", false, "build from a log that has less than half the watches of the last one")
	return command
}

func sourcesToBuild(p *plan.Plan, names []string) ([]*plan.Source, error) {
	for _, name := range names {
		s, err := p.Source(name)
		if err != nil {
			return nil, fmt.Errorf("%w (the arguments after LOG are source names; to read several log files, give their directory)", err)
		}
		if !build.CanBuild(p, s) {
			return nil, fmt.Errorf("the source %s has no build option, and is not a counter that an event adds to", name)
		}
	}
	counters := build.Counters(p)
	all := slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		if len(names) > 0 {
			return !slices.Contains(names, s.Name)
		}
		return s.Recipe == nil && !slices.Contains(counters, s)
	})
	if len(all) == 0 {
		return nil, errors.New("no source has a build option, and no event adds to a counter: add an option such as `build: history`")
	}
	return all, nil
}

func (a *app) runBuild(ctx context.Context, p *plan.Plan, lease *tier.Lease, sources []*plan.Source, path string, f buildFlags,
	built func(build.Outcome),
) error {
	bar := newProgress(a.stderr)
	defer bar.clear()
	builder := build.Builder{
		Plan: p, Lease: lease, Overwrite: f.overwrite, Force: f.force, Named: f.named, Journal: f.journals != nil, Progress: bar.counting,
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
	if err := a.learnFromLog(ctx, &builder, sources, path, f.logFlags, bar); err != nil {
		return err
	}
	// Otherwise the heap would first grow to twice its size with the log in it.
	runtime.GC()
	return builder.Build(ctx, sources)
}

// learnFromLog reads a log, and gives a builder what it needs from it. The log itself is then free to be collected.
func (a *app) learnFromLog(ctx context.Context, b *build.Builder, sources []*plan.Source, path string, f logFlags, bar *progress) (err error) {
	p := b.Plan
	f.read.Params = replay.ParamsFor(p, sources)
	f.read.Identity = eventlog.IdentityIn(p)
	f.read.Weighed = eventlog.WeighedEvents(p, sources)
	f.read.ForAnyHistory = b.Named
	var log *eventlog.Log
	if f.journals != nil {
		log, err = a.readJournals(ctx, p, f, bar)
	} else {
		log, err = a.readEvents(path, f, bar)
	}
	if err != nil {
		return err
	}
	withRecipes := slices.DeleteFunc(slices.Clone(sources), func(s *plan.Source) bool { return s.Recipe == nil })
	b.Trainers = build.NewTrainers(p, withRecipes, log, watchlog.Latest, bar.counting)
	watches := b.Trainers.Largest(withRecipes)
	a.noteSize(watches, log.Len())
	a.noteCrawlers(watches)
	a.noteEvents(p, log)
	if err := noteUnbuiltLists(ctx, b, log, f.read.Identity); err != nil {
		return err
	}

	if f.read.Event == "" && f.journals == nil {
		partial := slices.DeleteFunc(slices.Clone(withRecipes), func(s *plan.Source) bool {
			return s.Recipe.Events != nil || log.HasOnly(log.EventsFor(p, s))
		})
		b.LeavesOutRows = func(s *plan.Source) bool { return slices.Contains(partial, s) }
	}
	b.Replayed, err = replay.ForBuild(ctx, p, sources, log, replay.Options{
		Environment: a.environment(), Identity: f.read.Identity,
		Progress: func(done, total int) { bar.counting("replaying events", done, total) },
	}, b.Note)
	if err != nil {
		return fmt.Errorf("%w (nothing was changed)", err)
	}
	return nil
}

// noteUnbuiltLists points out the users' lists that the log's events prepend to, and that a full build does not fill.
func noteUnbuiltLists(ctx context.Context, b *build.Builder, log *eventlog.Log, identity eventlog.Identity) error {
	if b.Named {
		return nil
	}
	for _, s := range b.Plan.Sources {
		if b.Plan.RecipeOf(s) != nil || !identity.FillsKeyOf(b.Plan, s) {
			continue
		}
		events := log.Prepending(b.Plan, s)
		if len(events) == 0 {
			continue
		}
		if prepended := log.Watches(events, watchlog.Latest); b.Journal && prepended != nil {
			isLive, err := build.HoldsAny(ctx, b.Lease, s, prepended.Users)
			if err != nil {
				return fmt.Errorf("%s: %w", s.Name, err)
			}
			if isLive {
				continue
			}
		}
		b.Note(fmt.Sprintf("%s does not get the log's %s events: to fill it, add `build: history` to it", s.Name, strings.Join(events, " and ")))
	}
	return nil
}

func (a *app) printBuilt(o build.Outcome) {
	s := o.Source
	isList := s.Schema.Type == value.ListType
	how := "from its events"
	made := plural(o.Keys, "record")
	if s.Recipe != nil {
		how = "by " + s.Recipe.Method
		made = plural(o.Keys, "vector")
	}
	if isList {
		made = plural(o.Keys, "list") + " with " + plural(o.Entries, "entry")
	}
	a.printf("built %s %s: %s, in %s", s.Name, how, made, brief(o.Took.Round(time.Millisecond)))
	if o.Removed > 0 {
		a.printf("removed %s of %s that only an earlier build made", plural(o.Removed, "key"), s.Name)
	}
	if s.Recipe == nil && o.Keys == 0 {
		a.notef("note: the log added nothing to %s: load the sources that its actions read, and check its key and any expires", s.Name)
	} else if isList && o.Entries == 0 && s.Recipe != nil {
		a.notef("note: %s is empty: nothing in the log fits its method and settings", s.Name)
	}
	a.noteUnbuilt(o.Unbuilt)
}
