package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/sources"
)

const tracedRules = `
stores: {local: {size: 4MiB}, disk: {type: embedded}}
defaults: {tiers: [{store: local, ttl: 1h}, main]}
params: {uid: text}
sources:
  hot: {type: list, key: hot}
  history: {type: list, key: "h_{params.uid}"}
  video: {type: record, key: "v_{item.id}", fields: {vector: vector}, tiers: [disk]}
  near: {nearest: video.vector, to: "[1, 0]", when: params.uid != "new"}
  too_long: {nearest: video.vector, to: "[1, 0, 0]"}
events: {watch: {prepend: history}}
scenes:
  home:
    timeout: 1m
    recall: [hot, history]
    steps:
      - {filter: item.id != "b", name: no_b}
      - score: item.rank
  strict: {timeout: 1m, recall: [hot], never: [history]}
  hasty: {timeout: 100ms, recall: [hot]}
  numeric: {timeout: 1m, recall: [hot], steps: [score: int(params.uid)]}
  similar: {timeout: 1m, recall: [near, hot], only: [item.id != "b", item.id != "x"]}
  misfit: {timeout: 1m, recall: [too_long]}
  shelves: {timeout: 1m, rows: [{scene: home, limit: 1}, {scene: strict}]}
`

// heldStore has the list hot. It fails the keys that end with "down", and can hold back its answer for hot.
type heldStore struct {
	mu      sync.Mutex
	asked   []string
	release chan struct{} // nil if nothing is held back
}

func (s *heldStore) Get(_ context.Context, keys []string) []sources.Result {
	s.mu.Lock()
	s.asked = append(s.asked, keys...)
	s.mu.Unlock()
	if s.release != nil && slices.Contains(keys, "hot") {
		<-s.release
	}
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		if key == "hot" {
			results[i].Value, results[i].Err = sources.Encode([]string{"a", "b", "c"})
			results[i].Found = true
		}
		if strings.HasSuffix(key, "down") {
			results[i].Err = errors.New("cannot read " + key)
		}
	}
	return results
}

func (*heldStore) Swap(context.Context, string, []byte, []byte) (bool, error) { return true, nil }

func (s *heldStore) wasAsked(key string) func() bool {
	return func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return slices.Contains(s.asked, key)
	}
}

// tracedSite is an engine behind both listeners' handlers, with an exporter in memory.
type tracedSite struct {
	t             testing.TB
	engine        *engine.Engine
	store         *heldStore
	exporter      *tracetest.InMemoryExporter
	public, admin http.Handler
}

func openTraced(t testing.TB, slow *slowLog) *tracedSite {
	s := &tracedSite{t: t, store: &heldStore{}, exporter: tracetest.NewInMemoryExporter()}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	written := os.WriteFile(path, []byte(tracedRules), 0o600)
	dataDir := t.TempDir()
	e, err := engine.Open(engine.Options{
		Rules: []string{path}, DataDir: dataDir, Stores: map[string]sources.Store{"main": s.store}, Logger: slog.New(slog.DiscardHandler),
	})
	if err := errors.Join(written, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	s.engine = e
	tracer := sdk.NewTracerProvider(sdk.WithSyncer(s.exporter)).Tracer("test")
	s.public = follower{tracer, propagation.TraceContext{}, slow, publicRoute}.before(api{engine: e, events: localPrograms})
	adminRoutes := admin{engine: e, metrics: prometheus.NewRegistry(), data: newDataAPI(t.Context(), e, Config{DataDir: dataDir})}.handler()
	s.admin = follower{tracer, propagation.TraceContext{}, nil, adminRoute}.before(adminRoutes)
	return s
}

// callerSpan is the id of the span that each request comes from.
const callerSpan = "00f067aa0ba902b7"

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

// ask sends "METHOD PATH [BODY]" in the trace with a number. In trace 0 the request is not sampled.
func (s *tracedSite) ask(handler http.Handler, trace int, line string) *httptest.ResponseRecorder {
	parts := append(strings.SplitN(line, " ", 3), "")
	request := localRequest(s.t.Context(), parts[0], parts[1], strings.NewReader(parts[2]))
	request.Header.Set("Traceparent", "00-"+traceID(trace)+"-"+callerSpan+"-01")
	if trace == 0 {
		request.Header.Set("Traceparent", "00-"+traceID(999)+"-"+callerSpan+"-00")
	}
	response := httptest.NewRecorder()
	response.Header().Set(requestIDHeader, fmt.Sprint("r", trace))
	handler.ServeHTTP(response, request)
	return response
}

// span returns the first span with a name that has ended in a trace.
func (s *tracedSite) span(trace int, name string) tracetest.SpanStub {
	s.t.Helper()
	for _, span := range s.exporter.GetSpans() {
		if span.SpanContext.TraceID().String() == traceID(trace) && span.Name == name {
			return span
		}
	}
	s.t.Fatalf("there is no span %q in\n%s", name, s.tree(trace))
	return tracetest.SpanStub{}
}

// tree draws the spans under the caller's span in a trace. Siblings are sorted by name.
func (s *tracedSite) tree(trace int) string {
	spans := s.exporter.GetSpans()
	var under func(parent string) string
	under = func(parent string) string {
		var children []string
		for _, span := range spans {
			if span.SpanContext.TraceID().String() == traceID(trace) && span.Parent.SpanID().String() == parent {
				children = append(children, span.Name+under(span.SpanContext.SpanID().String()))
			}
		}
		if children == nil {
			return ""
		}
		slices.Sort(children)
		return " (" + strings.Join(children, ", ") + ")"
	}
	return strings.TrimSuffix(strings.TrimPrefix(under(callerSpan), " ("), ")")
}

func (s *tracedSite) expectTree(trace int, want string) {
	s.t.Helper()
	if got := s.tree(trace); got != want {
		s.t.Errorf("got  %s\nwant %s", got, want)
	}
}

// expectAttributes checks that a span has some attributes, each given as NAME=VALUE.
func (s *tracedSite) expectAttributes(trace int, name string, want ...string) {
	s.t.Helper()
	var got []string
	for _, a := range s.span(trace, name).Attributes {
		got = append(got, fmt.Sprint(a.Key, "=", a.Value.AsInterface()))
	}
	for _, attribute := range want {
		if !slices.Contains(got, attribute) {
			s.t.Errorf("%s lacks %s, and has %q", name, attribute, got)
		}
	}
}
