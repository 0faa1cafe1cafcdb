package cli

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// The test binary stands in for recod where a test needs a process to signal.
func TestMain(m *testing.M) {
	if os.Getenv("RECOD_TEST_AS_MAIN") != "" {
		os.Exit(Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

const siteRules = `
params: {passport: text, uid: text, skip: list}
stores: {local: {size: 4MiB}}
defaults: {tiers: [{store: local, ttl: 50ms}, embedded]}
sources:
  account: {type: text, key: "uk_{params.passport}"}
  ukey: {value: account ?? params.uid}
  history: {type: list, key: "his_{ukey}"}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {title: text}}
scenes:
  home:
    timeout: 1m
    recall: [hot]
    merge: sum
    never: [history, params.skip]
    fields: {title: video.title}
`

// site is a directory of rules and one of data.
type site struct {
	t           *testing.T
	rules, data string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", siteRules)
	s.load("account", "key,value\nann,7\n")
	s.load("history", "key,item\n7,b\n")
	s.load("hot", "item,score\na,3\nb,2\nc,1\n")
	s.load("video", "key,title\na,追剧\nc,<b>C</b>\n")
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// save writes a rule file as editors do: a new file, renamed over the old.
func (s *site) save(name, text string) {
	draft := filepath.Join(s.rules, ".draft")
	s.must(os.WriteFile(draft, []byte(text), 0o600))
	s.must(os.Rename(draft, filepath.Join(s.rules, name)))
}

func (s *site) run(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	status = Run(append(args, "-r", s.rules, "--data", s.data), strings.NewReader(stdin), &out, &errs)
	return status, out.String(), errs.String()
}

func (s *site) load(source, csv string) {
	s.t.Helper()
	if status, _, stderr := s.run(csv, "load", source, "-"); status != 0 {
		s.t.Fatal(stderr)
	}
}

// expect runs a command line that must succeed, and whose output must contain want.
func (s *site) expect(line, want string) {
	s.t.Helper()
	if status, stdout, stderr := s.run("", strings.Fields(line)...); status != 0 || !strings.Contains(stdout, want) {
		s.t.Errorf("recod %s: status %d\n%s%s\nwant:\n%s", line, status, stdout, stderr, want)
	}
}

// expectOn runs a command line on a file, and checks its status and what it prints.
func (s *site) expectOn(file, line string, wantStatus int, want string) {
	s.t.Helper()
	if status, stdout, stderr := s.run(file, strings.Fields(line)...); status != wantStatus || !strings.Contains(stdout+stderr, want) {
		s.t.Errorf("recod %s: status %d\n%s%s\nwant %d and:\n%s", line, status, stdout, stderr, wantStatus, want)
	}
}

func (s *site) expectFailure(line string, wantStatus int, want string) {
	s.t.Helper()
	s.expectOn("", line, wantStatus, want)
}

// daemon is a recod process that listens on free loopback ports.
type daemon struct {
	t             *testing.T
	process       *exec.Cmd
	public, admin string
	exited        chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

var serving = regexp.MustCompile(`msg=serving listen=(\S+) admin=(\S+)`)

func start(t *testing.T, args ...string) *daemon {
	t.Helper()
	return startIn(t, nil, args...)
}

// startIn is like start, with further environment variables.
func startIn(t *testing.T, env []string, args ...string) *daemon {
	t.Helper()
	d := &daemon{t: t, exited: make(chan struct{})}
	d.process = exec.CommandContext(t.Context(), os.Args[0], append(args, "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")...)
	d.process.Env = append(append(os.Environ(), env...), "RECOD_TEST_AS_MAIN=1")
	output, err := d.process.StdoutPipe()
	d.process.Stderr = d.process.Stdout
	if err == nil {
		err = d.process.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(d.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			d.mu.Lock()
			d.output.WriteString(lines.Text() + "\n")
			d.mu.Unlock()
		}
		_ = d.process.Wait()
	}()
	t.Cleanup(func() { <-d.exited })
	d.awaitOutput("msg=serving")
	addresses := serving.FindStringSubmatch(d.printed())
	d.public, d.admin = "http://"+addresses[1], "http://"+addresses[2]
	return d
}

// serve starts a daemon that has no drain delay, unless the flags give one.
func (s *site) serve(flags ...string) *daemon {
	return start(s.t, append([]string{"serve", "-r", s.rules, "--data", s.data, "--drain-delay", "0"}, flags...)...)
}

func (d *daemon) printed() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.output.String()
}

// eventually waits for something that is sure to happen; the time allowed only keeps a failure from hanging.
func (d *daemon) eventually(what string, holds func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("gave up waiting for %s; the daemon printed:\n%s", what, d.printed())
		}
	}
}

func (d *daemon) awaitOutput(text string) {
	d.t.Helper()
	d.eventually(text, func() bool { return strings.Contains(d.printed(), text) })
}

// fetch makes a request, with headers given as name, value.
func (d *daemon) fetch(method, url, body string, header ...string) (status int, contentType, text string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		d.t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, response.Header.Get("Content-Type"), string(data)
}

// idMember matches the id of an item, and not that of its page.
var idMember = regexp.MustCompile(`\{"id":"([^"]*)"`)

func idsIn(page string) string {
	var ids []string
	for _, match := range idMember.FindAllStringSubmatch(page, -1) {
		ids = append(ids, match[1])
	}
	return strings.Join(ids, " ")
}

// page returns the ids that a scene, with its query string, gives.
func (d *daemon) page(scene string) string {
	d.t.Helper()
	status, _, text := d.fetch("GET", d.public+"/v1/recommend/"+scene, "")
	if status != http.StatusOK {
		d.t.Fatalf("%s: %d %s", scene, status, text)
	}
	return idsIn(text)
}

func (d *daemon) awaitPage(want string) {
	d.t.Helper()
	d.eventually("the page "+want, func() bool { return d.page("home") == want })
}
