package server

import (
	"encoding/json"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/internal/tracing"
)

func TestTheSlowLogNeedsNoTracer(t *testing.T) {
	var log strings.Builder
	s := openTraced(t, nil)
	slow := newSlowLog(time.Nanosecond, slog.New(slog.NewJSONHandler(&log, nil)))
	s.ask(follower{slowLog: slow, routeOf: publicRoute}.before(api{engine: s.engine}), 1, "GET /v1/recommend/home?uid=7")
	var line struct {
		RequestID    string `json:"request_id"`
		Route, Scene string
		Status       int
		Spans        []map[string]any
	}
	if err := json.Unmarshal([]byte(log.String()), &line); err != nil {
		t.Fatal(err, log.String())
	}
	var names []string
	for _, span := range line.Spans {
		names = append(names, span["name"].(string))
	}
	if line.RequestID != "r1" || line.Scene != "home" || line.Status != 200 ||
		strings.Join(names, ", ") != "source hot, source history, read main, merge, step no_b, step score" || line.Spans[2]["keys.found"] != 1.0 {
		t.Errorf("the line is %s", log.String())
	}
}

func TestTheSlowLogListsTheLongestSpansOfOnlySlowRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		slow := newSlowLog(50*time.Millisecond, slog.New(slog.NewTextHandler(&log, nil)))
		trace := tracing.New()
		for range slowLineSpans {
			trace.Root().Start(tracing.Work{Kind: tracing.Merge}).End(0, nil)
		}
		time.Sleep(time.Millisecond)
		wait := trace.Root().Start(tracing.Work{Kind: tracing.Source, Name: "hot", In: 1})
		time.Sleep(time.Millisecond)
		trace.Root().Start(tracing.Work{Kind: tracing.Read, Name: "main", In: 1})
		time.Sleep(47 * time.Millisecond)
		slow.consider(trace, "fast", "/", 200)
		time.Sleep(time.Millisecond)
		wait.End(0, tracing.Timeout("late"))
		slow.consider(trace, "slow", "/", 200)
		want := regexp.MustCompile(`^time=\S+ level=WARN msg="slow request" request_id=slow route=/ status=200 ms=50 spans="(merge at=0 ms=0 items.out=0; ){38}` +
			`source hot at=1 ms=49 keys.asked=1 error=timeout; read main at=2 ms=48 keys.asked=1 unfinished" spans_omitted=2\n$`)
		if !want.MatchString(log.String()) {
			t.Errorf("the log is %s", log.String())
		}
	})
}

func TestTheSlowLogHasALimitedRateAndCountsWhatItSkips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		slow := newSlowLog(time.Millisecond, slog.New(slog.NewTextHandler(&log, nil)))
		trace := tracing.New()
		for _, requests := range []int{1000, 1} {
			time.Sleep(time.Second)
			for range requests {
				slow.consider(trace, "r", "/", 200)
			}
		}
		if text := log.String(); strings.Count(text, "\n") != 11 || !strings.HasSuffix(text, "requests_skipped=990\n") {
			t.Errorf("the log is %s", text)
		}
	})
}
