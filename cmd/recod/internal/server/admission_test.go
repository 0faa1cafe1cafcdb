package server

import (
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/internal/testservers"
)

func TestOnlyAQueueThatStandsIsCutShort(t *testing.T) {
	const ms = time.Millisecond
	a, now := newAdmission(Config{MaxWait: 20 * ms}, refusals{}, prometheus.NewRegistry()), time.Minute
	for _, span := range []struct {
		what     string
		length   time.Duration
		waits    []time.Duration // in turn, one each millisecond
		refusals int
	}{
		{"a pause", 90 * ms, []time.Duration{500 * ms}, 0},
		{"its end", 200 * ms, []time.Duration{0}, 0},
		{"a long tail", 3000 * ms, []time.Duration{30 * ms, 0, 0}, 0},
		{"an overload's start", 99 * ms, []time.Duration{30 * ms, 30 * ms, 0}, 0},
		{"the rest of it", 3003 * ms, []time.Duration{0, 0, 30 * ms}, 1001},
		{"calm", 1100 * ms, []time.Duration{20 * ms}, 0},
		{"another pause", 90 * ms, []time.Duration{500 * ms}, 0},
	} {
		refusals := 0
		for i := range int(span.length / ms) {
			a.waited = func(net.Conn) time.Duration { return span.waits[i%len(span.waits)] }
			now += ms
			if a.late(nil, now) {
				refusals++
			}
		}
		if refusals != span.refusals {
			t.Errorf("in %s, %d were refused, want %d", span.what, refusals, span.refusals)
		}
	}
}

func TestPastMaxRequestsMoreAreRefused(t *testing.T) {
	for slow, other := range map[string]string{recommendPath: eventsPath + "/", eventsPath + "/": recommendPath} {
		entered, leave := make(chan bool), make(chan bool)
		admission := newAdmission(Config{MaxRequests: 1, MaxWait: time.Hour}, newRefusals(metrics.New().Refusals), nil)
		s := listening(t, admission.before(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == slow+"slow" {
				entered <- true
				<-leave
			}
		})))
		answered := make(chan string)
		go func() { answered <- s.get(slow + "slow") }()
		<-entered
		if same, others := s.get(slow), s.get(other); same != refused || others != "200 OK" {
			t.Errorf("beside a slow %s, another gets %q, and %s gets %q", slow, same, other, others)
		}
		close(leave)
		if admitted, later := <-answered, s.get(slow); admitted != "200 OK" || later != "200 OK" {
			t.Errorf("the slow %s gets %q, and a later one %q", slow, admitted, later)
		}
	}
}

func TestTheKernelTellsHowLongARequestHasWaited(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux does")
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, _ = client.Write([]byte("GET"))
	time.Sleep(100 * time.Millisecond) // before the connection is even accepted
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if waited := sinceLastReceived(conn); waited < 50*time.Millisecond {
		t.Errorf("it has waited %v", waited)
	}
	testservers.Eventually(t, "more data starts the wait anew", func() bool {
		_, _ = client.Write([]byte(" "))
		return sinceLastReceived(conn) < 50*time.Millisecond
	})
}
