package cli

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func (d *daemon) send(signal os.Signal) {
	d.t.Helper()
	if err := d.process.Process.Signal(signal); err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemon) awaitCleanExit() {
	d.t.Helper()
	d.awaitOutput("stopping")
	<-d.exited
	if !d.process.ProcessState.Success() {
		d.t.Errorf("the daemon ended with %v:\n%s", d.process.ProcessState, d.printed())
	}
}

func TestADrainingDaemonIsUnreadyAndServesUntilASecondSignal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.serve("--drain-delay", "1h")
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(d.public, "http://"))
	s.must(err)
	defer connection.Close()
	answers := bufio.NewReader(connection)
	ask := func() (page string, closes bool) {
		_, _ = io.WriteString(connection, "GET /v1/recommend/home HTTP/1.1\r\nHost: x\r\n\r\n")
		response, err := http.ReadResponse(answers, nil)
		s.must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		s.must(err)
		return idsIn(string(body)), response.Close
	}
	if _, closes := ask(); closes {
		t.Error("the connection is not kept alive before the drain")
	}

	d.send(syscall.SIGTERM)
	d.awaitOutput("draining")
	for probe, want := range map[string]int{"/readyz": 503, "/healthz": 200} {
		if status, _, _ := d.fetch("GET", d.admin+probe, ""); status != want {
			t.Errorf("%s is %d, want %d", probe, status, want)
		}
	}
	if page, closes := ask(); page != "a b c" || !closes {
		t.Errorf("the idle connection gets the page %q, and is told to close: %t", page, closes)
	}
	if page := d.page("home"); page != "a b c" {
		t.Errorf("a new connection gets the page %q", page)
	}
	d.send(syscall.SIGTERM)
	d.awaitCleanExit()
}

func TestCtrlCSkipsTheDrain(t *testing.T) {
	t.Parallel()
	d := newSite(t).serve("--drain-delay", "1h")
	d.send(os.Interrupt)
	d.awaitCleanExit()
}

func TestANegativeDrainDelayIsRefused(t *testing.T) {
	t.Parallel()
	newSite(t).expectFailure("serve --drain-delay -1s", exitUsage, "--drain-delay must be at least 0")
}

// The clients stand for a balancer that never retries. They use a node until its readiness check has failed twice.
// Their requests are POSTs, which Go's client does not send again if a connection breaks.
func TestNoRequestFailsBehindAReadinessCheckWithTheDefaultDrain(t *testing.T) {
	t.Parallel()
	const clients, checkInterval = 4, 100 * time.Millisecond
	s := newSite(t)
	leaving := start(t, "serve", "-r", s.rules, "--data", s.data, "--max-wait", "0")
	staying := s.serve("--max-wait", "0")
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	var target atomic.Pointer[daemon]
	target.Store(leaving)
	var served, servedInDrain atomic.Int64
	var done atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer done.Store(true)
	for range clients {
		load.Go(func() {
			for !done.Load() {
				closes, err := postForPage(t, client, target.Load().public)
				if err != nil {
					t.Error(err)
					return
				}
				served.Add(1)
				if closes {
					servedInDrain.Add(1)
				}
				time.Sleep(time.Millisecond) // leaves the processors to the other tests
			}
		})
	}
	leaving.eventually("the load has begun", func() bool { return served.Load() > 100 || t.Failed() })

	leaving.send(syscall.SIGTERM)
	for failures := 0; failures < 2; time.Sleep(checkInterval) {
		if status, _, _ := leaving.fetch("GET", leaving.admin+"/readyz", ""); status != http.StatusOK {
			failures++
		}
	}
	target.Store(staying)
	leaving.awaitCleanExit()
	if servedInDrain.Load() == 0 {
		t.Error("no request was served during the drain")
	}
}

// postForPage asks for the home page, and reports whether the answer closes the connection.
func postForPage(t *testing.T, client *http.Client, node string) (closes bool, err error) {
	request, err := http.NewRequestWithContext(t.Context(), "POST", node+"/v1/recommend/home", strings.NewReader("{}"))
	if err != nil {
		return false, err
	}
	response, err := client.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && idsIn(string(body)) != "a b c" {
		err = fmt.Errorf("the answer is %s: %s", response.Status, body)
	}
	return response.Close, err
}
