package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/models"
	"github.com/recod/recod/models/registry"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/train/boost"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
)

// A model's pages are taken in order of time. The last quarter validates a trial model, which was trained on the rest. Of that
// rest, the last fifth decides when training stops. If the trial model passes, it is trained again on all the pages.
const (
	validationShare = 0.25
	stoppingShare   = 0.2
	// fewestPages is how many pages with a label the trial model needs.
	fewestPages = 30
	// plentyOfPages is how many pages with a label can take the place of any number of another kind.
	plentyOfPages = 1000
	// validationRanks is the length of the pages that are validated.
	validationRanks = 10
)

// Learner trains models on the examples that a log gives.
type Learner struct {
	Setup
	Log *eventlog.Log
	// By says which watches are held out to be labels. Predict and Shown are as in [Protocol].
	By      Method
	Predict []string
	Shown   string
}

// Outcome is the result of training one model.
type Outcome struct {
	Examples *examples.Set
	// Ensemble is nil if the model comes from a file, or was refused.
	Ensemble *trees.Ensemble
	Report   registry.Report
	// Refusal says why a built model must not be published. It wraps ErrTooFew if the model could not be trained.
	Refusal error
}

// ErrTooFew means that a log has too few pages with a label.
var ErrTooFew = errors.New("there is too little to learn from")

// CheckReplaces returns an error if the model in use learnt from over twice as many pages. That happens when a part of the log is
// missing, and when a young journal takes the place of a log. It does not compare models whose features or limits differ.
func (o *Outcome) CheckReplaces(inUse *registry.Stored) error {
	r := o.Report
	isAlike := r.MostExamples == inUse.MostExamples && len(o.Ensemble.Features) == len(inUse.Features)
	// Pages of another kind may never become as many as the earlier ones, so plenty of them are enough.
	hasPlentyOfNewKind := r.From != inUse.From && r.Pages >= plentyOfPages
	if isAlike && 2*r.Pages < inUse.Pages && !hasPlentyOfNewKind {
		return fmt.Errorf("it learnt from %s, which is less than half of the %s that the model in use did",
			english.Plural(r.Pages, string(r.From), ""), english.Plural(inUse.Pages, string(inUse.From), ""))
	}
	return nil
}

// training is the work on one model.
type training struct {
	*Learner
	Outcome
	plan   *plan.Plan
	model  *plan.Model
	grades map[string]uint8 // by event

	propensities *boost.Propensities // nil unless the pages were shown
	trial        *models.Model
	// ofScene compares the scene's pages with the model and without it. ofStep compares the model's own order with the order in which
	// the items came to its step. Either may have no pages.
	ofScene, ofStep comparison
}

// Learn gathers a model's examples. If the model is built, Learn also trains and validates it.
//
// The examples come from the first of these that has enough: the features that were served, the pages that were logged, and
// the visits of the log.
func (l *Learner) Learn(ctx context.Context, p *plan.Plan, m *plan.Model) (*Outcome, error) {
	t := &training{Learner: l, plan: p, model: m, grades: m.Labels}
	t.Examples = examples.NewSet(m.Features, m.Examples)
	if t.grades == nil {
		t.grades = sameGrade(l.Predict)
	}
	l.Began(m.Name)
	err := t.gather(ctx)
	if err == nil {
		t.noteMissingFeatures()
	}
	if err == nil && m.IsBuilt() && t.Refusal == nil {
		err = t.finish(ctx)
	}
	return &t.Outcome, err
}

func (t *training) gather(ctx context.Context) error {
	rows := t.Log.Rows()
	if !slices.ContainsFunc(t.labelEvents(), func(name string) bool { return rows[name] > 0 }) {
		t.Refusal = fmt.Errorf("%w: the log has no %s event; name its events under labels, from %s",
			ErrTooFew, english.WordSeries(t.labelEvents(), "or"), eventNames(t.Log))
		return nil
	}
	for _, name := range t.labelEvents() {
		if t.model.Labels != nil && rows[name] == 0 {
			t.Note(fmt.Sprintf("%s has the label %s, and the log has no such event; its events are %s", t.model.Name, name, eventNames(t.Log)))
		}
	}
	if served := t.servedPages(); served != nil {
		return t.learnFromServed(ctx, served)
	}
	return t.learnByReplay(ctx)
}

func (t *training) noteMissingFeatures() {
	var missing []string
	for i, f := range t.model.Features {
		switch {
		case t.Examples.Len() == 0 || t.Examples.HasValues(i):
		case f.ReadsRank && t.Report.From == registry.LoggedPage:
			t.Note(fmt.Sprintf("%s does not use %s, since a logged page does not give item.rank", t.model.Name, f.Name))
		default:
			missing = append(missing, f.Name)
		}
	}
	if missing != nil {
		t.Note(fmt.Sprintf("%s cannot use %.300s, since no example has a value. Load the records that a feature reads, "+
			"and give the params that it reads as name=value", t.model.Name, english.WordSeries(missing, "or")))
	}
}

func (t *training) labelEvents() []string { return slices.Sorted(maps.Keys(t.grades)) }

// trainTrial trains the trial model on some pages, unless the model comes from a file or the pages are too few.
func (t *training) trainTrial(ctx context.Context, pages []examples.Page) (err error) {
	if !t.model.IsBuilt() {
		return nil
	}
	if labelled := countLabelled(pages); labelled < fewestPages {
		t.Refusal = fmt.Errorf("%w: training needs %d pages with an item that was then chosen, and %s gave %d",
			ErrTooFew, fewestPages, t.model.Scene.Name, labelled)
		if t.stage().When != nil {
			t.Refusal = fmt.Errorf("%w; the step has a when, so give the params that it needs as name=value", t.Refusal)
		}
		return nil
	}
	t.Began(t.model.Name)
	all := forTrainer(pages)
	cut := len(all) - int(stoppingShare*float64(len(all)))
	if all[0].Positions != nil {
		t.propensities, err = boost.EstimatePropensities(ctx, t.Examples.Features(), all[:cut], all[cut:], t.Progress)
		if err != nil {
			return err
		}
	}
	ensemble, err := boost.Train(ctx, t.Examples.Features(), all[:cut], all[cut:], t.settings(t.model.Settings.Trees), t.Progress)
	if err == nil {
		t.trial, err = models.Bind(trees.NewScorer(ensemble), t.model.Features)
	}
	return err
}

// stage returns the stage that gives the model's examples.
func (t *training) stage() *plan.Stage {
	return t.model.Scene.Stages[t.model.Scene.StageOf(t.model)]
}

func (t *training) settings(trees int) boost.Settings {
	s := t.model.Settings
	s.Trees = trees
	s.Propensities = t.propensities
	return s
}

func hasLabel(labels []uint8) bool {
	return slices.ContainsFunc(labels, func(label uint8) bool { return label > 0 })
}

func countLabelled(pages []examples.Page) (count int) {
	for _, p := range pages {
		if hasLabel(p.Labels) {
			count++
		}
	}
	return count
}

func forTrainer(pages []examples.Page) []boost.Page {
	all := make([]boost.Page, len(pages))
	for i, p := range pages {
		all[i] = p.Page
	}
	return all
}

// finish judges the trial model, and trains the final one.
func (t *training) finish(ctx context.Context) (err error) {
	r := &t.Report
	r.Method = t.model.Method
	r.Scene = t.model.Scene.Name
	r.Pages = len(t.Examples.Pages)
	r.Examples = t.Examples.Len()
	r.MostExamples = t.model.Examples
	judged := t.ofScene
	if t.ofStep.with.pages > 0 && !judged.isWorse() {
		judged = t.ofStep
		r.AtStep = true
	}
	r.NDCG = judged.with.ndcg()
	r.NDCGWithout = judged.without.ndcg()
	r.ValidationPages = judged.with.pages
	for position := range min(t.Examples.Positions(), validationRanks) {
		r.Propensities = append(r.Propensities, t.propensities.At(position))
	}
	switch {
	case r.ValidationPages == 0:
		t.Refusal = fmt.Errorf("%w: none of the latest pages led to a labelled event, so the model cannot be validated", ErrTooFew)
	case judged.isWorse():
		t.Refusal = fmt.Errorf("the scene does worse with it: %s", DescribeValidation(*r))
	default:
		t.Began(t.model.Name)
		t.Ensemble, err = boost.Train(ctx, t.Examples.Features(), forTrainer(t.Examples.Pages), nil, t.settings(len(t.trial.Trees)), t.Progress)
		r.Built = time.Now().UTC()
	}
	return err
}

// DescribeValidation says in words how a model did on its validation pages.
func DescribeValidation(r registry.Report) string {
	if r.AtStep {
		return fmt.Sprintf("on %s later pages of %s, the model's order has an NDCG@%d of %.4f, and the order before its step has %.4f",
			humanize.Comma(int64(r.ValidationPages)), r.Scene, validationRanks, r.NDCG, r.NDCGWithout)
	}
	return fmt.Sprintf("on %s later pages, %s has an NDCG@%d of %.4f with the model, and %.4f without",
		humanize.Comma(int64(r.ValidationPages)), r.Scene, validationRanks, r.NDCG, r.NDCGWithout)
}

// builtModels implements [frame.BuiltModels] for the models that have been learnt from a log.
type builtModels map[string]*models.Model

func (all builtModels) Model(name string) (*models.Model, error) {
	if all[name] == nil {
		return nil, registry.ErrNotBuilt
	}
	return all[name], nil
}

// learnAll learns some built models, and returns those that may be published. It notes how each one did.
func (l *Learner) learnAll(ctx context.Context, p *plan.Plan, wanted []*plan.Model) (builtModels, error) {
	all := builtModels{}
	for _, m := range wanted {
		outcome, err := l.Learn(ctx, p, m)
		if err != nil {
			return nil, fmt.Errorf("training %s: %w", m.Name, err)
		}
		if outcome.Refusal != nil {
			l.Note(fmt.Sprintf("the step %s is skipped, since a build would not publish the model: %v", m.Name, outcome.Refusal))
			continue
		}
		l.Note(fmt.Sprintf("trained %s, with %s, before the held-out watches: %s",
			m.Name, english.Plural(len(outcome.Ensemble.Trees), "tree", ""), DescribeValidation(outcome.Report)))
		all[m.Name], err = models.Bind(trees.NewScorer(outcome.Ensemble), m.Features)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
