package cli

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
)

func TestTheGuides(t *testing.T) {
	t.Parallel()
	pages, _ := fs.Glob(os.DirFS(root), "docs/guides/*.md")
	if len(pages) == 0 {
		t.Fatal("there are no guides")
	}
	for _, page := range pages {
		t.Run(path.Base(page), func(t *testing.T) {
			t.Parallel()
			followPage(t, readDoc(t, page), isWholeOutput)
		})
	}
}

func TestTheGuideToKindsShowsTheExample(t *testing.T) {
	for _, block := range fencedBlock.FindAllStringSubmatch(readDoc(t, "docs/guides/adding-a-kind.md"), -1) {
		language, name, text := block[1], block[2], block[3]
		if language == "go" && !strings.HasSuffix(readDoc(t, "examples/kinds/"+name), text) {
			t.Errorf("the guide's %s differs from the example's", name)
		}
	}
}

func TestTheExampleInTheREADME(t *testing.T) {
	t.Parallel()
	_, rest, _ := strings.Cut(readDoc(t, "README.md"), "\n## A short example\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	followPage(t, section, isWholeOutput)
}

// isWholeOutput reports whether shown is all that was printed. In shown, … stands for one word or number,
// so it cannot hide an item that should not be on a page.
func isWholeOutput(printed, shown string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), "…", `[\pL\pN.]+`)
	return regexp.MustCompile("^" + pattern + "$").MatchString(printed)
}

// fencedBlock matches a code block, and captures its language, the label after the language, and its text.
var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*) ?([^\n]*)\n(.*?)^```")

// daemonCommand matches a block that only starts a daemon.
var daemonCommand = regexp.MustCompile(`^recod (serve|demo( --visits \d+)?)\n$`)

// optionalTool matches a command that needs a program which a machine with only Go may lack.
var optionalTool = regexp.MustCompile(`(?m)^(curl|make|kcat)\b`)

// followPage takes the Markdown of a page, and does what the page tells its reader to do, starting in an empty folder.
// The first line of each code block says what the block is:
//
//	sh               commands that must succeed; `recod serve` or `recod demo` alone starts a daemon, in place of any other
//	sh fails         commands that must fail
//	sh after-ctrl-c  commands to run once the daemon has been stopped
//	sh repeated      commands to run again and again, until they print the text of the next block
//	text             what the last commands must have printed, as judged by matches
//	diff FILE        an edit to FILE
//	LANGUAGE FILE    the whole of FILE
func followPage(t *testing.T, page string, matches func(printed, shown string) bool) {
	r := newReader(t)
	if strings.Contains(page, "$KAFKA_BROKERS") {
		r.startStack()
	}
	outputs := 0
	blocks := fencedBlock.FindAllStringSubmatch(page, -1)
	for i, block := range blocks {
		language, label, text := block[1], block[2], block[3]
		switch {
		case language == "sh" && daemonCommand.MatchString(text):
			r.startDaemon(strings.Fields(text)[1:])
		case language == "sh" && label == "repeated" && i+1 < len(blocks):
			r.repeat(text, func() bool { return matches(r.printed, blocks[i+1][3]) })
		case language == "sh" && (label == "" || label == "fails"):
			r.run(text, label == "fails")
		case language == "sh" && label == "after-ctrl-c":
			r.stopDaemon()
			r.run(text, false)
		case language == "text":
			outputs++
			if !matches(r.printed, text) {
				t.Errorf("the page shows\n%sbut this was printed:\n%s", text, r.printed)
			}
		case language == "diff":
			r.edit(label, text)
		case label != "":
			r.write(label, text)
		default:
			t.Fatalf("this block is not a command, an output or a named file:\n%s", block[0])
		}
	}
	if outputs == 0 {
		t.Error("the page shows no output to compare")
	}
}

// reader is the state of someone who follows a page of the docs at a terminal.
type reader struct {
	t       *testing.T
	bin     string   // holds the recod command
	home    string   // the folder that the reader starts in, and runs daemons in
	dir     string   // the working directory
	daemon  *daemon  // nil until the page starts a daemon
	env     []string // the variables that the page expects to be set
	printed string   // the output of the last block of commands
}

func newReader(t *testing.T) *reader {
	r := &reader{t: t, bin: t.TempDir(), home: t.TempDir()}
	r.dir = r.home
	script := "#!/bin/sh\nRECOD_TEST_AS_MAIN=1 exec " + shellescape.Quote(os.Args[0]) + ` "$@"`
	r.must(os.WriteFile(filepath.Join(r.bin, "recod"), []byte(script), 0o700))
	return r
}

// startStack starts the database and the broker that a page expects its reader to have.
func (r *reader) startStack() {
	postgres := testservers.For(r.t, testservers.PostgreSQL)
	broker := testservers.For(r.t, testservers.Kafka)
	r.must(broker.CreateTopic("watches", 3))
	r.must(os.Symlink(filepath.Join(postgres.Bin, "psql"), filepath.Join(r.bin, "psql")))
	r.env = []string{"DATABASE_URL=" + postgres.URL, "KAFKA_BROKERS=" + broker.Address}
}

func (r *reader) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// startDaemon runs `recod serve` or `recod demo` on free ports, with the rules and data of the reader's first folder.
func (r *reader) startDaemon(args []string) {
	if r.daemon != nil {
		r.stopDaemon()
	}
	args = append(args, "--data", filepath.Join(r.home, "recod-data"))
	if args[0] == "serve" {
		args = append(args, "-r", r.home)
	}
	r.daemon = startIn(r.t, r.env, args...)
}

func (r *reader) stopDaemon() {
	r.must(r.daemon.process.Process.Signal(os.Interrupt))
	<-r.daemon.exited
	r.daemon = nil
}

// repeat runs a block of commands until done. The time allowed only keeps a failure from hanging.
func (r *reader) repeat(commands string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); {
		r.run(commands, false)
		if done() {
			return
		}
		time.Sleep(3 * time.Second) // to leave the processors to the daemon
	}
}

// run runs a block of commands in a shell, which stops at the first command that fails.
func (r *reader) run(commands string, wantFailure bool) {
	for _, tool := range optionalTool.FindAllString(commands, -1) {
		if _, err := exec.LookPath(tool); err != nil {
			testservers.SkipMissing(r.t, tool)
		}
	}
	if strings.HasPrefix(commands, "python3 ") {
		testservers.NeedPython(r.t, "lightgbm", "xgboost", "pandas", "pyarrow")
	}
	if strings.Contains(commands, "--lang python") {
		plugintest.Need(r.t, "python")
	}
	// The next block starts in the directory where this block ends.
	dirFile := filepath.Join(r.bin, "dir")
	script := "trap " + shellescape.Quote("pwd >"+shellescape.Quote(dirFile)) + " EXIT\n" + r.withRealAddress(commands)
	checkout, err := filepath.Abs(root)
	r.must(err)
	shell := exec.CommandContext(r.t.Context(), "sh", "-ec", script)
	shell.Dir = r.dir
	// The tests' own GOFLAGS may have -race, which a WASM plugin cannot be built with.
	shell.Env = append(os.Environ(), "PATH="+r.bin+":"+os.Getenv("PATH"), "GOFLAGS=", "no_proxy=127.0.0.1", "RECOD="+checkout)
	shell.Env = append(shell.Env, r.env...)
	output, err := shell.CombinedOutput()
	r.printed = string(output)
	if failed := err != nil; failed != wantFailure {
		r.t.Fatalf("%sgave the error %v, and printed:\n%s", commands, err, r.printed)
	}
	dir, err := os.ReadFile(dirFile)
	r.must(err)
	r.dir = strings.TrimSuffix(string(dir), "\n")
}

// withRealAddress replaces the default addresses in commands with the addresses of the page's own daemon.
func (r *reader) withRealAddress(commands string) string {
	const public, admin = "http://127.0.0.1:8080", "http://127.0.0.1:8081"
	addresses := strings.Count(commands, public) + strings.Count(commands, admin)
	if strings.Count(commands, "curl ") != addresses {
		r.t.Fatalf("each curl command must ask %s or %s:\n%s", public, admin, commands)
	}
	if addresses == 0 {
		return commands
	}
	if r.daemon == nil {
		r.t.Fatalf("no daemon has been started for:\n%s", commands)
	}
	return strings.NewReplacer(public, r.daemon.public, admin, r.daemon.admin).Replace(commands)
}

func (r *reader) write(name, text string) {
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

// edit applies a diff, whose old lines must be in the file exactly once.
func (r *reader) edit(name, diff string) {
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	r.must(err)
	before := sideOf(diff, '-')
	if strings.Count(string(text), before) != 1 {
		r.t.Fatalf("%s does not have this once:\n%s", name, before)
	}
	r.write(name, strings.Replace(string(text), before, sideOf(diff, '+'), 1))
}

// sideOf returns the old text of a diff for the mark '-', and the new text for '+'.
func sideOf(diff string, mark byte) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] == ' ' || line[0] == mark {
			text.WriteString(line[1:])
		}
	}
	return text.String()
}
