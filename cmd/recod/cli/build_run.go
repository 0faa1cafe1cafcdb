package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/cmd/recod/internal/gcpace"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
)

// abandonTimeout is how long a build that has failed spends on removing what it wrote.
const abandonTimeout = time.Minute

// runBuild reads the log, makes what the job names, and puts that in force unless the job is to stage it.
func (a *app) runBuild(ctx context.Context, job *buildJob, path string) error {
	job.bar = newProgress(a.stderr)
	defer job.bar.clear()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go gcpace.Run(ctx)
	builder, err := a.prepareBuild(ctx, job, path)
	if err != nil {
		return err
	}
	sources, err := builder.Prepare(ctx, job.sources)
	if err != nil {
		return err
	}
	if err := job.begin(ctx, builder, sources); err != nil {
		return err
	}
	err = a.writeBuild(ctx, job, builder, sources)
	if job.staging == nil {
		return err
	}
	if err == nil && job.staging.Outputs != nil {
		err = job.staging.Finish(ctx)
		if err == nil {
			return a.concludeBuild(ctx, job)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, abandonTimeout)
	defer cancel()
	job.staging.Abandon(ctx)
	if err != nil {
		return fmt.Errorf("%w; the lists and models that are served have not changed", err)
	}
	return nil
}

func isOutput(s *plan.Source) bool { return s.BuildOutput() != nil }

// begin gives the job a number, if it makes any outputs.
func (job *buildJob) begin(ctx context.Context, b *build.Builder, sources []*plan.Source) (err error) {
	sources = filter(sources, isOutput)
	models := filter(job.models, (*plan.Model).IsBuilt)
	if len(sources)+len(models) == 0 {
		if job.stage {
			return usagef("--stage is for lists, ALS vectors and models, and this build makes none")
		}
		return nil
	}
	keeper := &build.Keeper{Plan: job.plan, Lease: job.lease, Keep: int(job.keep), Note: b.Note}
	job.staging, err = keeper.Begin(ctx, sources, models)
	b.Staging = job.staging
	return err
}

// writeBuild writes the job's outputs, and then the sources that are written in place. Those come last, since a failure cannot undo them.
func (a *app) writeBuild(ctx context.Context, job *buildJob, b *build.Builder, sources []*plan.Source) error {
	inPlace := slices.DeleteFunc(slices.Clone(sources), isOutput)
	if err := b.Write(ctx, filter(sources, isOutput)); err != nil {
		return err
	}
	b.Trainers.Keep(inPlace)
	for _, m := range job.models {
		if err := a.buildModel(ctx, job, m); err != nil {
			return fmt.Errorf("%s is not built: %w", m.Name, err)
		}
	}
	for _, s := range inPlace {
		isLeft, err := job.leavesForLater(ctx, s)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		if isLeft {
			b.Note(fmt.Sprintf("%s cannot be staged, so it is left as it is; `recod build %[1]s` makes it again from the catalogue", s.Name))
			continue
		}
		if err := b.Write(ctx, []*plan.Source{s}); err != nil {
			return err
		}
		job.lag = max(job.lag, job.plan.Lag(s))
	}
	return nil
}

// leavesForLater reports whether a source is content vectors that are being served, and which a staged build must not replace.
func (job *buildJob) leavesForLater(ctx context.Context, s *plan.Source) (bool, error) {
	if !job.stage || !s.Derived() {
		return false, nil
	}
	w, err := tier.NewWriter(job.plan, s, job.lease)
	if err != nil {
		return false, err
	}
	learnt, err := w.ReadLearnt(ctx)
	return learnt != nil, err
}

// concludeBuild promotes a finished build, unless it is to stay staged.
func (a *app) concludeBuild(ctx context.Context, job *buildJob) error {
	number := job.staging.Number
	job.bar.clear()
	if job.stage {
		job.printf("build %d is staged: compare it with `recod diff --build %[1]d`, and serve it with `recod builds promote %[1]d`", number)
		return job.staging.Settle(ctx)
	}
	if err := job.staging.Promote(ctx, number); err != nil {
		return fmt.Errorf("build %d is made, but could not be put in force, so run `recod builds promote %[1]d`: %w", number, err)
	}
	job.printf("build %d is in force", number)
	job.lag = max(job.lag, buildLag(job.plan))
	return settle(ctx, job.staging.Keeper, number)
}

// filter returns the elements for which keep is true.
func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(t T) bool { return !keep(t) })
}
