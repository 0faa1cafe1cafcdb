package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eval"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/train/replay"
	"github.com/recod/recod/train/watchlog"
	"github.com/recod/recod/value"
)

type buildFlags struct {
	logFlags
	overwrite, force bool
	stage            bool
	keep             keepFlag
	shown, saveTo    string
	split            eval.Method
	named            bool // the command line names what to build
	withoutLog       bool // the command line names no log and no journal
	params           map[string]string
}

func (a *app) build() *cobra.Command {
	f := buildFlags{keep: build.DefaultKeep}
	command := &cobra.Command{
		Use:   "build [LOG] [SOURCE|MODEL]... [name=value]...",
		Short: "Make lists, counters and models from a log",
		Long: `Make every source that has a build option, every counter and every built model, or those named, from
a log with the columns user, item and time, and perhaps event. The log is read as load reads a file.
The lists and models take effect together at the end, or not at all: see recod builds. A history or a
counter is merged with what is stored. With --journal, one that live events keep is left alone, unless
you name it or give --overwrite. Content vectors are made from the catalogue, and need no log.

Models are trained after the lists, on the pages that their scenes make as the log is replayed. Each name=value is
a param of those pages, as in eval. A model that makes its scene worse is not published.`,
		Example: `  recod build watches.csv
  recod build ratings.csv --user userId --item movieId --time timestamp
  recod build this-week.csv hot similar_live
  recod build events.csv --where 'row.seconds >= 30' --weight row.seconds
  recod build events.csv ranker --shown shown --save-features examples.parquet
  recod build --journal --stage
  recod build content`,
		PreRun: a.createStoreOnWrite,
		RunE: func(command *cobra.Command, args []string) error {
			return a.withModelRules(func(p *plan.Plan, lease *tier.Lease) error {
				path, rest, err := a.takeLogToBuild(p, &f, args)
				if err != nil {
					return err
				}
				names, err := f.check(path, rest)
				if err != nil {
					return err
				}
				job, err := newBuildJob(p, lease, names, f)
				if err != nil {
					return err
				}
				job.printf = a.printf
				job.built = func(o build.Outcome) { a.printBuilt(o, f.stage) }
				if err := a.runBuild(command.Context(), job, path); err != nil {
					return err
				}
				if !f.stage {
					a.noteLag(job.lag)
				}
				return nil
			})
		},
	}
	flags := command.Flags()
	f.register(flags)
	f.registerJournal(flags)
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace each history and counter with the log's, in place of merging the two")
	flags.BoolVar(&f.force, "force", false, "build from a log that has less than half the watches of the last one")
	flags.BoolVar(&f.stage, "stage", false, "do not serve the lists and models until recod builds promote")
	f.keep.register(flags)
	flags.StringVar(&f.shown, "shown", "", "train models on the pages that this `EVENT` logs, corrected for position")
	flags.StringVar((*string)(&f.split), "split", string(eval.ByTime), "`WHAT` models learn to predict: time (the log's later visits), or each user's last watch")
	flags.StringVar(&f.saveTo, "save-features", "", "also write a model's examples to this Parquet or CSV `FILE`")
	return command
}

// takeLogToBuild is like takeLog, but there is no log if the arguments are empty or start with a source that needs none.
func (a *app) takeLogToBuild(p *plan.Plan, f *buildFlags, args []string) (path string, rest []string, err error) {
	isFirst := func(s *plan.Source) bool { return s.Name == args[0] && !needsLog(s) }
	f.withoutLog = !f.journal && (len(args) == 0 || slices.ContainsFunc(p.Sources, isFirst))
	if f.withoutLog {
		return "", args, nil
	}
	return a.takeLog(&f.logFlags, args)
}

func needsLog(s *plan.Source) bool { return s.Recipe == nil || s.Recipe.NeedsLog() }

// check validates the flags, takes the params from the arguments after the log, and returns the names among those arguments.
func (f *buildFlags) check(log string, args []string) (names []string, err error) {
	if f.split != eval.ByTime && (f.split != eval.ByLast || f.shown != "") {
		return nil, usagef("--split must be time or last, and --shown needs time")
	}
	if f.stage && f.overwrite {
		return nil, usagef("--overwrite replaces the histories and counters that are served, so it cannot be staged")
	}
	var pairs []string
	for _, arg := range args {
		if strings.Contains(arg, "=") {
			pairs = append(pairs, arg)
		} else {
			names = append(names, arg)
		}
	}
	f.named = names != nil
	f.params, err = parseParams(pairs)
	if err == nil && f.saveTo != "" {
		err = checkSaveTo(f.saveTo, log)
	}
	return names, errors.Join(err, f.finish())
}

// buildJob is one run of `recod build`.
type buildJob struct {
	buildFlags
	plan    *plan.Plan
	lease   *tier.Lease
	sources []*plan.Source
	models  []*plan.Model
	// built and printf report what has been made.
	built  func(build.Outcome)
	printf func(format string, args ...any)

	bar     *progress
	learner *eval.Learner  // nil unless the job has models
	staging *build.Staging // nil until the job has a number, and if it makes no outputs
	lag     time.Duration  // how long a running daemon can take to see all that the job has put in force
}

// newBuildJob returns a job that builds the named sources and models, or all of them. It reports nothing.
func newBuildJob(p *plan.Plan, lease *tier.Lease, names []string, f buildFlags) (job *buildJob, err error) {
	job = &buildJob{buildFlags: f, plan: p, lease: lease, built: func(build.Outcome) {}, printf: func(string, ...any) {}}
	for name := range f.params {
		if _, err := p.Param(name); err != nil {
			return nil, err
		}
	}
	job.sources, err = sourcesToBuild(p, names)
	if err == nil {
		job.models, err = modelsToBuild(p, names, f.saveTo != "")
	}
	switch {
	case err != nil:
		return nil, err
	case len(job.sources)+len(job.models) == 0:
		return nil, errors.New("no source has a build option, and no event adds to a counter: add an option such as `build: history`")
	case len(job.models) == 0 && (f.shown != "" || len(f.params) > 0):
		return nil, usagef("--shown and name=value are for training a model, and this build has none")
	case f.withoutLog:
		return job, job.checkNeedsNoLog()
	}
	return job, nil
}

// checkNeedsNoLog returns an error if the job has something that cannot be built without a log.
func (job *buildJob) checkNeedsNoLog() error {
	const message = "name a log, or give --journal: %s is built from one"
	if at := slices.IndexFunc(job.sources, needsLog); at >= 0 {
		return usagef(message, job.sources[at].Name)
	}
	if len(job.models) > 0 {
		return usagef(message, job.models[0].Name)
	}
	return nil
}

func sourcesToBuild(p *plan.Plan, names []string) ([]*plan.Source, error) {
	for _, name := range names {
		if _, err := p.Model(name); err == nil {
			continue
		}
		s, err := p.Source(name)
		if err != nil {
			return nil, fmt.Errorf("%w (the arguments after LOG name sources or models; to read several log files, give their directory)", err)
		}
		if !build.CanBuild(p, s) {
			return nil, fmt.Errorf("the source %s has no build option, and is not a counter that an event adds to", name)
		}
	}
	counters := build.Counters(p)
	return slices.DeleteFunc(slices.Clone(p.Sources), func(s *plan.Source) bool {
		if len(names) > 0 {
			return !slices.Contains(names, s.Name)
		}
		return s.Recipe == nil && !slices.Contains(counters, s)
	}), nil
}

// readLogToBuild reads the log or the journals, with as much as the job needs.
func (a *app) readLogToBuild(ctx context.Context, job *buildJob, path string) (*eventlog.Log, error) {
	p := job.plan
	job.read.Params = replay.ParamsFor(p, job.sources)
	job.read.Identity = eventlog.IdentityIn(p)
	job.read.Weighed = eventlog.WeighedEvents(p, job.sources)
	job.read.ForAnyHistory = job.named && len(job.models) == 0
	if len(job.models) > 0 {
		job.read.Params = p.Params
		job.read.Weighed = eventlog.WeighedEvents(p, p.Sources)
		if job.journal && job.shown == "" && job.split != eval.ByLast {
			job.shown = eventlog.Page
			job.gatherServed(job.models)
			job.thinning = examples.Thinning{}
			for _, m := range job.models {
				job.thinning.Allow(m.Scene.Name, m.Examples)
				for _, page := range m.Scene.RowOf {
					job.thinning.Allow(page, m.Examples)
				}
			}
		}
		job.read.Pages = job.shown != ""
	}
	if job.journal {
		return a.readJournals(ctx, p, job.logFlags, job.bar)
	}
	return a.readEvents(path, job.logFlags, job.bar)
}

// prepareBuild reads the log, and returns a builder that has what it needs from it. Unless the job has models, the log itself
// is then free to be collected.
func (a *app) prepareBuild(ctx context.Context, job *buildJob, path string) (*build.Builder, error) {
	if job.withoutLog {
		return job.newBuilder(a.replaySetup(job.params, job.logFlags, job.bar).Note), nil
	}
	log, err := a.readLogToBuild(ctx, job, path)
	if err != nil {
		return nil, err
	}
	setup := a.replaySetup(job.params, job.logFlags, job.bar)
	if len(job.models) > 0 {
		job.learner, err = job.newLearner(setup, log)
		if err != nil {
			return nil, err
		}
	}
	if job.read.Pages && job.journal {
		log = log.Where(func(e eventlog.Event) bool { return e.Name != eventlog.Page })
	}
	b := job.newBuilder(setup.Note)
	return b, a.learnFromLog(ctx, job, b, log)
}

// newBuilder returns a builder that has nothing from a log yet.
func (job *buildJob) newBuilder(note func(string)) *build.Builder {
	bar := job.bar
	return &build.Builder{
		Plan: job.plan, Lease: job.lease, Overwrite: job.overwrite, Force: job.force, Named: job.named, Journal: job.journal,
		Progress: bar.counting, Note: note,
		Began: func(s *plan.Source) { bar.subject = s.Name },
		Built: func(o build.Outcome) {
			bar.clear()
			job.built(o)
		},
	}
}

// learnFromLog gives a builder its trainers, and what the log's events make.
func (a *app) learnFromLog(ctx context.Context, job *buildJob, b *build.Builder, log *eventlog.Log) (err error) {
	p := b.Plan
	withRecipes := slices.DeleteFunc(slices.Clone(job.sources), func(s *plan.Source) bool { return s.Recipe == nil })
	b.Trainers = build.NewTrainers(p, withRecipes, log, watchlog.Latest, job.bar.counting)
	watches := b.Trainers.Largest(withRecipes)
	a.noteSize(watches, log.Len())
	a.noteCrawlers(watches)
	a.noteEvents(p, log, job.shown)
	if err := noteUnbuiltLists(ctx, b, log, job.read.Identity); err != nil {
		return err
	}

	if job.read.Event == "" && !job.journal {
		partial := slices.DeleteFunc(slices.Clone(withRecipes), func(s *plan.Source) bool {
			return s.Recipe.Events != nil || log.HasOnly(log.EventsFor(p, s))
		})
		b.LeavesOutRows = func(s *plan.Source) bool { return slices.Contains(partial, s) }
	}
	b.Replayed, err = replay.ForBuild(ctx, p, job.sources, log, replay.Options{
		Environment: a.environment(), Identity: job.read.Identity,
		Progress: func(done, total int) { job.bar.counting("replaying events", done, total) },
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

func (a *app) printBuilt(o build.Outcome, isStaged bool) {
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
	if o.Removed > 0 && isStaged && isOutput(s) {
		a.printf("left out %s of %s that the build in force has", plural(o.Removed, "key"), s.Name)
	} else if o.Removed > 0 {
		a.printf("removed %s of %s that only an earlier build made", plural(o.Removed, "key"), s.Name)
	}
	if s.Recipe == nil && o.Keys == 0 {
		a.notef("note: the log added nothing to %s: load the sources that its actions read, and check its key and any expires", s.Name)
	} else if isList && o.Entries == 0 && s.Recipe != nil {
		a.notef("note: %s is empty: nothing in the log fits its method and settings", s.Name)
	}
	a.noteUnbuilt(o.Unbuilt)
}
