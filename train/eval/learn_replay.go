package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/train/examples"
)

// requestsPerBatch bounds the answers that are in memory while requests run in parallel.
const requestsPerBatch = 256

// replayer gets a training's examples from the scene itself, as the log is replayed. So a feature is computed by the code that
// serves it, from only the events before its page.
type replayer struct {
	*training
	template *requestTemplate
	// earlier are the built models that the scene runs before this one. They were learnt from the log before every window.
	earlier builtModels
	// armsToTry are tried in turn until the model's step runs. So a model in a small arm learns from all the users.
	armsToTry []map[string]string
	// untilTrial is how many more requests come before the validation pages.
	untilTrial   int
	isValidating bool
	// stepPages has the validation pages of a model that only sets an item.NAME. Such a model is also validated at its step: the later
	// steps may ignore the name, or empty the page without it. stepPages is nil for any other model.
	stepPages   *examples.Set
	done, total int
	degraded    degradedPages
}

func (t *training) learnByReplay(ctx context.Context) (err error) {
	windows, err := t.chooseWindows()
	if err != nil {
		t.Refusal = fmt.Errorf("%w: the log's %s events cannot be divided into earlier ones, and later ones to be the labels",
			ErrTooFew, english.WordSeries(t.labelEvents(), "and"))
		return nil //nolint:nilerr // The cause is worded for eval, whose flags a build does not have.
	}
	r := &replayer{training: t, total: countRequests(windows), armsToTry: t.armsToTry()}
	r.untilTrial = r.total - int(validationShare*float64(r.total))
	if !t.stage().ByScore {
		r.stepPages = examples.NewSet(t.model.Features, t.model.Examples)
	}
	scene := t.model.Scene
	r.template, err = newRequestTemplate(t.plan, scene, t.paramsFor(t.plan))
	if err != nil {
		return err
	}
	before := *t.Learner
	before.Log = windows[0].Training
	before.Note = func(string) {}
	r.earlier, err = before.learnAll(ctx, t.plan, plan.BuiltModels(scene.Stages[:scene.StageOf(t.model)]))
	if err != nil {
		return err
	}
	for i := range windows {
		if err := r.replay(ctx, windows[i], i == len(windows)-1); err != nil {
			return err
		}
		windows[i] = window{}
	}
	r.degraded.note(t.Note, scene.Name)
	if !r.isValidating {
		return t.trainTrial(ctx, t.Examples.Pages)
	}
	if t.trial != nil && r.stepPages != nil {
		t.validateStep(r.stepPages, r.stepPages.Pages)
	}
	return nil
}

// chooseWindows returns windows of logged pages if there are enough of those, and otherwise windows of visits.
func (t *training) chooseWindows() ([]window, error) {
	if t.Shown != "" && t.By == ByTime {
		windows, err := t.windows(true)
		labelled := 0
		for _, w := range windows {
			for _, r := range w.requests {
				labelled += min(len(r.answers), 1)
			}
		}
		if err != nil || labelled >= 2*fewestPages {
			t.Report.From = registry.LoggedPage
			return windows, err
		}
		t.Note(fmt.Sprintf("only %d of the later logged pages of %s led to a labelled event, so %s learns from visits instead",
			labelled, t.model.Scene.Name, t.model.Name))
	}
	t.Report.From = registry.Visit
	return t.windows(false)
}

// armsToTry returns nil, for a user's own arms, and then each mix of the arms of the experiments in the `when` of the model's step.
func (t *training) armsToTry() []map[string]string {
	const mostMixes = 64
	var read []*plan.Source
	for _, when := range t.stage().When {
		read = append(read, t.plan.SourcesIn(when.Program)...)
	}
	all := []map[string]string{nil}
	for _, s := range t.plan.WithDependencies(read) {
		if s.Experiment == nil {
			continue
		}
		for _, others := range all {
			for _, arm := range s.Experiment.Arms {
				mix := map[string]string{s.Experiment.Name: arm}
				maps.Copy(mix, others)
				all = append(all, mix)
			}
		}
		all = all[:min(len(all), mostMixes)]
	}
	return all
}

func countRequests(windows []window) (count int) {
	for _, w := range windows {
		count += len(w.requests)
	}
	return count
}

// replay builds a site from the log before a window, and asks for the window's pages. Each window would give the same notes,
// so only the last does.
func (r *replayer) replay(ctx context.Context, w window, isLast bool) (err error) {
	if len(w.requests) == 0 {
		return nil
	}
	e := &Evaluator{Split: w.Split, Setup: r.Setup}
	e.Began = func(name string) { r.Began(r.model.Name + "'s " + name) }
	e.Note = func(string) {}
	site, err := e.openSite(r.plan, r.plan.SourcesOf(r.model.Scene), r.paramsFor(r.plan))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close()) }()
	if names := site.realLists(r.listsToLearnFrom()); isLast && names != "" {
		r.Note(fmt.Sprintf("%s learns from lists that are not built, as they are now: %s. If one was made from this log, "+
			"it gives away the labels, and the model trusts it too much", r.model.Name, names))
	}
	if err := site.train(ctx); err != nil {
		return err
	}
	site.trainers = nil
	e.Began("examples")
	timeOf := func(i int) int64 { return w.requests[i].at }
	return site.replayTo(ctx, len(w.requests), timeOf, func(now time.Time, from, to int) error {
		for due := w.requests[from:to]; len(due) > 0; {
			size, err := r.nextBatch(ctx, len(due))
			if err == nil {
				err = r.askBatch(ctx, site, now, due[:size])
			}
			if err != nil {
				return err
			}
			due = due[size:]
		}
		return nil
	})
}

// listsToLearnFrom returns the sources that the scene's recall and the model's features read.
func (r *replayer) listsToLearnFrom() []*plan.Source {
	return slices.Concat(recallSources(r.plan, r.model.Scene), r.plan.WithDependencies(r.stage().Needs))
}

// nextBatch returns how many of the due requests to ask together. It trains the trial model when the validation pages are reached.
func (r *replayer) nextBatch(ctx context.Context, due int) (size int, err error) {
	size = min(due, requestsPerBatch)
	switch {
	case r.isValidating:
	case r.untilTrial > 0:
		size = min(size, r.untilTrial)
		r.untilTrial -= size
	default:
		r.isValidating = true
		err = r.trainTrial(ctx, r.Examples.Pages)
	}
	return size, err
}

// reply is what a scene gave for one request. A result is empty if it was not asked for.
type reply struct{ without, with runner.Result }

func (r *replayer) askBatch(ctx context.Context, site *site, now time.Time, batch []request) error {
	replies := make([]reply, len(batch))
	err := inParallel(ctx, len(batch), func(ctx context.Context, i int) (err error) {
		replies[i], err = r.ask(ctx, site, now, batch[i])
		return err
	})
	if err != nil {
		return err
	}
	for i, reply := range replies { // in order, so that the examples are the same in every run
		r.addExamples(batch[i], reply.without)
		if reply.with.Started {
			r.ofScene.with.add(idsOf(reply.with), batch[i].answers, r.propensities)
			r.ofScene.without.add(idsOf(reply.without), batch[i].answers, r.propensities)
		}
	}
	r.done += len(batch)
	r.Progress("asking", r.done, r.total)
	return nil
}

func (r *replayer) ask(ctx context.Context, site *site, now time.Time, q request) (answer reply, err error) {
	validates := r.trial != nil && len(q.answers) > 0
	in, user, possible := r.template.inputFor(site.Split, r.model.Scene, q.visit, now)
	if !possible || !validates && !r.Examples.Wants(q.id) {
		return answer, nil
	}
	in.BuiltModels = r.earlier
	in.SampleOf = r.model
	for _, in.Arms = range r.armsToTry {
		answer.without, err = site.Runner.Run(ctx, in)
		if err != nil || len(answer.without.Candidates) > 0 {
			break
		}
	}
	if err == nil && validates {
		withTrial := maps.Clone(r.earlier)
		withTrial[r.model.Name] = r.trial
		in.BuiltModels = withTrial
		in.SampleOf = nil
		answer.with, err = site.Runner.Run(ctx, in)
	}
	if err != nil {
		return answer, fmt.Errorf("%s: user %.100q: %w", r.model.Scene.Name, user, err)
	}
	return answer, nil
}

func (r *replayer) addExamples(q request, result runner.Result) {
	r.degraded.add(result)
	labels := r.usefulLabels(result.Candidates, q.answers)
	if labels == nil {
		return
	}
	page := examples.Page{Page: boost.Page{Labels: labels}, ID: q.id, Time: q.at}
	if q.logged != nil {
		for _, id := range result.Candidates {
			page.Positions = append(page.Positions, q.logged.positions[id])
		}
		r.blankRanks(result.Samples[0])
	}
	r.Examples.Add(page, result.Candidates, result.Samples[0])
	if r.isValidating && r.stepPages != nil {
		r.stepPages.Add(page, result.Candidates, result.Samples[0])
	}
}

// blankRanks makes the features that read item.rank missing, so that the model does not use them. On a logged page, the rank
// counts only the items that were shown. In serving, it counts all the candidates.
func (r *replayer) blankRanks(sample *models.Sample) {
	for i, f := range r.model.Features {
		if f.ReadsRank {
			sample.Features[i].Blank()
		}
	}
}
