// Package tracing follows the work of one request, for OpenTelemetry and for the slow log.
//
// A span holds only numbers and names from the rules. The package has no way to record a param, a key or the text of an
// error, since any of those can name a user.
package tracing

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/recod/recod/internal/limit"
)

// Trace is the record of one request. It is safe for concurrent use, also after the request has ended, because a store
// call can outlive its request. A request that nobody follows has a nil Trace.
type Trace struct {
	started time.Time
	// root is the request's own span, and tracer makes the spans under it. Both are nil unless the request is sampled.
	root   trace.Span
	tracer trace.Tracer

	mu      sync.Mutex
	summary Summary
	// firstWork is the memory of summary.Work for a request with few spans.
	firstWork [6]Work
}

// Summary is what a request has done so far.
type Summary struct {
	// Scene and Degraded are set for a page, and Events has the distinct names of the request's events.
	Scene    string
	Degraded []string
	Events   []string
	// Work has the spans in the order in which they began. Dropped counts those that were past the limit.
	Work    []Work
	Dropped int
}

// New begins a Trace that keeps a Summary.
func New() *Trace {
	t := &Trace{started: time.Now()}
	t.summary.Work = t.firstWork[:0]
	return t
}

// Export makes a new Trace give each of its spans to OpenTelemetry too, under root. The caller ends root.
func (t *Trace) Export(tracer trace.Tracer, root trace.Span) {
	t.tracer = tracer
	t.root = root
}

type contextKey struct{}

// With returns a context that carries a Trace, which may be nil. It does not carry OpenTelemetry's span, so a store's
// client library cannot add spans of its own, with keys in them.
func With(ctx context.Context, t *Trace) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// From returns the Trace of a context, or nil.
func From(ctx context.Context) *Trace {
	t, _ := ctx.Value(contextKey{}).(*Trace)
	return t
}

// Elapsed returns the time since the Trace began.
func (t *Trace) Elapsed() time.Duration { return time.Since(t.started) }

// NotePage records the scene of the request's page, and the names of the parts that the page did without.
func (t *Trace) NotePage(scene string, degraded []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summary.Scene = scene
	t.summary.Degraded = degraded
}

// NoteEvent records the name of one of the request's events.
func (t *Trace) NoteEvent(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.summary.Events, name) {
		t.summary.Events = append(t.summary.Events, name)
	}
}

// Summary returns a copy of the record. A span that has not ended has the time that it has taken so far.
func (t *Trace) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.summary
	s.Work = slices.Clone(s.Work)
	for i, w := range s.Work {
		if !w.Ended {
			s.Work[i].Took = t.Elapsed() - w.Start
		}
	}
	return s
}

// Attributes returns what the request's own span should say of its work.
func (t *Trace) Attributes() (attributes []attribute.KeyValue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.summary
	if s.Scene != "" {
		attributes = append(attributes, attribute.String("recod.scene", s.Scene))
	}
	if len(s.Degraded) > 0 {
		attributes = append(attributes, attribute.StringSlice("recod.degraded", s.Degraded))
	}
	if len(s.Events) > 0 {
		attributes = append(attributes, attribute.StringSlice("recod.events", s.Events))
	}
	if s.Dropped > 0 {
		attributes = append(attributes, attribute.Int("recod.spans.dropped", s.Dropped))
	}
	return attributes
}

// add records the start of some work, and returns its position in the summary. It returns false past the limit.
func (t *Trace) add(w Work) (at int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.summary.Work) == limit.RequestSpans {
		t.summary.Dropped++
		return 0, false
	}
	w.Start = t.Elapsed()
	t.summary.Work = append(t.summary.Work, w)
	return len(t.summary.Work) - 1, true
}

// finish records the end of some work, and returns the work.
func (t *Trace) finish(at, out int, err error) Work {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &t.summary.Work[at]
	w.Took = t.Elapsed() - w.Start
	w.Out = out
	w.Error = errorType(err)
	w.Ended = true
	return *w
}
