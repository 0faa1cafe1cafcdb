package drill

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// site is a directory in which recod runs, with its rules and data.
type site struct {
	testing.TB
	recod []string // the command
	dir   string
	took  time.Duration // by the latest command, or the latest use of a daemon

	clients int // in a crowd; 0 for none
	crowd   crowdResult
}

func newSite(t testing.TB) *site { return &site{TB: t, recod: []string{*recod}, dir: t.TempDir()} }

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) save(name, text string) { s.must(os.WriteFile(s.path(name), []byte(text), 0o600)) }

const database = "recod-data/embedded.db"

func (s *site) command(line string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), s.recod[0], append(s.recod[1:len(s.recod):len(s.recod)], strings.Fields(line)...)...)
	command.Dir = s.dir
	return command
}

// daemon is a recod serve on free loopback ports.
type daemon struct {
	*exec.Cmd
	public, admin string        // which are empty if it ended first
	ready         chan struct{} // closed once they are known
	ended         chan struct{}
	log           strings.Builder // to be read once it has ended
}

var serving = regexp.MustCompile(`msg=serving listen=(\S+) admin=(\S+)`)

func (s *site) startDaemon() *daemon {
	d := &daemon{Cmd: s.command("serve --create --listen 127.0.0.1:0 --admin 127.0.0.1:0 --max-wait 1m --drain-delay 0 --request-memory 256MiB"), ready: make(chan struct{}), ended: make(chan struct{})}
	output, err := d.StderrPipe()
	s.must(err)
	s.must(d.Start())
	go func() {
		defer close(d.ended)
		lines := bufio.NewScanner(io.TeeReader(output, &d.log))
		for d.public == "" && lines.Scan() {
			if addresses := serving.FindStringSubmatch(lines.Text()); addresses != nil {
				d.public, d.admin = addresses[1], addresses[2]
			}
		}
		close(d.ready)
		_, _ = io.Copy(&d.log, output)
		_ = d.Wait() // which ProcessState tells of
	}()
	s.Cleanup(d.kill)
	return d
}

func (d *daemon) kill() {
	_ = d.Process.Kill() // which fails only if it has ended
	<-d.ended
}

// fetch returns the body of an answer. One that is no success is an error.
func (s *site) fetch(method, address, target string, body io.Reader) (string, error) {
	request, err := http.NewRequestWithContext(s.Context(), method, "http://"+address+target, body)
	if err != nil {
		return "", err
	}
	return textOf(http.DefaultClient.Do(request)) //nolint:bodyclose // textOf does.
}

func textOf(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", noAnswerError{err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode/100 != 2 {
		return "", fmt.Errorf("%d %s", response.StatusCode, text)
	}
	return string(text), err
}
