package server

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/recod/recod/cmd/recod/internal/payload"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/testservers"
)

const refused = "503 Service Unavailable, retry after 1"

// site is a server behind a listener that has budgets of 16 MiB and 4 MiB, and 8 connections.
type site struct {
	*listener
	t      *testing.T
	server httpServer
}

func listening(t *testing.T, handler http.Handler) site {
	inner, err := listen(t.Context(), "127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	l := &listener{
		Listener: inner, answers: memory.NewBudget(16 << 20), arrivals: memory.NewBudget(4 << 20),
		maxConnections: 8, writeTimeout: time.Second, refusals: newRefusals(metrics.New().Refusals),
	}
	s := site{l, t, newPublicServer(handler, slog.New(slog.DiscardHandler))}
	go func() { _ = serve(s.server, l) }()
	t.Cleanup(func() { _ = s.server.Close() })
	return s
}

// send opens a connection, and writes to it.
func (s site) send(text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = conn.Close() })
	if _, err := io.WriteString(conn, text); err != nil {
		s.t.Errorf("the request was not read to its end: %v", err)
	}
	return conn
}

func statusOn(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	if after := response.Header.Get("Retry-After"); after != "" {
		return response.Status + ", retry after " + after
	}
	return response.Status
}

func (s site) get(path string) string {
	conn := s.send("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n")
	defer conn.Close()
	return statusOn(conn)
}

func readingParams(w http.ResponseWriter, r *http.Request) {
	if _, err := readParams(w, r); err != nil {
		fail(w, r, err)
	}
}

const post = "POST / HTTP/1.1\r\nHost: localhost\r\n"

func withBody(body string) string {
	return fmt.Sprintf(post+"Content-Length: %d\r\n\r\n%s", len(body), body)
}

func withQuery(query string) string { return strings.Replace(post, "/", "/?"+query, 1) + "\r\n" }

func TestRequestsThatStallTakeOnlyTheMemoryOfArrivals(t *testing.T) {
	long := strings.Repeat("1234567890123456789,", 50_000)
	for name, request := range map[string]string{
		"a body":  withBody(`{"_": [` + long + `1]}`),
		"headers": post + strings.Repeat("X: 1\r\n", 15_000) + "\r\n",
		"a URL":   withQuery("_=" + long),
	} {
		t.Run(name, func(t *testing.T) {
			s := listening(t, http.HandlerFunc(readingParams))
			last := len(request) - 1
			first := s.send(request[:last])
			testservers.Eventually(t, "the first request has arrived", func() bool { return s.arrivals.Used() > 1_980_000 })
			if used := s.answers.Used(); used != 0 {
				t.Errorf("it has taken %d bytes from pages", used)
			}
			if second, small := statusOn(s.send(request)), s.get("/"); second != refused || small != "200 OK" {
				t.Errorf("a second gets %q, and a small one %q", second, small)
			}
			_, _ = io.WriteString(first, request[last:])
			if status := statusOn(first); status != "200 OK" {
				t.Errorf("the first gets %q", status)
			}
			testservers.Eventually(t, "the budgets are free", func() bool { return s.arrivals.Used()+s.answers.Used() == 0 })
		})
	}
}

func TestParamsArePaidForBeforeTheyAreParsed(t *testing.T) {
	s := listening(t, http.HandlerFunc(readingParams))
	others := memory.Allowance{Budget: s.answers}
	others.Force(10 << 20)
	ids := strings.Repeat("1,", 5_000)
	for _, request := range []string{withBody(`{"ids": [` + ids + `1]}`), withQuery("ids=" + ids)} {
		if status := statusOn(s.send(request)); status != refused {
			t.Errorf("%.20q gets %q", request, status)
		}
	}
}

func TestABodyThatStallsIsToldSo(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), "POST", "/", iotest.ErrReader(os.ErrDeadlineExceeded))
	if _, err := readParams(httptest.NewRecorder(), r); fmt.Sprint(err) != "the body had not all arrived after 10s" {
		t.Error(err)
	}
}

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	s := listening(t, http.HandlerFunc(readingParams))
	var idle net.Conn
	for range s.maxConnections {
		idle = s.send("")
	}
	if status := statusOn(s.send("")); status != refused {
		t.Errorf("one more gets %q", status)
	}
	_ = idle.Close()
	testservers.Eventually(t, "there is room again", func() bool { return s.get("/") == "200 OK" })
}

func TestAClientThatStopsReadingDoesNotHoldUpAStop(t *testing.T) {
	entered := make(chan bool)
	s := listening(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(entered)
		_, _ = w.Write(make([]byte, 64<<20))
	}))
	s.send("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	<-entered
	if err := stop(context.Background(), s.server); err != nil {
		t.Error(err)
	}
}

func TestABodyIsCheckedBeforeItIsDecoded(t *testing.T) {
	for body, want := range map[string]string{
		`{"skip": [` + strings.Repeat(`{"":0},`, 140_000) + `0]}`:                   "param skip: it takes a list of ids",
		`{"skip": [` + strings.Repeat(`0,`, 500_000) + `0]}`:                        "param skip: it has more than the limit of 10000 ids",
		`{"uid": {"a": [` + strings.Repeat(`{"":0},`, 140_000) + `0]}}`:             "param uid: it cannot be an object",
		`{"_note": {"a": [` + strings.Repeat(`{"":0},`, 140_000) + `0]}, "uid": 7}`: "<nil>",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := payload.AddMembers(map[string]any{}, []byte(body))
		runtime.ReadMemStats(&after)
		if allocated := int(after.TotalAlloc - before.TotalAlloc); !strings.Contains(fmt.Sprint(err), want) || allocated > 10*len(body) {
			t.Errorf("%.20s took %d bytes, and gave %v; want %s", body, allocated, err, want)
		}
	}
}
