package eval

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
)

// trial asks one scene, or one entry alone, for every user's page.
type trial struct {
	*Evaluator
	runner   *runner.Runner
	template *requestTemplate

	mu           sync.Mutex // guards the fields below
	result       Measurement
	err          error // of the first request that failed
	firstFailure error // why the first degraded page was degraded
}

// run measures a scene. If entry is not nil, the scene recalls only that entry.
func (t *trial) run(ctx context.Context, scene *plan.Scene, entry *plan.Entry) (Measurement, error) {
	t.result = Measurement{Name: scene.Name, Scene: scene.Name, Asked: t.template.String()}
	if entry != nil {
		t.result.Name = scene.Name + "/" + entry.Name
		t.result.Entry = entry.Name
		scene = withOneEntry(scene, entry)
	}
	t.Began(t.result.Name)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pages := make([][]int32, len(t.users))
	t.Trainer.InParallel("asking", len(pages), func() func(int) {
		return func(i int) {
			if ctx.Err() == nil {
				pages[i] = t.ask(ctx, scene, t.users[i])
				if pages[i] == nil {
					stop()
				}
			}
		}
	})
	if err := cmp.Or(t.err, ctx.Err()); err != nil {
		return t.result, err
	}
	if t.firstFailure != nil {
		t.Note(fmt.Sprintf("%d pages of %s were degraded; the first failure was: %v", t.result.Degraded, t.result.Name, t.firstFailure))
	}
	t.result.Measures = t.measure(t.Trainer.Progress, pages)
	return t.result, nil
}

// ask returns the item numbers on a user's page, or nil if the request failed.
func (t *trial) ask(ctx context.Context, scene *plan.Scene, user int) []int32 {
	id := t.Train.Users[user]
	watched := t.Train.Watched(user)
	in := t.template.input(id, t.Train.Items[watched[len(watched)-1]])
	in.Scene = scene
	in.Limit = t.Top
	in.Seed = xxhash.Sum64String(id)
	in.Now = t.now
	in.IgnoreTimeouts = true
	result, err := t.runner.Run(ctx, in)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		if t.err == nil {
			t.err = fmt.Errorf("user %.100q: %w", id, err)
		}
		return nil
	}
	page := []int32{}
	for _, item := range result.Items {
		number, ok := t.numbers[item.ID]
		if !ok {
			number = notInLog
		}
		page = append(page, number)
	}
	if result.Short {
		t.result.Short++
	}
	if len(result.Degraded) > 0 {
		t.result.Degraded++
		if t.firstFailure == nil {
			t.firstFailure = &result.Degraded[0]
		}
	}
	return page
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
