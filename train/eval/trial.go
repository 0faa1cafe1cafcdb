package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
)

// trial collects the pages of one row of the report: those that a scene, or one entry alone, makes for some visits.
type trial struct {
	*Evaluator
	template *requestTemplate
	scene    *plan.Scene
	name     string
	entry    string // empty for the whole scene
	visits   []visit
	pages    [][]int32 // by visit

	degraded degradedPages
}

// newTrial returns a trial of a scene. entry names the one recall entry or row that the scene has been cut down to, or is empty.
func (e *Evaluator) newTrial(template *requestTemplate, scene *plan.Scene, entry string, visits []visit) *trial {
	t := &trial{Evaluator: e, template: template, scene: scene, name: scene.Name, entry: entry, visits: visits, pages: make([][]int32, len(visits))}
	if entry != "" {
		t.name += "/" + entry
	}
	return t
}

// ask gets every page of the trials.
func (s *site) ask(ctx context.Context, trials []*trial, learnt builtModels) error {
	type question struct {
		*trial
		visit int
	}
	var all []question
	for _, t := range trials {
		for i := range t.visits {
			all = append(all, question{t, i})
		}
	}
	at := func(q question) int64 { return q.visits[q.visit].at }
	slices.SortStableFunc(all, func(a, b question) int { return cmp.Compare(at(a), at(b)) })
	s.Began("pages")
	return s.replayTo(ctx, len(all), func(i int) int64 { return at(all[i]) }, func(now time.Time, from, to int) error {
		for batch := range slices.Chunk(all[from:to], requestsPerBatch) {
			s.Progress("asking", from, len(all))
			from += len(batch)
			err := inParallel(ctx, len(batch), func(ctx context.Context, i int) error {
				return batch[i].ask(ctx, s.Runner, learnt, batch[i].visit, now)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// ask gets the page of one visit. Several visits can be asked for at once.
func (t *trial) ask(ctx context.Context, r *runner.Runner, learnt builtModels, visit int, now time.Time) error {
	in, user, possible := t.template.inputFor(t.Split, t.scene, t.visits[visit], now)
	if !possible {
		return nil
	}
	in.BuiltModels = learnt
	result, err := r.Run(ctx, in)
	if err != nil {
		return fmt.Errorf("%s: user %.100q: %w", t.name, user, err)
	}
	t.pages[visit] = t.numbered(idsOf(result))
	t.degraded.add(result)
	return nil
}

func idsOf(result runner.Result) []string {
	ids := make([]string, len(result.Items))
	for i, item := range result.Items {
		ids[i] = item.ID
	}
	return ids
}

// result measures the pages, and notes what makes the figures less than the whole truth.
func (t *trial) result() Measurement {
	m := t.score(t.name, t.visits, t.pages)
	m.Scene = t.scene.Name
	m.Entry = t.entry
	m.Asked = t.template.String()
	m.Degraded = t.degraded.count
	t.degraded.note(t.Note, t.name)
	if m.Rewatches > 0 && t.entry == "" {
		t.Note(fmt.Sprintf("%s recommends rewatches: %d of the items on its %d pages had been watched by their user. "+
			"Only a first watch can be scored, so those count as misses", t.name, m.Rewatches, len(t.pages)))
	}
	return m
}

// withOneEntry returns a copy of a scene that recalls only the given entry. The copy keeps the scene's `never` and `only`,
// but has no fallback, pins, steps, fields or rows.
func withOneEntry(scene *plan.Scene, entry *plan.Entry) *plan.Scene {
	alone := *scene
	alone.Recall = []*plan.Entry{entry}
	alone.Fallback = nil
	alone.Stages = nil
	alone.Fields = nil
	alone.Pins = nil
	alone.PinEntries = nil
	alone.Rows = nil
	alone.Gates = make([]*plan.Gate, len(scene.Gates))
	for i, g := range scene.Gates {
		alone.Gates[i] = g
		if g != entry.Gate && g != scene.NeverGate && g != scene.OnlyGate {
			alone.Gates[i] = &plan.Gate{Index: i} // An empty gate reads nothing, and keeps the other gates at their Index.
		}
	}
	return &alone
}
