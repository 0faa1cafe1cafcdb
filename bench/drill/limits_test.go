package drill

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

var memoryCap = flag.Int("cap", 1<<10, "the MiB that each process may have")

// trial is a row of docs/limits.md, or a part of one. Its numbers are those of that page, and not of the code.
type trial struct {
	name          string
	at, past, far int    // the first must work; far is 0 if nothing can be much larger
	refusal       string // what the other two must be told
	slow          bool   // which leaves it to the benchmark
	// try does something of size n. It returns what it was told, unless the outcome is whole.
	try func(s *site, n int) error
}

const (
	kib, mib, gib = 1 << 10, 1 << 20, 1 << 30
	million       = 1_000_000
)

var trials = slices.Concat(requestTrials, dataTrials, ruleTrials, pluginTrials)

func TestLimits(t *testing.T) {
	for _, l := range trials {
		if !l.slow {
			t.Run(l.name, func(t *testing.T) {
				t.Parallel()
				l.run(t, l.at, 0)
				l.run(t, l.past, 0)
			})
		}
	}
}

// BenchmarkLimits adds the slow trials, sizes far past each limit, and a crowd wherever a client can reach the limit.
func BenchmarkLimits(b *testing.B) {
	for _, l := range trials {
		b.Run(l.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op") // which hides it
			for i, n := range []int{l.at, l.past, l.far} {
				if size := []string{"-at", "-past", "-far"}[i]; n > 0 || size != "-far" {
					s := l.run(b, n, crowdSize)
					b.ReportMetric(s.took.Seconds(), "s"+size)
					s.crowd.report(b, size)
				}
			}
		})
	}
}

func newCappedSite(t testing.TB, clients int) *site {
	if _, err := exec.LookPath("prlimit"); err != nil {
		testservers.SkipMissing(t, "prlimit")
	}
	s := newSite(t)
	s.allow(0)
	s.createStore()
	s.clients = clients
	return s
}

func (l trial) run(t testing.TB, n, clients int) *site {
	s := newCappedSite(t, clients)
	switch err := l.try(s, n); {
	case n == l.at && err != nil:
		t.Errorf("%d does not work: %.400v", n, err)
	case n != l.at && (err == nil || !strings.Contains(err.Error(), l.refusal) || strings.Contains(err.Error(), "goroutine ")):
		t.Errorf("%d is not refused with %q: %.400v", n, l.refusal, err)
	}
	return s
}

// createStore makes the embedded store, which the commands that only read refuse to do.
func (s *site) createStore() {
	s.rules("")
	s.load("history", strings.NewReader("key,item\nnobody,a\n"))
	s.must(errors.Join(os.Remove(s.path("shared.yaml")), os.Remove(s.path("site.yaml"))))
}

func (s *site) timeFrom(began time.Time) { s.took = time.Since(began) }

// allow caps each process, at so many bytes more than usual. The cap counts all that is writable, even if
// it is untouched, but not the addresses that Go only reserves.
func (s *site) allow(more int) {
	s.recod = []string{"prlimit", fmt.Sprint("--data=", *memoryCap*mib+more), *recod}
}

// rules saves these, after some that the trials share.
func (s *site) rules(format string, args ...any) *site {
	s.save("shared.yaml", `
params: {uid: text, ids: list}
sources:
  hot: {type: list, key: hot}
  history: {type: list, key: "his_{params.uid}"}
  video: {type: record, key: "v_{item.id}", fields: {title: text, tags: list, vec: vector}}
events: {watch: {prepend: history}}
scenes: {home: {timeout: 1m, recall: [{name: given, from: params.ids}, hot]}}
`)
	s.save("site.yaml", fmt.Sprintf(format, args...))
	return s
}

// run returns what a command prints. If it fails, or does not print what is wanted, that is its error.
func (s *site) run(line string, stdin io.Reader, want string) error {
	began := time.Now()
	command := s.command(line)
	command.Stdin = stdin
	output, err := command.CombinedOutput()
	s.timeFrom(began)
	err = wanting(want)(string(output), err)
	if args, isQuery := strings.CutPrefix(line, "query "); isQuery && s.clients > 0 {
		s.queryFromCrowd(strings.Fields(args), want, err == nil)
	}
	return err
}

func wanting(want string) func(text string, err error) error {
	return func(text string, err error) error {
		if err != nil || !strings.Contains(text, want) || strings.Contains(text, `"degraded"`) {
			return errors.Join(err, errors.New(text))
		}
		return nil
	}
}

func (s *site) load(source string, file io.Reader) *site {
	s.Helper()
	s.must(s.run("load "+source+" -", file, "loaded"))
	return s
}

// serve gives try a daemon, which must still be serving afterwards.
func (s *site) serve(try func(d *daemon) error) error {
	d := s.startDaemon()
	defer d.kill()
	<-d.ready
	defer s.timeFrom(time.Now())
	outcome := try(d)
	if _, err := s.fetch("GET", d.admin, "/readyz", nil); err != nil {
		d.kill()
		s.Errorf("the daemon has stopped: %v\n%.600s", err, &d.log)
	}
	return outcome
}

// generated is a file of n pieces that is made as it is read, so that it can be larger than memory.
type generated struct {
	rest  string
	i, n  int
	piece func(i int) string
}

func (g *generated) Read(p []byte) (read int, err error) {
	for read < len(p) && (g.rest != "" || g.i < g.n) {
		if g.rest == "" {
			g.rest, g.i = g.piece(g.i), g.i+1
		}
		n := copy(p[read:], g.rest)
		g.rest, read = g.rest[n:], read+n
	}
	if read == 0 {
		return 0, io.EOF
	}
	return read, nil
}

// rows is a header, and n rows that have their number for %[1]d.
func rows(header, format string, n int) io.Reader {
	return &generated{rest: header + "\n", n: n, piece: func(i int) string { return fmt.Sprintf(format+"\n", i) }}
}

// padded is a text with n bytes of a's in place of its *.
func padded(text string, n int) io.Reader {
	before, after, _ := strings.Cut(text, "*")
	block := strings.Repeat("a", 4*kib)
	blocks := &generated{rest: before + block[:n%len(block)], n: n / len(block), piece: func(int) string { return block }}
	return io.MultiReader(blocks, strings.NewReader(after))
}

// numbered joins n texts that have their number for %[1]d.
func numbered(format, separator string, n int) string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(texts, separator)
}
