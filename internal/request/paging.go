package request

import (
	"errors"
	"slices"

	"github.com/recod/recod/internal/cursor"
	"github.com/recod/recod/internal/frame"
	"github.com/recod/recod/internal/plan"
)

// A later page is ranked afresh, from the candidates that no earlier page has served. So whatever has
// changed meanwhile, nothing repeats, and nothing that is still a candidate has been passed for good.

// Resume makes the request one for the page after that which gave a cursor, unless that is "". It comes before Run.
func (r *Request) Resume(scene *plan.Scene, text string) (err error) {
	if text == "" {
		return nil
	} else if scene.Depth == 0 {
		return errors.New("the scene does not page, so it takes no cursor")
	}
	if r.cursor, err = cursor.Decode(text, scene.Name); err != nil {
		return err
	}
	if r.cursor.HadParams && !r.hasParams {
		return errors.New("a cursor does not hold the params: send them again with it")
	}
	r.machine.Seed = r.cursor.Seed
	return nil
}

// Seed returns that of the request, or of its feed.
func (r *Request) Seed() uint64 { return r.machine.Seed }

// served returns how many items the earlier pages had.
func (r *Request) served() int {
	if r.cursor == nil {
		return 0
	}
	return r.cursor.Served()
}

// Next returns the cursor of the page after one that has been made, or "" if the feed is over. It is for one call.
func (r *Request) Next() string {
	// A page that did without something may be short of what the next will have.
	if len(r.page) == 0 || r.served()+len(r.page) >= r.scene.Depth || !r.more && len(r.degraded) == 0 {
		return ""
	}
	next := r.cursor
	if next == nil {
		next = &cursor.Cursor{Seed: r.machine.Seed, HadParams: r.hasParams}
	}
	for _, s := range r.page {
		next.Add(s.IDs[s.row])
	}
	if served := len(r.pins.page); served > 0 {
		next.LastPin = r.pinned[served-1].position
	}
	earlier := next.Notes
	next.Notes = map[uint32][]string{}
	for i, stage := range r.scene.Stages {
		if step, ok := stage.Step.(frame.Remembering); ok && step.Lookback() > len(next.Notes[stage.Memory]) && !r.gates[stage.Index].closed {
			next.Notes[stage.Memory] = r.notes(step, i, earlier[stage.Memory])
		}
	}
	return next.Encode(r.scene.Name)
}

// notes returns what a step is to remember of the items that it has ranked, on this page and before.
func (r *Request) notes(step frame.Remembering, stage int, earlier []string) []string {
	notes := slices.Clone(earlier)
	for _, s := range r.page {
		if s.pass == &r.pins {
			continue
		}
		if notes = append(notes, ""); len(s.inputs[stage]) > 0 {
			notes[len(notes)-1] = step.Note(&r.arena, &s.inputs[stage][0], s.row)
		}
	}
	return notes[max(0, len(notes)-step.Lookback()):]
}
