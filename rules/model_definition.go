package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// definer hashes the rules that decide a feature's values. It leaves out those that only decide how the values are fetched, such
// as tiers, or which items are candidates, such as filters. Stored models and the journal keep the hashes, so what is written for unchanged rules must never change.
type definer struct {
	*sceneBuilder
	digest    *xxhash.Digest
	written   map[any]bool // the sources, stages and actions
	readsRank bool
}

// defineFeature completes a feature whose expression is evaluated at this point in the scene.
func (b *sceneBuilder) defineFeature(f *models.Feature, e *plan.Expr) {
	d := &definer{sceneBuilder: b, digest: xxhash.New(), written: map[any]bool{}}
	d.addExpr(e, b.Stages)
	f.Definition = fmt.Sprintf("%016x", d.digest.Sum64())
	f.ReadsRank = d.readsRank
}

func (d *definer) add(parts ...any) { _, _ = fmt.Fprintln(d.digest, parts...) }

// isNew reports whether a part of the rules has yet to be written.
func (d *definer) isNew(part any) bool {
	isNew := !d.written[part]
	d.written[part] = true
	return isNew
}

// addExpr adds an expression, which may be nil. before are the stages that run before it is evaluated.
func (d *definer) addExpr(e *plan.Expr, before []*plan.Stage) {
	if e != nil {
		d.addProgram(e.Program, before)
	}
}

func (d *definer) addProgram(p *expression.Program, before []*plan.Stage) {
	d.add(p.Tokens())
	for _, v := range p.Variables {
		switch at := v.Address; at.Space {
		case plan.ParamSpace:
			d.addDefault(d.plan.Params[at.Index].Default, v.Type)
		case plan.FieldSpace:
			field := d.plan.Sources[at.Index].Schema.Fields[at.Field]
			d.add(int64(field.HalfLife), field.HasDefault)
			d.addDefault(field.Default, v.Type)
			d.addSource(d.plan.Sources[at.Index])
			d.addAdditions(d.plan.Sources[at.Index], field.Name)
		case plan.SourceSpace, plan.FoundSpace, plan.FailedSpace:
			d.addSource(d.plan.Sources[at.Index])
		case plan.ItemScores:
			for _, entry := range slices.Concat(d.Recall, d.Fallback) {
				if entry.NameIndex == at.Index {
					d.addExpr(entry.From, nil)
				}
			}
		case plan.ItemNamed:
			d.addStages(before, func(s *plan.Stage) bool { return slices.Contains(s.Defines, at.Index) })
		case plan.ItemSource, plan.ItemSources, plan.ItemBecause:
			for _, entry := range slices.Concat(d.Recall, d.Fallback) {
				d.addExpr(entry.From, nil)
			}
		case plan.ItemScore, plan.ItemRank:
			d.readsRank = d.readsRank || at.Space == plan.ItemRank
			d.addMerge()
			d.addStages(before, func(s *plan.Stage) bool { return s.ByScore })
		}
	}
}

func (d *definer) addDefault(v value.Value, t value.Type) {
	if t != value.AnyType {
		d.add(t.String(), v.Go(t))
	}
}

func (d *definer) addSource(s *plan.Source) {
	if !d.isNew(s) || s.Schema == nil {
		return
	}
	d.add(s.Schema.Type.String(), int64(s.Schema.HalfLife))
	if s.Stored() {
		d.add(s.Key.Literals)
	}
	if search := s.Search(); search != nil {
		d.add(search.Index.Vector.Name, search.Index.Metric, search.Take)
		d.addSource(search.Index.Records[0].Source)
	}
	if recipe := d.plan.RecipeOf(s); recipe != nil {
		d.add(recipe.Written)
	}
	for _, p := range s.Programs() {
		d.addProgram(p, nil)
	}
	d.addAdditions(s, "")
}

// addAdditions adds the actions that add to a counter, which is a field of a source, or the source itself if field is empty.
func (d *definer) addAdditions(s *plan.Source, field string) {
	actions := d.plan.ActionsOn(s)
	byName := func(a, b *plan.Event) int { return strings.Compare(a.Name, b.Name) }
	for _, event := range slices.SortedFunc(slices.Values(d.plan.Events), byName) {
		for _, a := range event.Actions {
			if !a.Adds() || !slices.Contains(actions, a) || a.Field != nil && a.Field.Name != field || !d.isNew(a) {
				continue
			}
			d.add(event.Name)
			for _, e := range []*plan.Expr{a.When, a.Amount, a.IDs, a.Keys} {
				d.addExpr(e, nil)
			}
		}
	}
}

func (d *definer) addMerge() {
	d.add(d.MergeBySum)
	for _, entry := range d.Recall {
		d.addExpr(entry.From, nil)
		d.addExpr(entry.Weight, nil)
	}
}

// addStages adds the chosen stages, with their inputs.
func (d *definer) addStages(stages []*plan.Stage, chosen func(*plan.Stage) bool) {
	for i, stage := range stages {
		if !chosen(stage) || !d.isNew(stage) {
			continue
		}
		if stage.Model != nil {
			d.add(stage.Model.Name, stage.Model.Output())
		}
		if stage.UserCode {
			d.add(stage.Name)
		}
		for _, input := range stage.Inputs {
			d.addExpr(input.Expr, stages[:i])
		}
	}
}
