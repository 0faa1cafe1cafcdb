package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sort"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/train/replay"
	"github.com/recod/recod/train/watchlog"
)

// site is one rule set on scratch storage, which the log's events are sent to.
type site struct {
	*Evaluator
	*replay.Replay
	plan   *plan.Plan
	read   []*plan.Source // by the scenes that are measured
	needed []*plan.Source // by those scenes, or by the events that write what they read
	// userParams are the given params that have the user's id in them.
	userParams map[string]string
	// now is the time of every request, unless the log is replayed. It is also the time of the events of a log with no times.
	now int64
}

func (e *Evaluator) openSite(p *plan.Plan, read []*plan.Source, given map[string]string) (_ *site, err error) {
	s := &site{Evaluator: e, plan: p, read: read, needed: replay.NeededSources(p, read), userParams: map[string]string{}, now: e.Train.End}
	if !e.Train.Timed() {
		s.now = time.Now().UnixMilli()
	}
	options := replay.Options{Environment: e.Environment, Wanted: read, Params: map[string]any{}, HideBuilt: true}
	for name, text := range given {
		switch {
		case strings.Contains(text, lastPlaceholder): // It describes a page, and no event has it.
		case strings.Contains(text, userPlaceholder):
			s.userParams[name] = text
		default:
			options.Params[name] = text
		}
	}
	if len(s.userParams) == 0 {
		options.Identity = eventlog.IdentityIn(p)
	}
	s.noteRealLists()
	s.noteUnwritten()
	s.Replay, err = replay.Open(s.withHistoryEvents(), options)
	return s, err
}

// train brings the site to the end of the training events, as `recod build` would.
func (s *site) train(ctx context.Context) error {
	// The actions may read the built lists. But a history must start empty, or they would see the watches that are yet to be sent.
	isHistory := func(source *plan.Source) bool { return s.plan.ActionsOn(source) != nil }
	if err := s.build(ctx, func(source *plan.Source) bool { return !isHistory(source) }); err != nil {
		return err
	}
	if slices.ContainsFunc(s.needed, s.eventsMake) {
		s.Began("events")
		if err := s.sendTraining(ctx); err != nil {
			return err
		}
	}
	return s.build(ctx, isHistory)
}

// build builds those of the chosen sources that are needed, and that the events do not make.
func (s *site) build(ctx context.Context, chosen func(*plan.Source) bool) error {
	return s.Write(ctx, func(scratch *plan.Plan, lease *tier.Lease) error {
		sources := slices.DeleteFunc(build.Buildable(scratch), func(built *plan.Source) bool {
			original := s.plan.Sources[built.Index]
			return !chosen(original) || s.eventsMake(original) || !slices.ContainsFunc(s.needed, original.MayShareKeysWith)
		})
		builder := build.Builder{
			Plan: scratch, Lease: lease, Trainers: s.trainersOf(sources), Scratch: true, Progress: s.Progress,
			Began: func(built *plan.Source) { s.Began(built.Name) }, Built: func(build.Outcome) {}, Note: s.Note,
		}
		return builder.Build(ctx, sources)
	})
}

// eventsMake reports whether a source gets its values at the cut from the training events, and not from a build method. A
// history does if its method would miss something that events do to it, such as a removal.
func (s *site) eventsMake(source *plan.Source) bool {
	if recipe := s.plan.RecipeOf(source); recipe != nil {
		return recipe.HistoryLength > 0 && !replay.IsPlainHistory(s.plan, source)
	}
	return s.plan.ActionsOn(source) != nil
}

func (s *site) sendTraining(ctx context.Context) error {
	const rowsPerReport = 4096
	rows, reported := 0, 0
	for e := range s.Training.Events() {
		if err := s.send(ctx, e); err != nil {
			return err
		}
		rows += max(len(e.Items), 1)
		if rows-reported > rowsPerReport {
			reported = rows
			s.Progress("sending", rows, s.Training.Len())
		}
	}
	return nil
}

// trainersOf returns the trainers of some built sources. It reuses those of earlier rule sets, which keep their models.
func (s *site) trainersOf(sources []*plan.Source) build.Trainers {
	repeats := watchlog.Earliest // A rewatch must not move an item past what is held out.
	if s.By == ByTime {
		repeats = watchlog.Latest // as in a real build
	}
	if s.trainers == nil {
		s.trainers = map[string]*model.Trainer{}
	}
	trainers := build.NewTrainers(s.plan, sources, s.Training, repeats, s.Progress)
	for _, source := range sources {
		events := fmt.Sprintf("%q", s.Training.EventsFor(s.plan, source))
		s.trainers[events] = cmp.Or(s.trainers[events], trainers[source.Recipe])
		trainers[source.Recipe] = s.trainers[events]
	}
	return trainers
}

// send runs an event's actions.
func (s *site) send(ctx context.Context, e eventlog.Event) error {
	if !s.Train.Timed() {
		e.Time = s.now
	}
	if len(s.userParams) > 0 && e.User != "" {
		e.Params = maps.Clone(e.Params)
		for name, text := range s.userParams {
			e.Params[name] = strings.ReplaceAll(text, userPlaceholder, e.User)
		}
	}
	return s.Send(ctx, e)
}

// replayTo brings the site to each of some moments in turn, which must be in order of time. The site then has the events before
// that moment, and no others. replayTo calls do with each range of equal moments. If the log is not replayed, they are all equal.
func (s *site) replayTo(ctx context.Context, count int, timeOf func(i int) int64, do func(now time.Time, from, to int) error) error {
	next := 0
	reach := func(now int64, to int) error {
		if err := s.Advance(ctx, now); err != nil {
			return err
		}
		from := next
		next = to
		return do(time.UnixMilli(now), from, to)
	}
	if s.By != ByTime {
		return reach(s.now, count)
	}
	for e := range s.later.Events() {
		for next < count && timeOf(next) <= e.Time {
			now := timeOf(next)
			if err := reach(now, sort.Search(count, func(i int) bool { return timeOf(i) > now })); err != nil {
				return err
			}
		}
		if err := s.send(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// inParallel calls do for each number below n, on all cores. It stops at the first error.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	all, running := errgroup.WithContext(ctx)
	all.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && running.Err() == nil; i++ {
		all.Go(func() error { return do(running, i) })
	}
	return cmp.Or(all.Wait(), ctx.Err())
}
