package tracing

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"
)

// Span is work that has begun. The methods of the zero Span do nothing, and it starts only zero Spans.
type Span struct {
	trace    *Trace
	at       int        // the position of the span's Work in the trace's summary
	exported trace.Span // nil unless the request is sampled
}

// Link identifies a sampled span, so that a span of another request can point to it.
type Link = trace.SpanContext

// Root returns the request's own span, which must not be ended through this package. For a nil Trace it is the zero Span.
func (t *Trace) Root() Span {
	if t == nil {
		return Span{}
	}
	return Span{trace: t, exported: t.root}
}

// Start begins a span under s. The caller sets the Kind, Name, System and In of w.
func (s Span) Start(w Work) Span {
	if s.trace == nil {
		return Span{}
	}
	at, ok := s.trace.add(w)
	if !ok {
		return Span{}
	}
	child := Span{trace: s.trace, at: at}
	if s.exported != nil {
		kind := trace.SpanKindInternal
		if w.Kind.isStoreCall() {
			kind = trace.SpanKindClient
		}
		parent := trace.ContextWithSpan(context.Background(), s.exported)
		_, child.exported = s.trace.tracer.Start(parent, w.Title(), trace.WithSpanKind(kind))
	}
	return child
}

// End ends a span, with the Out of its Work. Only the type of err is recorded.
func (s Span) End(out int, err error) {
	if s.trace == nil {
		return
	}
	w := s.trace.finish(s.at, out, err)
	if s.exported == nil {
		return
	}
	s.exported.SetAttributes(attributesOf(w)...)
	if w.Error != "" {
		s.exported.SetStatus(codes.Error, "")
	}
	s.exported.End()
}

// Link returns a link to the span, and whether the span is sampled. Only a sampled span has a link.
func (s Span) Link() (_ Link, isSampled bool) {
	if s.exported == nil {
		return Link{}, false
	}
	return s.exported.SpanContext(), true
}

// LinkTo points the span to store calls of other requests.
func (s Span) LinkTo(calls []Link) {
	if s.exported == nil {
		return
	}
	for _, call := range calls {
		s.exported.AddLink(trace.Link{SpanContext: call})
	}
}

// NoteShared records how many keys of a Source span other requests were already reading.
func (s Span) NoteShared(keys int) {
	if s.trace == nil {
		return
	}
	s.trace.mu.Lock()
	defer s.trace.mu.Unlock()
	s.trace.summary.Work[s.at].Shared = keys
}

// systemNames has the kinds of store that the semantic conventions know by another name.
var systemNames = map[string]string{"embedded": "sqlite", "postgres": "postgresql"}

func attributesOf(w Work) []attribute.KeyValue {
	attributes := make([]attribute.KeyValue, 0, 6)
	if subject := kinds[w.Kind].subject; subject != "" {
		attributes = append(attributes, subject.String(w.Name))
	}
	for name, count := range w.Counts {
		attributes = append(attributes, attribute.Int("recod."+name, count))
	}
	if w.Kind.isStoreCall() {
		attributes = append(attributes, semconv.DBOperationName(kinds[w.Kind].name))
	}
	if w.System != "" {
		attributes = append(attributes, semconv.DBSystemNameKey.String(cmp.Or(systemNames[w.System], w.System)))
	}
	if w.Error != "" {
		attributes = append(attributes, semconv.ErrorTypeKey.String(w.Error))
	}
	return attributes
}
