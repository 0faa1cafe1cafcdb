package bench

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

// site is a build of recod, with rules and a data directory.
type site struct {
	t                    testing.TB
	program, rules, data string
}

// newSite copies the rule files that match a pattern.
func newSite(t testing.TB, files fs.FS, pattern string) *site {
	s := &site{t: t, program: *recod, rules: t.TempDir(), data: t.TempDir()}
	if s.program == "" {
		s.program = plugintest.Program(t, "cmd/recod")
	}
	names, err := fs.Glob(files, pattern)
	must(t, err)
	for _, name := range names {
		text, err := fs.ReadFile(files, name)
		must(t, err)
		s.save(name, string(text))
	}
	return s
}

// save replaces a rule file at once, since a daemon may be reading it.
func (s *site) save(name, text string) {
	draft := filepath.Join(s.rules, ".draft")
	must(s.t, os.WriteFile(draft, []byte(text), 0o600))
	must(s.t, os.Rename(draft, filepath.Join(s.rules, name)))
}

// edit replaces a text that a rule file must have exactly once.
func (s *site) edit(name, from, to string) {
	text, err := os.ReadFile(filepath.Join(s.rules, name))
	must(s.t, err)
	if n := strings.Count(string(text), from); n != 1 {
		s.t.Fatalf("%s has %q %d times", name, from, n)
	}
	s.save(name, strings.Replace(string(text), from, to, 1))
}

func (s *site) command(args ...string) []string {
	return append([]string{s.program, "-r", s.rules, "--data", s.data}, args...)
}

func (s *site) run(args ...string) { plugintest.Run(s.t, nil, s.command(args...)...) }

// serve starts the daemon, which is to be asked for some paths.
func (s *site) serve(ask paths, flags ...string) *server {
	public, admin := testservers.FreeAddress(), testservers.FreeAddress()
	// The load shares the processors, and the daemon must not take that for its own overload. It still checks.
	command := s.command("serve", "--listen", public, "--admin", admin, "--max-wait", "30s", "--drain-delay", "0")
	return start(s.t, public, admin, "/readyz", ask, append(command, flags...))
}
