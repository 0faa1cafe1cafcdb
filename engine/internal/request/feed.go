package request

import (
	"errors"
	"fmt"

	"github.com/recod/recod/engine/internal/cursor"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
)

// feed is where a page stands among those before and after it.
//
// A later page is ranked afresh, from the candidates that no earlier page has served. So whatever has
// changed meanwhile, nothing repeats, and nothing that is still a candidate has been passed for good.
type feed struct {
	cursor  *cursor.Cursor // nil on the first page
	served  int            // by the earlier pages
	pinned  []pinned       // for this page and later ones, in order
	pinsDue int            // of those, on this page
	// leftOver is set once some candidate is known not to be on this page, that could be on a later one.
	leftOver bool
	next     string
}

// resume continues the feed that a cursor came from. With no cursor, the request is for the first page.
func (r *Request) resume(text string) error {
	if text == "" {
		return nil
	}
	if r.scene.Depth == 0 {
		return errors.New("the scene does not page, so it takes no cursor")
	}
	c, err := cursor.Decode(text, r.scene.Name)
	if err != nil {
		return err
	}
	if c.HadParams && !r.hasParams {
		return errors.New("a cursor does not hold the params: send them again with it")
	}
	r.feed = feed{cursor: c, served: c.Served()}
	r.machine.Seed = c.Seed
	return nil
}

// goesOn reports whether a later page may have items. One that did without something may be short of what the next will have.
func (r *Request) goesOn() bool { return r.scene.Depth > 0 && (r.feed.leftOver || len(r.degraded) > 0) }

var errCursorTooLong = fmt.Errorf("the feed ends, since its cursor would be past the limit of %d bytes", limit.CursorBytes)

// advance adds the page to the cursor.
func (r *Request) advance() {
	if len(r.page) == 0 || r.feed.served+len(r.page) >= r.scene.Depth || !r.goesOn() {
		return
	}
	next := r.feed.cursor
	if next == nil {
		next = &cursor.Cursor{Seed: r.machine.Seed, HadParams: r.hasParams}
	}
	ids := r.arena.Texts(len(r.page))
	for i, s := range r.page {
		ids[i] = s.IDs[s.row]
	}
	next.Add(ids...)
	if served := len(r.pins.page); served > 0 {
		next.LastPin = r.feed.pinned[served-1].position
	}
	next.Notes = r.notesAfter(next.Notes)
	r.feed.next = next.Encode(r.scene.Name)
	if r.feed.next == "" {
		r.degrade("paging", errCursorTooLong)
	}
}

// notesAfter returns what the steps remember once they have been told of this page. One that did not run keeps what it had.
func (r *Request) notesAfter(earlier map[uint32][]string) map[uint32][]string {
	all := map[uint32][]string{}
	for i, stage := range r.scene.Stages {
		step, remembers := stage.Step.(frame.Remembering)
		if !remembers {
			continue
		}
		notes := r.arena.Texts(len(earlier[stage.NotesKey]) + len(r.page))[:0]
		notes = append(notes, earlier[stage.NotesKey]...)
		for _, s := range r.page {
			if s.ran[i] {
				notes = step.Remember(notes, &s.Frame, s.inputs[i], s.row)
			}
		}
		if len(notes) > 0 {
			all[stage.NotesKey] = notes
		}
	}
	return all
}
