package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/testservers"
)

const pageSpan = "GET /v1/recommend/{scene}"

func TestAPageHasSpansForItsReadsAndSteps(t *testing.T) {
	s := openTraced(t, nil)
	s.ask(s.public, 1, "GET /v1/recommend/home?uid=7")
	s.expectTree(1, pageSpan+" (merge, read main, source history, source hot, step no_b, step score)")
	s.expectAttributes(1, pageSpan,
		"http.request.method=GET", "http.route=/v1/recommend/{scene}", "http.response.status_code=200", "recod.scene=home", "recod.request.id=r1")
	s.expectAttributes(1, "read main", "recod.store=main", "db.operation.name=read", "recod.keys.asked=2", "recod.keys.found=1")
	s.expectAttributes(1, "step no_b", "recod.step=no_b", "recod.items.in=3", "recod.items.out=2")
	if s.span(1, pageSpan).SpanKind != trace.SpanKindServer || s.span(1, "read main").SpanKind != trace.SpanKindClient {
		t.Error("the request must be a server's span, and the read a client's")
	}

	s.ask(s.public, 2, "GET /v1/recommend/home?uid=7")
	s.expectTree(2, pageSpan+" (merge, step no_b, step score)")
}

func TestASearchAndTheConditionsOfOnlyHaveOneSpanEach(t *testing.T) {
	s := openTraced(t, nil)
	s.ask(s.admin, 0, `PUT /v1/sources/video/v1 {"vector": [1, 1]}`)
	s.ask(s.public, 1, "GET /v1/recommend/similar?uid=7")
	s.expectTree(1, pageSpan+" (merge, only, read main, search near, source hot)")
	s.expectAttributes(1, "search near", "recod.source=near")
	s.expectAttributes(1, "merge", "recod.items.out=4")
	s.expectAttributes(1, "only", "recod.items.in=4", "recod.items.out=3")

	s.ask(s.public, 2, "GET /v1/recommend/similar?uid=new") // The source's `when` is false.
	s.expectTree(2, pageSpan+" (merge, only)")

	s.ask(s.public, 3, "GET /v1/recommend/misfit")
	s.expectAttributes(3, "search too_long", "error.type=failure")
}

func TestEachRowHasASpanWithItsOwnSteps(t *testing.T) {
	s := openTraced(t, nil)
	s.ask(s.public, 1, "GET /v1/recommend/shelves?uid=7")
	s.expectTree(1, pageSpan+" (read main, row home (merge, source history, source hot, step no_b, step score), row strict (merge))")
	s.expectAttributes(1, pageSpan, "recod.scene=shelves")
	s.expectAttributes(1, "row home", "recod.items.out=1")
}

func TestTheOtherRoutesThatDoWorkHaveSpans(t *testing.T) {
	s := openTraced(t, nil)
	for i, c := range []struct {
		handler    http.Handler
		line, want string
	}{
		{s.public, "POST /v1/events/watch?uid=7&item=a", "POST /v1/events/{event} (read main, write main)"},
		{s.public, `POST /v1/events?uid=7 {"event":"watch","item":"a"}`, "POST /v1/events (read main, write main)"},
		{s.public, "BREW /v1/recommend/home", "HTTP /v1/recommend/{scene}"},
		{s.public, "GET /nothing", ""},
		{s.admin, "GET /v1/sources/history/7", "GET /v1/sources/{source}/{key} (read main)"},
		{s.admin, "GET /v1/explain/strict?uid=7", "GET /v1/explain/{scene} (merge, read main, source history, source hot)"},
		{s.admin, "GET /healthz", ""},
		{s.admin, "GET /metrics", ""},
	} {
		s.ask(c.handler, i+1, c.line)
		s.expectTree(i+1, c.want)
	}
	s.expectAttributes(1, "POST /v1/events/{event}", "recod.events=[watch]", "http.response.status_code=204")
	s.expectAttributes(1, "write main", "recod.keys.written=1")
}

func TestATracedRequestIsStillExplained(t *testing.T) {
	s := openTraced(t, nil)
	for scene, decisive := range map[string]string{"home": "no_b", "shelves": "Row strict"} {
		why := func(trace int) string {
			var x struct{ Explain struct{ Why any } }
			_ = json.Unmarshal(s.ask(s.admin, trace, "GET /v1/explain/"+scene+"?uid=7&_why=b").Body.Bytes(), &x)
			return fmt.Sprint(x.Explain.Why)
		}
		if traced, plain := why(1), why(0); traced != plain || !strings.Contains(traced, decisive) {
			t.Errorf("%s is explained as %s when traced, and otherwise as %s", scene, traced, plain)
		}
	}
}

// holdHot starts a request in a trace, and returns once the store is holding back its read of hot. finish lets the request end.
func (s *tracedSite) holdHot(trace int) (finish func()) {
	s.store.release = make(chan struct{})
	var first sync.WaitGroup
	first.Go(func() { s.ask(s.public, trace, "GET /v1/recommend/home") })
	testservers.Eventually(s.t, "the store is asked for hot", s.store.wasAsked("hot"))
	return func() {
		close(s.store.release)
		first.Wait()
	}
}

// joinHot runs a request in trace 2, which joins the flight of hot that a request in another trace has started.
func (s *tracedSite) joinHot(ownersTrace int, scene string) {
	finish := s.holdHot(ownersTrace)
	var second sync.WaitGroup
	second.Go(func() { s.ask(s.public, 2, "GET /v1/recommend/"+scene+"?uid=8") })
	// A request sends its own reads after it has joined the others.
	testservers.Eventually(s.t, "the second request has joined", s.store.wasAsked("h_8"))
	finish()
	second.Wait()
}

func (s *tracedSite) expectLinkToFirstRead() {
	s.t.Helper()
	links := s.span(2, "source hot").Links
	if len(links) != 1 || !links[0].SpanContext.Equal(s.span(1, "read main").SpanContext) {
		s.t.Errorf("the links are %v", links)
	}
}

func TestARequestThatJoinsAFlightLinksToItsStoreCall(t *testing.T) {
	for _, scene := range []string{"home", "shelves"} {
		s := openTraced(t, nil)
		s.joinHot(1, scene)
		s.expectLinkToFirstRead()
		s.expectAttributes(2, "source hot", "recod.keys.shared=1")
		s.expectAttributes(2, "read main", "recod.keys.asked=1")
		if links := slices.Concat(s.span(1, "source hot").Links, s.span(2, "source history").Links); len(links) > 0 {
			t.Errorf("a request links to its own calls: %v", links)
		}
	}
}

func TestARequestThatGivesUpOnAFlightStillLinksToIt(t *testing.T) {
	s := openTraced(t, nil)
	finish := s.holdHot(1)
	s.ask(s.public, 2, "GET /v1/recommend/hasty")
	finish()
	s.expectLinkToFirstRead()
	s.expectAttributes(2, "source hot", "error.type=timeout")
	s.expectAttributes(2, pageSpan, "recod.degraded=[hot]")
}

func TestAFlightThatIsNotSampledIsCountedButHasNoLink(t *testing.T) {
	s := openTraced(t, nil)
	s.joinHot(0, "home")
	s.expectAttributes(2, "source hot", "recod.keys.shared=1")
	s.expectTree(999, "")
	if links := s.span(2, "source hot").Links; len(links) > 0 {
		t.Errorf("the links are %v", links)
	}
}

func TestTheSpansOfARequestWhoseClientLeavesAreEnded(t *testing.T) {
	s := openTraced(t, nil)
	defer s.holdHot(1)()
	gone, leave := context.WithCancel(t.Context())
	leave()
	s.ask(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.public.ServeHTTP(w, r.WithContext(gone)) }), 2, "GET /v1/recommend/home")
	s.expectAttributes(2, "source hot", "error.type=canceled")
}

func TestNeitherSpansNorTheSlowLogHoldUsersData(t *testing.T) {
	var log strings.Builder
	s := openTraced(t, newSlowLog(time.Nanosecond, slog.New(slog.NewTextHandler(&log, nil))))
	s.ask(s.public, 1, "GET /v1/recommend/strict?uid=secret-down")
	s.ask(s.public, 2, "GET /v1/recommend/numeric?uid=secret")
	s.ask(s.public, 3, "GET /v1/recommend/secret?secret=1")
	s.ask(s.public, 4, "POST /v1/events/watch?uid=secret-down&item=secret")
	s.ask(s.public, 5, "POST /v1/events/secret")
	s.ask(s.admin, 6, "GET /v1/sources/history/secret-down")
	s.ask(s.admin, 7, "POST /v1/erase?uid=secret")
	s.expectAttributes(1, pageSpan, "error.type=503")
	s.expectAttributes(1, "read main", "error.type=failure")
	s.expectAttributes(2, pageSpan, "recod.degraded=[score]")
	s.expectAttributes(7, "POST /v1/erase", "http.route=/v1/erase")
	if s.span(1, pageSpan).Status.Code != codes.Error || s.span(3, pageSpan).Status.Code != codes.Unset {
		t.Error("a 503 is the server's error, and a 404 is not")
	}
	spans, err := json.Marshal(s.exporter.GetSpans())
	if all := string(spans) + log.String(); err != nil || strings.Contains(all, "secret") || strings.Count(log.String(), "slow request") != 5 {
		t.Errorf("%v: %s", err, all)
	}
}

func TestARequestHasALimitedNumberOfSpans(t *testing.T) {
	s := openTraced(t, nil)
	s.ask(s.public, 1, "POST /v1/events?uid=7 "+strings.Repeat(`{"event":"watch","item":"a"}`, 300))
	if got := len(s.exporter.GetSpans()); got != 1+limit.RequestSpans {
		t.Errorf("there are %d spans", got)
	}
	s.expectAttributes(1, "POST /v1/events", fmt.Sprint("recod.spans.dropped=", 600-limit.RequestSpans))
}

// discard is a ResponseWriter that costs nothing.
type discard http.Header

func (d discard) Header() http.Header       { return http.Header(d) }
func (discard) Write(p []byte) (int, error) { return len(p), nil }
func (discard) WriteHeader(int)             {}

// BenchmarkFollowing shows what tracing and the slow log add to a warm page of three spans. It leaves out the encoding of spans.
func BenchmarkFollowing(b *testing.B) {
	tracer := func(sampler sdk.Sampler) trace.Tracer {
		provider := sdk.NewTracerProvider(sdk.WithSampler(sampler), sdk.WithBatcher(tracetest.NewNoopExporter()))
		b.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
		return provider.Tracer("bench")
	}
	for _, c := range []struct {
		name string
		follower
	}{
		{"off", follower{}},
		{"unsampled", follower{tracer: tracer(sdk.ParentBased(sdk.TraceIDRatioBased(0)))}},
		{"sampled", follower{tracer: tracer(sdk.AlwaysSample())}},
		{"slow-log", follower{slowLog: newSlowLog(time.Hour, slog.Default())}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.propagator = propagation.TraceContext{}
			c.routeOf = publicRoute
			handler := identify(c.before(api{engine: openTraced(b, nil).engine}), slog.Default())
			request := httptest.NewRequestWithContext(withConn(b.Context(), &conn{}), http.MethodGet, "/v1/recommend/home?uid=7", nil)
			response := discard{}
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(response, request)
			}
		})
	}
}
