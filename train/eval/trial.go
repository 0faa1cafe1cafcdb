package eval

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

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

	mu           sync.Mutex // guards the fields below
	degraded     int
	firstFailure error // why the first degraded page was degraded
}

// newTrial returns a trial of a scene. If entry is not nil, the scene recalls only that entry.
func (e *Evaluator) newTrial(template *requestTemplate, scene *plan.Scene, entry *plan.Entry, visits []visit) *trial {
	t := &trial{Evaluator: e, template: template, scene: scene, name: scene.Name, visits: visits, pages: make([][]int32, len(visits))}
	if entry != nil {
		t.scene = withOneEntry(scene, entry)
		t.name += "/" + entry.Name
		t.entry = entry.Name
	}
	return t
}

// ask gets the page of one visit. Several visits can be asked for at once.
func (t *trial) ask(ctx context.Context, r *runner.Runner, visit int, now time.Time) error {
	v := t.visits[visit]
	user, last := t.userID(v.user), ""
	if len(v.seen) > 0 {
		last = t.watches.Items[v.seen[len(v.seen)-1]]
	}
	var logged map[string]any
	if v.logged != nil {
		user = v.logged.user
		logged = v.logged.params
	}
	in, possible := t.template.input(user, last, logged)
	if !possible {
		return nil
	}
	if v.logged != nil {
		in.Candidates = v.logged.shuffled
	}
	in.Scene = t.scene
	in.Limit = t.Top
	in.Seed = xxhash.Sum64String(user) + uint64(v.at)
	in.Now = now
	in.IgnoreTimeouts = true
	result, err := r.Run(ctx, in)
	if err != nil {
		return fmt.Errorf("%s: user %.100q: %w", t.name, user, err)
	}
	ids := make([]string, len(result.Items))
	for i, item := range result.Items {
		ids[i] = item.ID
	}
	t.pages[visit] = t.numbered(ids)
	if len(result.Degraded) > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.degraded++
		if t.firstFailure == nil {
			t.firstFailure = &result.Degraded[0]
		}
	}
	return nil
}

// result measures the pages, and notes what makes the figures less than the whole truth.
func (t *trial) result() Measurement {
	m := t.score(t.name, t.visits, t.pages)
	m.Scene = t.scene.Name
	m.Entry = t.entry
	m.Asked = t.template.String()
	m.Degraded = t.degraded
	if t.degraded > 0 {
		t.Note(fmt.Sprintf("%d pages of %s were degraded; the first failure was: %v", t.degraded, t.name, t.firstFailure))
	}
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
