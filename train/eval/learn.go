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

// Lesson is what came of learning one model.
type Lesson struct {
	Examples *examples.Set
	// Ensemble is nil if the model comes from a file, or was refused.
	Ensemble *trees.Ensemble
	Report   registry.Report
	// Refusal says why a built model must not be published. It is ErrTooFew or ErrWorse, with details.
	Refusal error
}

// The reasons for refusing a model.
var (
	ErrTooFew = errors.New("there is too little to learn from")
	ErrWorse  = errors.New("the scene does worse with it")
)

// course is the learning of one model.
type course struct {
	*Learner
	Lesson
	plan   *plan.Plan
	model  *plan.Model
	grades map[string]uint8 // by event

	propensities *boost.Propensities // nil unless the pages were shown
	trial        *models.Model
	with         validation
	without      validation
}

// Learn gathers a model's examples. If the model is built, Learn also trains and validates it.
//
// The examples come from the first of these that has enough: the features that were served, the pages that were logged, and
// the visits of the log.
func (l *Learner) Learn(ctx context.Context, p *plan.Plan, m *plan.Model) (*Lesson, error) {
	c := &course{Learner: l, plan: p, model: m, grades: m.Labels}
	c.Examples = examples.NewSet(m.Features, m.Examples)
	if c.grades == nil {
		c.grades = sameGrade(l.Predict)
	}
	l.Began(m.Name)
	err := c.gather(ctx)
	if err == nil && m.IsBuilt() && c.Refusal == nil {
		err = c.finish(ctx)
	}
	return &c.Lesson, err
}

func (c *course) gather(ctx context.Context) error {
	rows := c.Log.Rows()
	if !slices.ContainsFunc(c.labelEvents(), func(name string) bool { return rows[name] > 0 }) {
		c.Refusal = fmt.Errorf("%w: the log has no %s event; name its events under labels, from %s",
			ErrTooFew, english.WordSeries(c.labelEvents(), "or"), eventNames(c.Log))
		return nil
	}
	if served := c.servedPages(); served != nil {
		return c.learnFromServed(ctx, served)
	}
	return c.learnByReplay(ctx)
}

func (c *course) labelEvents() []string { return slices.Sorted(maps.Keys(c.grades)) }

// trainTrial trains the trial model on some pages, unless the model comes from a file or the pages are too few.
func (c *course) trainTrial(ctx context.Context, pages []examples.Page) (err error) {
	if !c.model.IsBuilt() {
		return nil
	}
	if labelled := countLabelled(pages); labelled < fewestPages {
		c.Refusal = fmt.Errorf("%w: training needs %d pages with an item that was then chosen, and %s gave %d",
			ErrTooFew, fewestPages, c.model.Scene.Name, labelled)
		return nil
	}
	c.Began(c.model.Name)
	all := forTrainer(pages)
	cut := len(all) - int(stoppingShare*float64(len(all)))
	if all[0].Positions != nil {
		c.propensities, err = boost.EstimatePropensities(ctx, c.Examples.Features(), all[:cut], all[cut:], c.Progress)
		if err != nil {
			return err
		}
	}
	ensemble, err := boost.Train(ctx, c.Examples.Features(), all[:cut], all[cut:], c.settings(c.model.Settings.Trees), c.Progress)
	if err == nil {
		c.trial, err = models.Bind(trees.NewScorer(ensemble), c.model.Features)
	}
	return err
}

func (c *course) settings(trees int) boost.Settings {
	s := c.model.Settings
	s.Trees = trees
	s.Propensities = c.propensities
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
func (c *course) finish(ctx context.Context) (err error) {
	r := &c.Report
	r.Method = c.model.Method
	r.Scene = c.model.Scene.Name
	r.Pages = len(c.Examples.Pages)
	r.Examples = c.Examples.Len()
	r.NDCG = c.with.ndcg()
	r.NDCGWithout = c.without.ndcg()
	r.ValidationPages = c.with.pages
	for position := int32(0); c.propensities != nil && position < validationRanks; position++ {
		r.Propensities = append(r.Propensities, c.propensities.At(position))
	}
	switch {
	case r.ValidationPages == 0:
		c.Refusal = fmt.Errorf("%w: none of the latest pages led to a labelled event, so the model cannot be validated", ErrTooFew)
	case r.NDCG < r.NDCGWithout:
		c.Refusal = fmt.Errorf("%w: %s", ErrWorse, DescribeValidation(*r))
	default:
		c.Began(c.model.Name)
		c.Ensemble, err = boost.Train(ctx, c.Examples.Features(), forTrainer(c.Examples.Pages), nil, c.settings(len(c.trial.Trees)), c.Progress)
		r.Built = time.Now().UTC()
	}
	return err
}

// DescribeValidation says in words how a model did on its validation pages.
func DescribeValidation(r registry.Report) string {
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
		lesson, err := l.Learn(ctx, p, m)
		if err != nil {
			return nil, fmt.Errorf("training %s: %w", m.Name, err)
		}
		if lesson.Refusal != nil {
			l.Note(fmt.Sprintf("the step %s is skipped, since a build would not publish the model: %v", m.Name, lesson.Refusal))
			continue
		}
		l.Note(fmt.Sprintf("trained %s, with %s, before the held-out watches: %s",
			m.Name, english.Plural(len(lesson.Ensemble.Trees), "tree", ""), DescribeValidation(lesson.Report)))
		all[m.Name], err = models.Bind(trees.NewScorer(lesson.Ensemble), m.Features)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}
