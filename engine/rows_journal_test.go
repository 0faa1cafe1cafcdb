package engine_test

import (
	"fmt"
	"testing"

	"github.com/recod/recod/engine"
)

func TestTheJournalHasAPageOfRowsAsOneLine(t *testing.T) {
	home := homeOf(rowScenes, "resume", `{scene: hot_in, each: "take(taste, 2)", params: {genre: each.id}}`, "tried")
	s := open(t, home+"\njournal: {}\nevents: {click: []}", rowData())
	page, err := s.page("uid=7")
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Record(t.Context(), engine.Event{Name: "click", Params: map[string]any{"uid": 7}, Item: "d1", PageID: page.ID}); err != nil {
		t.Fatal(err)
	}
	lines := s.journalled()
	if len(lines) != 2 || lines[0].PageID != page.ID || lines[1].PageID != page.ID {
		t.Fatalf("the journal has %+v", lines)
	}
	shown := lines[0]
	const want = "map[uid:7] [a b c s1 d1 d] [{resume resume 2} {hot_in sport 2} {hot_in drama 1} {tried tried 1}] map[order:plain]"
	if got := fmt.Sprint(shown.Params, shown.Items, shown.Rows, shown.Experiments); got != want {
		t.Errorf("the page is %s, want %s", got, want)
	}
}
