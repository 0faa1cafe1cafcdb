package request

import (
	"errors"
	"fmt"

	"github.com/recod/recod/engine/internal/cursor"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/frame"
)

// feed is a page's place in a sequence of pages.
//
// Each page is ranked afresh, from the candidates that no earlier page has served. So even if the data changes between
// pages, no item repeats, and no item that is still a candidate is skipped.
type feed struct {
	cursor  *cursor.Cursor // nil on the first page
	served  int            // how many items the earlier pages served
	pinned  []pinned       // the pins of this page and later pages, by position
	pinsDue int            // how many of the pins belong on this page
	// hasLeftovers is set once a candidate is known to have missed this page, and could be on a later page.
	hasLeftovers bool
	next         string // the cursor of the next page
}

// resume continues the feed that a cursor came from. With no cursor, the request is for the first page.
func (r *Request) resume(text string) error {
	if text == "" {
		return nil
	}
	if r.scene.FeedDepth == 0 {
		return errors.New("the scene does not page, so it takes no cursor")
	}
	c, err := cursor.Decode(text, r.scene.Name)
	if err != nil {
		return err
	}
	if c.HadParams && !r.hasParams {
		return errors.New("the params are missing: send them again with the cursor")
	}
	r.feed = feed{cursor: c, served: c.Served()}
	r.machine.Seed = c.Seed
	return nil
}

// feedContinues reports whether a later page may have items. After a degraded page it may, since the failure may have
// hidden some.
func (r *Request) feedContinues() bool {
	return r.scene.FeedDepth > 0 && (r.feed.hasLeftovers || len(r.degraded) > 0)
}

var errCursorTooLong = fmt.Errorf("the feed ends, since its cursor would be past the limit of %d bytes", limit.CursorBytes)

// makeCursor sets the cursor of the next page, unless the feed is over.
func (r *Request) makeCursor() {
	if len(r.page) == 0 || r.feed.served+len(r.page) >= r.scene.FeedDepth || !r.feedContinues() {
		return
	}
	next := r.feed.cursor
	if next == nil {
		next = &cursor.Cursor{Seed: r.machine.Seed, HadParams: r.hasParams}
	}
	ids := r.arena.Texts(len(r.page))
	for i, s := range r.page {
		ids[i] = s.IDs.Text(s.row)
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

// notesAfter returns what the steps must remember for the next page, given their notes from the earlier pages. A step that
// did not run keeps its earlier notes.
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
