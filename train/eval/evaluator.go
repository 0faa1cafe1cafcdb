package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/train/model"
)

// Setup is what an evaluation or the learning of a model needs, besides a log and rules.
type Setup struct {
	Environment store.Environment
	// Params are given to every request and event. A rule set takes only the params that it declares.
	Params map[string]string
	// Served has the features that a journal recorded for each model, with no labels yet.
	Served map[*plan.Model]*examples.Set

	Progress model.Progress
	// Began is called with the name of each source or other part of the work, as it begins.
	Began func(name string)
	// Note is called with anything that the rules' author may not expect.
	Note func(string)
}

// paramsFor returns those of the Params that a plan declares.
func (s *Setup) paramsFor(p *plan.Plan) map[string]string {
	given := maps.Clone(s.Params)
	maps.DeleteFunc(given, func(name, _ string) bool {
		_, err := p.Param(name)
		return err != nil
	})
	return given
}

// Evaluator measures any number of rule sets on one split. A list that several rule sets build is computed once.
type Evaluator struct {
	*Split
	Setup

	trainers map[string]*model.Trainer // by the events that they learn from
}

// Results are the rows of a report.
type Results struct {
	// Visits measures the pages that were made for the held-out visits.
	Visits []Measurement
	// Logged measures how the items of the logged pages were ordered.
	Logged []Measurement
}

// Baselines measures the pages that need no rules, and that any rules should beat.
func (e *Evaluator) Baselines() (r Results) {
	halfLife := e.bestHalfLife()
	r.Visits = e.baselines(e.visits, halfLife)
	if len(e.logged) > 0 {
		r.Logged = e.baselines(e.logged, halfLife)
	}
	return r
}

// Run builds a plan's sources and models in scratch storage, and measures the given scenes and each of their recall entries or rows.
func (e *Evaluator) Run(ctx context.Context, p *plan.Plan, scenes []*plan.Scene) (r Results, err error) {
	given := e.paramsFor(p)
	trials, err := e.trialsOf(p, scenes, given)
	if err != nil {
		return r, err
	}
	learnt, err := e.learnModels(ctx, p, scenes)
	if err != nil {
		return r, err
	}
	site, err := e.openSite(p, p.SourcesOf(scenes...), given)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, site.Close()) }()
	if err := site.train(ctx); err != nil {
		return r, err
	}
	if err := site.ask(ctx, trials, learnt); err != nil {
		return r, err
	}
	site.noteRefusals()
	for _, t := range trials {
		if t.visits[0].logged == nil {
			r.Visits = append(r.Visits, t.result())
		} else {
			r.Logged = append(r.Logged, t.result())
		}
	}
	if !slices.ContainsFunc(slices.Concat(r.Visits, r.Logged), func(m Measurement) bool { return m.Coverage.Value > 0 }) {
		return r, errors.New("no page has any item of the log, so there is nothing to measure: " +
			"check --data, and load the sources that are not built, such as the catalogue")
	}
	return r, nil
}

// learnModels trains the built models that some scenes run, as a build of the training events would.
func (e *Evaluator) learnModels(ctx context.Context, p *plan.Plan, scenes []*plan.Scene) (builtModels, error) {
	var stages []*plan.Stage
	for _, scene := range scenes {
		stages = append(stages, scene.AllStages()...)
	}
	learner := &Learner{Setup: e.Setup, Log: e.Training, By: e.By, Predict: e.Predict, Shown: e.Shown}
	return learner.learnAll(ctx, p, plan.BuiltModels(stages))
}

// trialsOf returns a trial for each row of the report.
func (e *Evaluator) trialsOf(p *plan.Plan, scenes []*plan.Scene, given map[string]string) (trials []*trial, _ error) {
	for _, scene := range scenes {
		template, err := newRequestTemplate(p, scene, given)
		if err != nil {
			return nil, err
		}
		if !template.personal() {
			e.Note(fmt.Sprintf("%s gets the same request for every user; if a param identifies the user, pass it, as in 'uid={user}'", scene.Name))
		}
		trials = append(trials, e.newTrial(template, scene, "", e.visits))
		for _, entry := range scene.Recall {
			trials = append(trials, e.newTrial(template, withOneEntry(scene, entry), entry.Name, e.visits))
		}
		for i, row := range scene.SceneRows {
			alone := *scene
			alone.SceneRows = []*plan.SceneRow{row}
			trials = append(trials, e.newTrial(template, &alone, rowName(scene, i), e.visits))
		}
		if len(e.logged) > 0 {
			trials = append(trials, e.newTrial(template, scene, "", e.logged))
		}
	}
	return trials, nil
}

// rowName returns the name of a row's scene, with a number if an earlier row has the same scene.
func rowName(page *plan.Scene, i int) string {
	name := page.SceneRows[i].Name
	earlier := slices.DeleteFunc(slices.Clone(page.SceneRows[:i]), func(row *plan.SceneRow) bool { return row.Name != name })
	if len(earlier) > 0 {
		return fmt.Sprintf("%s#%d", name, len(earlier)+1)
	}
	return name
}
