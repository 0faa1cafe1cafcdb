package journal

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var declared = []*plan.Param{
	{Name: "uid", Type: value.TextType, Default: value.Missing(value.TextType)},
	{Name: "site", Type: value.TextType, Default: value.Value{Text: "main"}},
	{Name: "seconds", Type: value.NumberType, Default: value.Missing(value.NumberType)},
	{Name: "kids", Type: value.FlagType, Default: value.Missing(value.FlagType)},
	{Name: "skip", Type: value.ListType, Default: value.Missing(value.ListType)},
}

type params = map[string]any

// site is a data directory, with the metrics and the log of its journals.
type site struct {
	testing.TB
	dir     string
	metrics *metrics.Set

	mu  sync.Mutex
	log strings.Builder
}

func newSite(t testing.TB) *site { return &site{TB: t, dir: t.TempDir(), metrics: metrics.New()} }

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Write adds to the log.
func (s *site) Write(text []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(text)
}

func (s *site) logger() *slog.Logger { return slog.New(slog.NewTextHandler(s, nil)) }

func (s *site) open(keep time.Duration) *Journal {
	return Open(Options{DataDir: s.dir, Params: declared, Settings: &plan.Journal{Keep: keep}, Logger: s.logger(), Metrics: s.metrics})
}

func (s *site) openServedLog(path string) *ServedLog {
	log, err := OpenServedLog(path, 1, s.dir, s.logger(), prometheus.NewRegistry())
	s.must(err)
	return log
}

func (s *site) counted(result string) int { return int(s.metrics.Snapshot().JournalLines[result]) }

func (s *site) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(Folder(s.dir), pattern))
	s.must(err)
	return paths
}

// save writes a file into the journal's folder, and returns its path.
func (s *site) save(name, text string) string {
	path := filepath.Join(Folder(s.dir), name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o700))
	s.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) text(path string) string {
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

// items returns the items of every line that Read gives, as "a b c".
func (s *site) items(paths ...string) string {
	s.Helper()
	if paths == nil {
		paths = []string{s.dir}
	}
	var items []string
	for line, err := range Read(paths...) {
		s.must(err)
		items = append(items, line.Items...)
	}
	return strings.Join(items, " ")
}

func (s *site) expect(want string, paths ...string) {
	s.Helper()
	if got := s.items(paths...); got != want {
		s.Errorf("the journal has %q, want %q", got, want)
	}
}

func page(uid, item string) *Line {
	return &Line{Time: time.Now(), Scene: "home", Params: params{"uid": uid}, Items: []string{item}}
}

func event(uid, item string) *Line {
	return &Line{Time: time.Now(), Event: "watch", Params: params{"uid": uid}, Items: []string{item}}
}

// encoded returns a line as a journal writes it, some seconds into 2024.
func encoded(second int, l *Line) string {
	text := appendLine(nil, l, declared)
	appendTime(text[:len(lineStart)], time.Date(2024, 1, 1, 0, 0, second, 0, time.UTC))
	return string(text)
}

func finishedName(node int) string { return fmt.Sprintf("20240101T000000.000Z-node%d.jsonl", node) }

func openName(node int) string { return "_" + finishedName(node) + ".open" }
