package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/train/examples"
)

// requestsPerBatch bounds the answers that are in memory while requests run in parallel.
const requestsPerBatch = 256

// replayer gets a course's examples from the scene itself, as the log is replayed. A feature is therefore computed by the
// code that serves it, from only the events before its page.
type replayer struct {
	*course
	template *requestTemplate
	// earlier are the built models that the scene runs before this one. They were learnt from the log before every window.
	earlier builtModels
	// untilTrial is how many more requests come before the validation pages.
	untilTrial   int
	isValidating bool
	done, total  int
	degraded     degradedPages
}

func (c *course) learnByReplay(ctx context.Context) (err error) {
	windows, err := c.chooseWindows()
	if err != nil {
		c.Refusal = fmt.Errorf("%w: %w", ErrTooFew, err)
		return nil
	}
	r := &replayer{course: c, total: countRequests(windows)}
	r.untilTrial = r.total - int(validationShare*float64(r.total))
	scene := c.model.Scene
	r.template, err = newRequestTemplate(c.plan, scene, c.paramsFor(c.plan))
	if err != nil {
		return err
	}
	before := *c.Learner
	before.Log = windows[0].Training
	before.Note = func(string) {}
	r.earlier, err = before.learnAll(ctx, c.plan, plan.BuiltModels(scene.Stages[:scene.StageOf(c.model)]))
	if err != nil {
		return err
	}
	for i := range windows {
		if err := r.replay(ctx, windows[i], i == len(windows)-1); err != nil {
			return err
		}
		windows[i] = window{}
	}
	r.degraded.note(c.Note, scene.Name)
	if !r.isValidating {
		return c.trainTrial(ctx, c.Examples.Pages)
	}
	return nil
}

// chooseWindows returns windows of logged pages if there are enough of those, and otherwise windows of visits.
func (c *course) chooseWindows() ([]window, error) {
	if c.Shown != "" && c.By == ByTime {
		windows, err := c.windows(true)
		labelled := 0
		for _, w := range windows {
			for _, r := range w.requests {
				labelled += min(len(r.answers), 1)
			}
		}
		if err != nil || labelled >= 2*fewestPages {
			c.Report.From = "logged pages"
			return windows, err
		}
		c.Note(fmt.Sprintf("only %d of the later logged pages of %s led to a labelled event, so %s learns from visits instead",
			labelled, c.model.Scene.Name, c.model.Name))
	}
	c.Report.From = "visits"
	return c.windows(false)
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
	scene := r.model.Scene
	return slices.Concat(recallSources(r.plan, scene), r.plan.WithDependencies(scene.Stages[scene.StageOf(r.model)].Needs))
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
			r.with.add(idsOf(reply.with), batch[i].answers, r.propensities)
			r.without.add(idsOf(reply.without), batch[i].answers, r.propensities)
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
	answer.without, err = site.Runner.Run(ctx, in)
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
	}
	r.Examples.Add(page, result.Candidates, result.Samples[0])
}
