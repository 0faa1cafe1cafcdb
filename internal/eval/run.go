package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/internal/build"
	"github.com/recod/recod/internal/model"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/tier"
	"github.com/recod/recod/internal/value"
)

// Evaluator measures any number of rule sets on one split. Those that have a model in common share it.
type Evaluator struct {
	*Split
	Trainer     *model.Trainer // of Train
	Environment store.Environment
	// Params are those of every request. A rule set takes the ones that it declares.
	Params map[string]string

	// Began is told what is being worked on, and Note of what the rules' author may not expect.
	Began func(name string)
	Note  func(string)
}

// Row is the measures of a scene, of one of its recall entries alone, or of the most watched items.
type Row struct {
	Name  string `json:"name"`
	Scene string `json:"scene,omitempty"`
	Entry string `json:"entry,omitempty"`
	Asked string `json:"asked,omitempty"` // with these params
	Measures[Estimate]
	// These count pages.
	Short    int `json:"short_pages"`
	Degraded int `json:"degraded_pages"`
}

// Comparison is a row of one rule set less the same row of another.
type Comparison struct {
	Name string `json:"name"`
	Measures[Difference]
}

// Compare returns the differences for the rows that both rule sets have.
func Compare(rows, against []Row) (all []Comparison) {
	for _, row := range rows {
		if i := slices.IndexFunc(against, func(other Row) bool { return other.Name == row.Name }); i >= 0 && row.Scene != "" {
			mine, theirs := row.All(), against[i].All()
			all = append(all, Comparison{row.Name, measuresOf(func(m int) Difference { return mine[m].less(theirs[m]) })})
		}
	}
	return all
}

// MostWatched returns the row that any rules should beat.
func (e *Evaluator) MostWatched() Row {
	const name = "most watched"
	e.Began(name)
	pages := e.mostWatched()
	row := Row{Name: name, Measures: e.measure(e.Trainer, pages)}
	row.Short = len(slices.DeleteFunc(pages, func(page []int32) bool { return len(page) == e.Top }))
	return row
}

// Run builds a plan's sources into scratch stores, and returns the rows of some of its scenes.
func (e *Evaluator) Run(ctx context.Context, p *plan.Plan, scenes []*plan.Scene) (rows []Row, err error) {
	given := maps.Clone(e.Params)
	maps.DeleteFunc(given, func(name, _ string) bool { _, err := p.Param(name); return err != nil })
	askings := make([]asking, len(scenes))
	for i, scene := range scenes {
		if askings[i], err = newAsking(p, scene, given); err != nil {
			return nil, err
		}
	}
	e.noteRealLists(p, scenes)

	scratch, lease := onScratch(p), (&tier.Pool{Environment: e.Environment}).Lease()
	defer func() { err = errors.Join(err, lease.Close()) }()
	builder := build.Builder{
		Plan: scratch, Lease: lease, Trainer: e.Trainer,
		Began: func(s *plan.Source) { e.Began(s.Name) }, Built: func(build.Outcome) {}, Note: e.Note,
	}
	if err := builder.Build(ctx, needed(scratch, scenes)); err != nil {
		return nil, err
	}
	reader, err := tier.NewReader(scratch, lease)
	if err != nil {
		return nil, err
	}
	defer reader.Wait()
	for i, scene := range scenes {
		for _, entry := range slices.Concat([]*plan.Entry{nil}, scene.Recall) {
			row, err := (&trial{Evaluator: e, plan: p, reader: reader, asking: askings[i]}).run(ctx, scene, entry)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", row.Name, err)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func readBy(scenes []*plan.Scene) map[*plan.Source]bool {
	read := map[*plan.Source]bool{}
	for _, scene := range scenes {
		for _, gate := range scene.Gates {
			reach(read, gate.Needs)
			for _, when := range gate.When {
				reach(read, when.Sources)
			}
		}
	}
	return read
}

// needed returns the sources to build for the scenes.
func needed(scratch *plan.Plan, scenes []*plan.Scene) []*plan.Source {
	read := slices.Collect(maps.Keys(readBy(scenes)))
	return slices.DeleteFunc(build.Buildable(scratch), func(s *plan.Source) bool {
		return !slices.ContainsFunc(read, func(r *plan.Source) bool { return scratch.Sources[r.Index].MayShareKeysWith(s) })
	})
}

func (e *Evaluator) noteRealLists(p *plan.Plan, scenes []*plan.Scene) {
	var names []string
	read := readBy(scenes)
	for _, s := range p.Sources {
		if read[s] && s.Key != nil && s.Schema.Type == value.ListType && builtAs(p, s) == nil {
			names = append(names, s.Name)
		}
	}
	if names != nil {
		e.Note(fmt.Sprintf("these lists have no build, and are read from the real stores: %s. Any that was made from the whole log "+
			"knows the held-out watches, and spoils the figures", strings.Join(names, ", ")))
	}
}
