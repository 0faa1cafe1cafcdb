package engine_test

import (
	"errors"
	"testing"

	"github.com/recod/recod/engine"
)

func TestAProgramsRequestIDIsChecked(t *testing.T) {
	s := open(t, "events: {share: []}\njournal: {}\nscenes: {home: {recall: ['[\"a\"]']}}", nil)
	for id, want := range map[string]error{"": nil, "r1": nil, "r1\nlevel=ERROR": engine.ErrInvalid} {
		_, pageErr := s.Recommend(t.Context(), engine.Request{Scene: "home", RequestID: id})
		eventErr := s.Record(t.Context(), engine.Event{Name: "share", RequestID: id})
		if !errors.Is(pageErr, want) || !errors.Is(eventErr, want) {
			t.Errorf("%q gives %v for a page, and %v for an event", id, pageErr, eventErr)
		}
	}
}
