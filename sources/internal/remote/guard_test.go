package remote

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/recod/recod/sources/store/storetest"
)

// server is a client library that ignores its context, in a bubble where time is exact.
type server struct {
	*Guard
	name  string
	calls atomic.Int64
}

func newServer(t *testing.T) *server {
	g := NewGuard(Config{Name: "test", Timeout: 2 * time.Second, MaxInFlight: 3}, storetest.Environment(t))
	t.Cleanup(g.Close)
	return &server{Guard: g, name: "a"}
}

// expect makes a call that takes so long and ends in failure, for a caller with 100 ms to spare.
func (s *server) expect(t *testing.T, takes time.Duration, failure error, wantAfter time.Duration, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	start := time.Now()
	got, err := Call(ctx, s.Guard, Read, s.name, func(context.Context) (string, error) {
		s.calls.Add(1)
		time.Sleep(takes)
		return "answer", failure
	})
	if err != nil {
		got = err.Error()
	}
	if took := time.Since(start); took != wantAfter || !strings.Contains(got, want) {
		t.Errorf("the call gave %q after %v, want %q after %v", got, took, want, wantAfter)
	}
}

func (s *server) expectErrors(t *testing.T, cause string, want float64) {
	t.Helper()
	if got := testutil.ToFloat64(s.env.Metrics.StoreErrors.WithLabelValues("test", s.name, "read", cause)); got != want {
		t.Errorf("%v errors were counted as %s, want %v", got, cause, want)
	}
}

func TestCallersLeaveOnTimeAndTheCallsLeftBehindAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		for range 3 {
			s.expect(t, time.Hour, nil, 100*time.Millisecond, "a: no answer in time")
		}
		s.expect(t, 0, nil, 50*time.Millisecond, "too many concurrent calls")
		time.Sleep(time.Minute) // the timeout passes, but the calls still hold their connections
		s.expect(t, 0, nil, 50*time.Millisecond, "too many concurrent calls")
		(&server{Guard: s.Guard, name: "b"}).expect(t, 0, nil, 0, "answer")
		s.expectErrors(t, "timeout", 3)
		s.expectErrors(t, "busy", 2)
		if inFlight := testutil.ToFloat64(s.env.Metrics.StoreInFlight.WithLabelValues("test", "a", "read")); inFlight != 3 {
			t.Errorf("%v calls are in flight", inFlight)
		}
		time.Sleep(time.Hour)
		s.expect(t, time.Millisecond, nil, time.Millisecond, "answer")
	})
}

func TestTheBreakerSparesAFailingServerUntilAProbeSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, refused := newServer(t), errors.New("connection refused")
		open := s.env.Metrics.BreakerOpen.WithLabelValues("test", "a", "read")
		for range 5 {
			s.expect(t, 0, refused, 0, "a: connection refused")
		}
		s.expect(t, 0, nil, 0, "a: circuit breaker open; last error: connection refused")
		time.Sleep(1001 * time.Millisecond)
		s.expect(t, 0, refused, 0, "a: connection refused")
		s.expect(t, 0, nil, 0, "circuit breaker open")
		time.Sleep(1001 * time.Millisecond)
		s.expect(t, time.Second, nil, 100*time.Millisecond, "no answer in time")
		s.expect(t, 0, nil, 0, "circuit breaker open") // one probe at a time
		if s.calls.Load() != 7 || testutil.ToFloat64(open) != 1 {
			t.Errorf("the server had %d calls, and the breaker's gauge is %v", s.calls.Load(), testutil.ToFloat64(open))
		}
		time.Sleep(time.Second)
		s.expect(t, 0, nil, 0, "answer")
		if testutil.ToFloat64(open) != 0 {
			t.Error("the gauge still shows the breaker as open")
		}
		s.expectErrors(t, "error", 6)
		s.expectErrors(t, "breaker", 3)
	})
}

func TestHastyCallersDoNotOpenTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		for range 20 {
			s.expect(t, 150*time.Millisecond, nil, 100*time.Millisecond, "no answer in time")
		}
		s.expect(t, 0, nil, 0, "answer")
	})
}

func TestAClosingStoreLeavesTheMetricsOfItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := newServer(t)
		successor := &server{Guard: NewGuard(old.config, old.env), name: "a"}
		for range 5 {
			old.expect(t, 0, errors.New("refused"), 0, "refused")
			successor.expect(t, 0, errors.New("refused"), 0, "refused")
		}
		gauges := old.env.Metrics.BreakerOpen
		old.Close()
		if open := testutil.ToFloat64(gauges); open != 1 {
			t.Errorf("the gauge of an open breaker is %v", open)
		}
		successor.Close()
		if series := testutil.CollectAndCount(gauges); series != 0 {
			t.Errorf("a server that no store has still has %d series", series)
		}
	})
}
