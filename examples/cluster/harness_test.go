package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/cmd/recod/cli"
	"github.com/recod/recod/engine"
	"github.com/recod/recod/examples/demo"
	"github.com/recod/recod/internal/testservers"
)

var now = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

// site is the example's rules with one stores file, and the demo's data in those stores.
type site struct {
	rules []string
	data  string
	files []demo.SourceData
	log   []byte
}

// newSite must be called in the root of the repository, with the servers' addresses in the environment.
func newSite(t testing.TB, storesFile string) *site {
	s := &site{rules: append(ruleFiles[:2:2], storesFile), data: t.TempDir()}
	s.files, s.log = demo.Generate(now)
	s.load(t)
	s.build(t)
	s.run(t, "", "bloom", "rebuild", "personalised")
	return s
}

// with returns the same site, with all that matches a pattern replaced in a copy of its stores file.
func (s *site) with(t testing.TB, pattern, replacement string) *site {
	text, err := os.ReadFile(s.rules[2])
	must(t, err)
	edited := regexp.MustCompile(pattern).ReplaceAll(text, []byte(replacement))
	if bytes.Equal(edited, text) {
		t.Fatalf("the stores file has no %q", pattern)
	}
	other := &site{rules: append(s.rules[:2:2], filepath.Join(t.TempDir(), "stores.yaml")), data: s.data, files: s.files, log: s.log}
	must(t, os.WriteFile(other.rules[2], edited, 0o600))
	return other
}

// load loads the named sources, or all.
func (s *site) load(t testing.TB, sources ...string) {
	for _, file := range s.files {
		if sources == nil || slices.Contains(sources, file.Source) {
			s.run(t, string(file.CSV), "load", file.Source, "-")
		}
	}
}

// build builds the named sources, or all.
func (s *site) build(t testing.TB, sources ...string) {
	s.run(t, string(s.log), append([]string{"build", "-"}, sources...)...)
}

// run returns a command's output. It has a few tries: on a busy machine, HBase can outlast its timeout.
func (s *site) run(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	for _, file := range s.rules {
		args = append(args, "-r", file)
	}
	for tries := 1; ; tries++ {
		var output strings.Builder
		if cli.Run(append(args, "--data", s.data), strings.NewReader(stdin), &output, &output) == 0 {
			return output.String()
		} else if tries == 5 {
			t.Fatalf("recod %s:\n%s", args, output.String())
		}
	}
}

func (s *site) open(t testing.TB) *engine.Engine {
	e, err := engine.Open(engine.Options{Rules: s.rules, DataDir: s.data, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// rows returns the rows of a source's file, without its header.
func (s *site) rows(t testing.TB, source string) [][]string {
	text := s.log // whose rows start as a history's would
	if source != "history" {
		text = s.files[slices.IndexFunc(s.files, func(f demo.SourceData) bool { return f.Source == source })].CSV
	}
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	must(t, err)
	return rows[1:]
}

// allRequests returns one for each scene from each user, and from some strangers. Where it can, the
// video being watched is one with a block list.
func (s *site) allRequests(t testing.TB) (requests []engine.Request) {
	dirty := s.rows(t, "dirty_videos")
	for uid := 1; uid <= demo.Users+20; uid++ {
		vid := "v" + strconv.Itoa(uid)
		if uid%2 == 0 {
			vid = dirty[uid/2%len(dirty)][0]
		}
		requests = append(requests, ask("home", "uid", strconv.Itoa(uid)), ask("watch_next", "uid", strconv.Itoa(uid), "vid", vid))
	}
	return append(requests, ask("home", "passport", "user7@example.com", "region", "us"), ask("home", "yyid", "yy0008"), ask("home"))
}

func ask(scene string, namesAndValues ...string) engine.Request {
	request := engine.Request{Scene: scene, Params: map[string]any{}, Seed: new(uint64(1)), Now: now}
	for pair := range slices.Chunk(namesAndValues, 2) {
		request.Params[pair[0]] = pair[1]
	}
	return request
}

// wholePage asks until the page is not degraded, and returns its items as JSON.
func wholePage(t testing.TB, e *engine.Engine, request engine.Request) string {
	var items []byte
	testservers.Eventually(t, "a page is whole", func() bool {
		page, err := e.Recommend(t.Context(), request)
		if err == nil && page.Degraded == nil {
			items, _ = json.Marshal(page.Items)
		}
		return items != nil
	})
	return string(items)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
