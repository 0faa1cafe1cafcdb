package engine_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules"
)

const journalledRules = `
params: {uid: text, seconds: number}
sources:
  hot: {type: list, key: hot}
  history: {type: list, key: "his_{params.uid}"}
experiments: {order: {by: params.uid, arms: {plain: 1}}}
events: {watch: {prepend: history}}
scenes: {home: {timeout: 1m, recall: [{from: hot, when: experiments.order == "plain"}]}}
`

const withJournal = journalledRules + "journal: {keep: 1d}\n"

// journalled closes the engine, and returns the lines of its journal.
func (s *site) journalled() (lines []*journal.Line) {
	s.t.Helper()
	if err := s.Close(); err != nil {
		s.t.Fatal(err)
	}
	for line, err := range journal.Read(s.data) {
		if err != nil {
			s.t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTheJournalHasWhatUsersSawAndDid(t *testing.T) {
	s := open(t, withJournal, map[string][]byte{"hot": list("a:2 b")})
	page, err := s.page("uid=7", "_token=secret")
	if err != nil {
		t.Fatal(err)
	}
	request := engine.Request{Scene: "home"}
	watch := engine.Event{
		Name: "watch", Params: map[string]any{"uid": 7, "seconds": "60"}, Item: " a ", Time: time.Unix(1e9, 0), ID: "e", PageID: page.ID,
	}
	probed, probeErr := s.Probe(t.Context(), request)
	_, explainErr := s.Explain(t.Context(), engine.Inquiry{Request: request})
	_, draftErr := s.Explain(t.Context(), engine.Inquiry{Request: request, Draft: []rules.File{{Path: "draft.yaml", Data: []byte("journal: {}\nscenes: {home: {recall: []}}")}}})
	if err := errors.Join(probeErr, explainErr, draftErr, s.Record(t.Context(), watch), s.Record(t.Context(), watch)); err != nil || probed.ID != "" {
		t.Fatal(probed, err)
	}
	s.ask("seconds=many")
	_ = s.Record(t.Context(), engine.Event{Name: "watch"})

	lines := s.journalled()
	if len(lines) != 2 {
		t.Fatalf("the journal has %d lines", len(lines))
	}
	shown, watched := lines[0], lines[1]
	if got, want := fmt.Sprint(shown.Params, shown.Items, shown.Seed, shown.Experiments, shown.PageID, shown.Rules),
		fmt.Sprint("map[uid:7] [a b] 1 map[order:plain]", page.ID, page.Rules); got != want || shown.Time.After(shown.Logged) {
		t.Errorf("the page is %s, want %s", got, want)
	}
	if watched.Params["seconds"] != 60.0 || watched.Params["uid"] != "7" || !slices.Equal(watched.Items, []string{"a"}) ||
		!watched.Time.Equal(watch.Time) || watched.EventID != "e" || watched.PageID != page.ID {
		t.Errorf("the event is %+v", watched)
	}
}

func TestEachPageHasItsOwnID(t *testing.T) {
	s := open(t, journalledRules, nil)
	seen := map[string]bool{"": true}
	for range 1000 {
		page, err := s.page()
		if err != nil || seen[page.ID] {
			t.Fatal(page, err)
		}
		seen[page.ID] = true
	}
	if _, err := os.Stat(journal.Folder(s.data)); err == nil {
		t.Error("rules with no journal made its folder")
	}
}

func TestTheJournalFollowsReloads(t *testing.T) {
	s := open(t, journalledRules, nil)
	for i, text := range []string{withJournal, withJournal + "# edited", journalledRules, journalledRules + "journal: {}"} {
		s.save(text)
		if err := s.Reload(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.ask(fmt.Sprint("uid=", i))
	}
	var users []any
	for _, line := range s.journalled() {
		users = append(users, line.Params["uid"])
	}
	if fmt.Sprint(users) != "[0 1 3]" {
		t.Errorf("the journal has the pages of %v", users)
	}
}

func TestOnlyAnEventThatNothingElseRecordsFailsWithTheJournal(t *testing.T) {
	s := open(t, journalledRules, map[string][]byte{"hot": list("a")})
	inTheWay := journal.Folder(s.data)
	s.save(withJournal + "---\nevents: {share: []}")
	if err := errors.Join(os.WriteFile(inTheWay, nil, 0o600), s.Reload(t.Context())); err != nil {
		t.Fatal(err)
	}
	s.expect("a")
	if err := s.Record(t.Context(), engine.Event{Name: "watch", Params: map[string]any{"uid": "7"}, Item: "a"}); err != nil {
		t.Errorf("an event that changes a history: %v", err)
	}
	share := engine.Event{Name: "share", Item: "a", ID: "e"}
	for _, event := range []engine.Event{share, {Name: "watch", Item: "anonymous"}} {
		if err := s.Record(t.Context(), event); !errors.Is(err, engine.ErrUnavailable) {
			t.Errorf("%+v: %v", event, err)
		}
	}
	if lost := s.metric("recod_journal_lines_total", "failure"); lost != 4 {
		t.Errorf("%g lines are counted as lost", lost)
	}
	if err := errors.Join(os.Remove(inTheWay), s.Record(t.Context(), share)); err != nil {
		t.Fatal(err)
	}
	if lines := s.journalled(); len(lines) != 1 || lines[0].Event != "share" {
		t.Errorf("after a retry the journal has %v", lines)
	}
}

func TestOnlyALongLivedEngineDeletesOldLines(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "site.yaml")
	old := filepath.Join(journal.Folder(folder), "20010101T000000.000Z-node.jsonl")
	err := errors.Join(os.WriteFile(path, []byte(withJournal), 0o600), os.Mkdir(filepath.Dir(old), 0o700), os.WriteFile(old, nil, 0o600))
	if err != nil {
		t.Fatal(err)
	}
	for _, transient := range []bool{true, false} {
		e, err := engine.Open(engine.Options{Rules: []string{path}, DataDir: folder, Transient: transient})
		if err != nil {
			t.Fatal(err)
		}
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(old); (err == nil) != transient {
			t.Errorf("with Transient %v: %v", transient, err)
		}
	}
}

func TestADraftHasNoSayInTheJournalsTopic(t *testing.T) {
	t.Setenv("RECOD_TEST_PASSWORD", "hunter2")
	notKafka := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(notKafka.Close)
	topic := fmt.Sprintf("{kafka: {brokers: %q, topic: t, sasl: {mechanism: SCRAM-SHA-256, username: hunter3, password: '${RECOD_TEST_PASSWORD}'}}}", notKafka.Listener.Addr())
	s := open(t, strings.Replace(journalledRules, "events: {", "events: {share: [], ", 1)+"journal: "+topic+"\n", nil)
	live, err := s.Live()
	if err != nil || strings.Contains(string(live.Editable()[0].Data), "hunter3") {
		t.Fatalf("the console shows the section: %v", err)
	}
	s.samePage(inquiry("home", nil)) // The event share needs the journal, so the draft has inherited it.
	for section, want := range map[string]string{
		"{kafka: {brokers: elsewhere.invalid, topic: t}}": "a draft cannot declare the journal's topic",
		"{keep: '${RECOD_TEST_PASSWORD}'}":                "a draft cannot read the environment",
	} {
		c := s.compare(inquiry("home", nil), "scenes:", "journal: "+section+"\nscenes:")
		if got := fmt.Sprint(c.Errors); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %s", section, got)
		}
	}
}
