package engine_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/testservers"
)

const savingRules = `
params: {uid: text}
stores: {local: {save_every: 1h, %s}, dead: {type: memcached, servers: %q}}
sources:
  history: {type: list, key: "his_{params.uid}", tiers: [{store: local, ttl: %s}, embedded]}
  %s
events: {watch: {prepend: history}}
scenes: {home: {timeout: 1m, recall: [history]}}
`

// savingSite keeps its cache on disk.
type savingSite struct{ *site }

func newSavingSite(t *testing.T, options string) savingSite {
	s := savingSite{&site{t: t, path: filepath.Join(t.TempDir(), "site.yaml")}}
	s.edit(options, "10m", "")
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s savingSite) edit(options, ttl, source string) {
	s.save(fmt.Sprintf(savingRules, options, testservers.FreeAddress(), ttl, source))
}

func (s savingSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s savingSite) start() {
	var err error
	s.Engine, err = engine.Open(engine.Options{Rules: []string{s.path}, DataDir: filepath.Dir(s.path), Logger: slog.New(slog.DiscardHandler)})
	s.must(err)
}

func (s savingSite) stop() { s.must(s.Close()) }

func (s savingSite) watch(item string) {
	s.must(s.Record(s.t.Context(), engine.Event{Name: "watch", Item: item, Params: map[string]any{"uid": "7"}}))
}

func (s savingSite) file(name string) string {
	data, err := os.ReadFile(filepath.Join(filepath.Dir(s.path), name))
	s.must(err)
	return string(data)
}

func TestAReloadDoesNotBringBackASavedCache(t *testing.T) {
	s := newSavingSite(t, "size: 4MiB")
	s.watch("a")
	s.ask("uid=7")
	s.stop()
	s.start()
	s.watch("b")
	s.edit("size: 8MiB", "10m", "")
	s.must(s.Reload(t.Context()))
	if got := s.ask("uid=7"); got != "b a" {
		t.Errorf("the page is %q", got)
	}
}

func TestRefusedRulesDoNotShortenTheCache(t *testing.T) {
	s := newSavingSite(t, "size: 4MiB")
	for user := range 50 {
		s.ask(fmt.Sprint("uid=", user))
	}
	s.edit("size: 4MiB", "1ms", "other: {type: list, key: other, tiers: [dead]}")
	if s.Reload(t.Context()) == nil {
		t.Fatal("rules with a dead store were taken")
	}
	s.stop()
	if len(s.file("local.cache")) < 50*16 {
		t.Errorf("the saved cache is %q", s.file("local.cache"))
	}
}

func TestASavedCacheReplacesNoOtherFile(t *testing.T) {
	s := newSavingSite(t, "path: site.yaml")
	before := s.file("site.yaml")
	s.stop()
	if s.file("site.yaml") != before {
		t.Error("the file was replaced")
	}
}

func TestACacheIsNotSavedWithWhatAnEditTookOutOfIt(t *testing.T) {
	s := newSavingSite(t, "size: 8MiB")
	s.edit("size: 8MiB", "10m", "other: {type: list, key: other, tiers: [{store: local, ttl: 1m}, embedded]}")
	s.must(s.Reload(t.Context()))
	s.watch("a")
	s.expect("a", "uid=7")
	cached := s.file("site.yaml")
	s.reload(strings.Replace(cached, "{store: local, ttl: 10m}, ", "", 1))
	s.watch("b")
	s.stop()
	s.save(cached)
	s.start()
	s.expect("b a", "uid=7")
}
