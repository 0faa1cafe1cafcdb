package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/model"
	"github.com/recod/recod/value"
)

// Evaluator measures any number of rule sets on one split. A model that several rule sets use is trained once.
type Evaluator struct {
	*Split
	Trainer     *model.Trainer // trains on Split.Train
	Environment store.Environment
	// Params are given to every request. A rule set takes only the params that it declares.
	Params map[string]string

	// Began is called with the name of each source or measurement as work on it begins.
	Began func(name string)
	// Note is called with anything that the rules' author may not expect.
	Note func(string)
}

// MostWatched measures pages of the most watched items, which is the baseline that any rules should beat.
func (e *Evaluator) MostWatched() Measurement {
	const name = "most watched"
	e.Began(name)
	pages := e.mostWatched()
	measurement := Measurement{Name: name, Measures: e.measure(e.Trainer.Progress, pages)}
	measurement.Short = len(slices.DeleteFunc(pages, func(page []int32) bool { return len(page) == e.Top }))
	return measurement
}

// Run builds a plan's sources into scratch stores, and measures the given scenes and each of their recall entries.
func (e *Evaluator) Run(ctx context.Context, p *plan.Plan, scenes []*plan.Scene) (measurements []Measurement, err error) {
	given := maps.Clone(e.Params)
	maps.DeleteFunc(given, func(name, _ string) bool {
		_, err := p.Param(name)
		return err != nil
	})
	templates := make([]*requestTemplate, len(scenes))
	for i, scene := range scenes {
		templates[i], err = newRequestTemplate(p, scene, given)
		if err != nil {
			return nil, err
		}
		if !templates[i].personal() {
			e.Note(scene.Name + " gets the same request for every user; if a param identifies the user, pass it, as in 'uid={user}'")
		}
	}
	read := p.SourcesOf(scenes...)
	e.noteRealLists(p, read)

	scratch := onScratch(p)
	lease := (&tier.Pool{Environment: e.Environment}).Lease()
	defer func() { err = errors.Join(err, lease.Close()) }()
	builder := build.Builder{
		Plan: scratch, Lease: lease, Trainers: build.SameTrainer(p, e.Trainer), Scratch: true,
		Began: func(s *plan.Source) { e.Began(s.Name) }, Built: func(build.Outcome) {}, Note: e.Note,
	}
	if err := builder.Build(ctx, sourcesToBuild(scratch, read)); err != nil {
		return nil, err
	}
	r, err := runner.Connect(p, lease, func(s *plan.Source) { *s = *scratch.Sources[s.Index] })
	if err != nil {
		return nil, err
	}
	defer r.Wait()
	for i, scene := range scenes {
		for _, entry := range slices.Concat([]*plan.Entry{nil}, scene.Recall) { // nil is the whole scene
			measurement, err := (&trial{Evaluator: e, runner: r, template: templates[i]}).run(ctx, scene, entry)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", measurement.Name, err)
			}
			measurements = append(measurements, measurement)
		}
	}
	if !slices.ContainsFunc(measurements, func(measurement Measurement) bool { return measurement.Coverage.Value > 0 }) {
		return nil, errors.New("no page has any item of the log, so there is nothing to measure: " +
			"check --data, and load the sources that are not built, such as the catalogue")
	}
	return measurements, nil
}

// sourcesToBuild returns the buildable sources that may write a key which the scenes read.
func sourcesToBuild(scratch *plan.Plan, read []*plan.Source) []*plan.Source {
	return slices.DeleteFunc(build.Buildable(scratch), func(s *plan.Source) bool {
		return !slices.ContainsFunc(read, func(r *plan.Source) bool { return scratch.Sources[r.Index].MayShareKeysWith(s) })
	})
}

// noteRealLists warns about the lists that are read from the real stores, because they may leak the held-out watches.
func (e *Evaluator) noteRealLists(p *plan.Plan, read []*plan.Source) {
	built := map[string]bool{}
	for _, s := range build.Buildable(p) {
		for _, t := range s.Storage {
			built[t.Location()] = true
		}
	}
	var names []string
	for _, s := range read {
		if s.Schema.Type == value.ListType && slices.ContainsFunc(s.Storage, func(t *plan.Tier) bool { return !built[t.Location()] }) {
			names = append(names, s.Name)
		}
	}
	if names != nil {
		e.Note(fmt.Sprintf("these lists are not built, and are read from the real stores: %s. If one was made from the whole log, "+
			"it leaks the held-out watches and inflates the results", strings.Join(names, ", ")))
	}
}
