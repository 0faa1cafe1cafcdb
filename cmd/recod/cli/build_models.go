package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/eval"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
)

// exampleWriters has the writer for each ending that the file of --save-features can have.
var exampleWriters = map[string]func(*examples.Set, io.Writer) error{
	".parquet": (*examples.Set).WriteParquet, ".csv": (*examples.Set).WriteCSV,
}

func exampleWriter(path string) func(*examples.Set, io.Writer) error {
	return exampleWriters[strings.ToLower(filepath.Ext(path))]
}

// modelsToBuild returns the named models or, in a full build, every built model that a scene runs. With --save-features, that
// must be one model, which may come from a file.
func modelsToBuild(p *plan.Plan, names []string, saves bool) ([]*plan.Model, error) {
	var chosen []*plan.Model
	for _, m := range p.Models {
		isNamed := slices.Contains(names, m.Name)
		switch {
		case isNamed && m.Scene == nil:
			return nil, fmt.Errorf("no scene runs the model %s, so it has no examples: add the step model: %[1]s", m.Name)
		case isNamed && !m.IsBuilt() && !saves:
			return nil, fmt.Errorf("the model %s comes from a file, so it is not trained; --save-features writes its examples", m.Name)
		case isNamed || names == nil && m.Scene != nil && (m.IsBuilt() || saves):
			chosen = append(chosen, m)
		}
	}
	switch {
	case !saves:
		return chosen, nil
	case len(chosen) == 0:
		return nil, errors.New("--save-features needs a model, and this build has none")
	case len(chosen) > 1:
		return nil, fmt.Errorf("--save-features writes the examples of one model: name it after the log, as in %s", chosen[0].Name)
	}
	return chosen, examples.CheckNames(chosen[0].Features)
}

// checkSaveTo refuses a file for --save-features before the build begins, if it could not be written or would replace the log.
func checkSaveTo(path, log string) error {
	if exampleWriter(path) == nil {
		return usagef("the file of --save-features must end in .parquet or .csv")
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("--save-features: %w", err)
	}
	target, err := os.Stat(path)
	if input, logErr := os.Stat(log); err == nil && logErr == nil && os.SameFile(target, input) {
		return usagef("--save-features would replace the log")
	}
	return nil
}

// newLearner returns the learner of a build. A log with no times cannot be replayed, so each user's last watch is the label.
func (job *buildJob) newLearner(setup eval.Setup, log *eventlog.Log) (*eval.Learner, error) {
	shown := job.shown
	l := &eval.Learner{Setup: setup, Log: log, By: job.split, Predict: log.WatchEvents(job.plan), Shown: shown}
	if !log.Timed() {
		l.By = eval.ByLast
	}
	switch {
	case shown == "" || shown == eventlog.Page:
	case log.Rows()[shown] == 0:
		return nil, fmt.Errorf("--shown: the log has no %.100q event", shown)
	case !log.Timed():
		return nil, errors.New("--shown needs times, and the log has none: name the time column with --time")
	}
	return l, nil
}

// buildModel learns one model, and publishes it if it may be.
func (a *app) buildModel(ctx context.Context, job *buildJob, m *plan.Model) error {
	began := time.Now()
	learnt, err := job.learner.Learn(ctx, job.plan, m)
	job.bar.clear()
	if err != nil {
		return err
	}
	if job.saveTo != "" {
		if err := a.saveExamples(learnt, job.saveTo); err != nil {
			return err
		}
	}
	if !m.IsBuilt() {
		return nil
	}
	shelf, err := job.lease.Shelf(m)
	if err != nil {
		return err
	}
	earlier, _ := shelf.Read(ctx) // If storage cannot be read, Next says so.
	refusal := learnt.Refusal
	if refusal == nil && earlier != nil && !job.force {
		if err := learnt.CheckReplaces(earlier); err != nil {
			refusal = fmt.Errorf("%w; --force publishes it anyway", err)
		}
	}
	if refusal != nil {
		return a.reportRefusal(job, m, refusal, earlier != nil)
	}
	content, err := shelf.Next(ctx, learnt.Ensemble, learnt.Report)
	if err != nil {
		return err
	}
	if err := job.staging.WriteModel(ctx, m, content); err != nil {
		return err
	}
	job.staging.FoundData = job.staging.FoundData || earlier != nil
	job.printf("built %s by %s: %s from %s, in %s", m.Name, m.Method, plural(len(learnt.Ensemble.Trees), "tree"),
		describeExamples(learnt.Report), brief(time.Since(began).Round(time.Millisecond)))
	job.printf("validated %s: %s", m.Name, eval.DescribeValidation(learnt.Report))
	return nil
}

// reportRefusal says that a model is not published. That fails the command only if the model was named and could not be trained.
func (a *app) reportRefusal(job *buildJob, m *plan.Model, refusal error, hasEarlier bool) error {
	if job.named && errors.Is(refusal, eval.ErrTooFew) {
		return refusal
	}
	outcome := "Its step is skipped"
	if hasEarlier {
		outcome = "The earlier model stays in use"
	}
	a.printf("%s is not published: %v. %s", m.Name, refusal, outcome)
	return nil
}

func describeExamples(r registry.Report) string {
	return fmt.Sprintf("%s of %s", plural(r.Examples, "example"), plural(r.Pages, string(r.From)))
}

func (a *app) saveExamples(learnt *eval.Outcome, path string) error {
	set := learnt.Examples
	if set.Len() == 0 {
		return errors.Join(errors.New("there are no examples to save, since no page had an item that was then chosen"), learnt.Refusal)
	}
	if err := replaceFile(path, func(to io.Writer) error { return exampleWriter(path)(set, to) }); err != nil {
		return fmt.Errorf("saving the examples: %w", err)
	}
	a.printf("saved %s of %s to %s", plural(set.Len(), "example"), plural(len(set.Pages), "page"), path)
	return nil
}

// withModelRules is like withRules. If the rules have models, it starts the plugins, since a model's scene and features may need them.
func (a *app) withModelRules(do func(*plan.Plan, *tier.Lease) error) error {
	p, _, err := a.loadRules(nil)
	if err == nil && len(p.Models) > 0 && len(p.Plugins) > 0 {
		plugins := a.pluginLease()
		defer plugins.Close()
		p, _, err = a.loadRules(plugins)
	}
	if err != nil {
		return err
	}
	return a.withStores(p, do)
}
