package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

// server is a running daemon or baseline, as seen from outside.
type server struct {
	t             testing.TB
	public, admin string
	pid           string
	process       *testservers.Process
	ask           paths
	asked         int // so that each turn goes on where the last ended
}

// paths appends the path of the nth request to a buffer.
type paths func(buffer []byte, n int) []byte

// byUser goes round the users in steps of a prime, so that each comes once before any comes again.
func byUser(scene string, first, users int) paths {
	prefix := "/v1/recommend/" + scene + "?uid="
	return func(buffer []byte, n int) []byte {
		return strconv.AppendInt(append(buffer, prefix...), int64(first+n*7919%users), 10)
	}
}

func start(t testing.TB, public, admin, probe string, ask paths, command []string) *server {
	s := &server{t: t, public: public, admin: admin, ask: ask}
	s.process = testservers.For(t, func(dir string) (*testservers.Process, error) {
		return testservers.HTTP(dir, admin, probe, append([]string{"sh", "-c", `echo $$; exec "$@"`, "sh"}, command...)...)
	})
	s.pid, _, _ = strings.Cut(s.process.Log(), "\n")
	return s
}

// check stops a case whose load has failed, with the causes from the server's log.
func (s *server) check(err error) {
	if err != nil {
		said := s.process.Log()
		s.t.Fatalf("%v\nthe server's log ends:\n%s", err, said[max(0, len(said)-1000):])
	}
}

func (s *server) fetch(method, address, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: *roundTime + time.Minute}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return body, err
}

func (s *server) get(address, path string) []byte {
	body, err := s.fetch(http.MethodGet, address, path)
	must(s.t, err)
	return body
}

// ids returns those of the nth request's page.
func (s *server) ids(n int) (ids []string) {
	var page struct{ Items []struct{ ID string } }
	must(s.t, json.Unmarshal(s.get(s.public, string(s.ask(nil, n))), &page))
	for _, item := range page.Items {
		ids = append(ids, item.ID)
	}
	return ids
}

// metric returns the sum of the series that have some labels, given as name="value". There must be one.
func (s *server) metric(name string, labels ...string) (sum float64) {
	found := false
	for line := range strings.Lines(string(s.get(s.admin, "/metrics"))) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if (strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")) && !slices.ContainsFunc(labels, lacks) {
			sum, found = sum+s.number(line[strings.LastIndexByte(line, ' '):]), true
		}
	}
	if !found {
		s.t.Fatalf("there is no metric %s with %v", name, labels)
	}
	return sum
}

// reads returns how many keys a store has had for the daemon.
func (s *server) reads(store string, labels ...string) float64 {
	return s.metric("recod_source_reads_total", append(labels, `tier="`+store+`"`, `result="hit"`)...)
}

func (s *server) number(text string) float64 {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	must(s.t, err)
	return x
}

// wordsAfter returns those that follow a mark in a file.
func wordsAfter(t testing.TB, file, mark string) []string {
	text, err := os.ReadFile(file)
	must(t, err)
	_, rest, _ := strings.Cut(string(text), mark)
	return strings.Fields(rest)
}

const mib = 1 << 20

// memory returns the bytes of VmRSS, which it has now, or VmHWM, the most that it has had.
func (s *server) memory(field string) float64 {
	return s.number(wordsAfter(s.t, "/proc/"+s.pid+"/status", field+":")[0]) * 1024
}

// cpu returns the microseconds that it has run for, as a user and in the kernel.
func (s *server) cpu() float64 {
	const tick = 10_000 // USER_HZ is 100
	stat := wordsAfter(s.t, "/proc/"+s.pid+"/stat", ") ")
	return (s.number(stat[11]) + s.number(stat[12])) * tick
}

// profile keeps a CPU profile of the daemon under load, if one is wanted.
func (s *server) profile(load func()) {
	if *profiles == "" {
		return
	}
	saved := make(chan error, 1)
	go func() {
		data, err := s.fetch(http.MethodGet, s.admin, fmt.Sprintf("/debug/pprof/profile?seconds=%.0f", max(roundTime.Seconds(), 1)))
		if err == nil {
			name := strings.ReplaceAll(strings.TrimPrefix(s.t.Name(), "Benchmark"), "/", "-")
			err = os.WriteFile(filepath.Join(*profiles, name+".prof"), data, 0o600)
		}
		saved <- err
	}()
	load()
	must(s.t, <-saved)
}
