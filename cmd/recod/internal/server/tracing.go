package server

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/recod/recod/internal/tracing"
)

// follower follows the requests of one listener, for OpenTelemetry and for the slow log.
type follower struct {
	tracer trace.Tracer // nil if tracing is off
	// propagator reads the caller's trace from a request's headers.
	propagator propagation.TextMapPropagator
	slowLog    *slowLog // nil if slow requests are not logged
	// routeOf returns the template of a path, or "" if requests for the path are not followed.
	routeOf func(path string) string
}

// before returns a handler that follows the requests of next. It is next itself if there is nothing to follow them for.
func (f follower) before(next http.Handler) http.Handler {
	if f.tracer == nil && f.slowLog == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := f.routeOf(r.URL.Path)
		if route == "" {
			next.ServeHTTP(w, r)
			return
		}
		root, isSampled := f.startSpan(r, route)
		if !isSampled && f.slowLog == nil {
			next.ServeHTTP(w, r)
			return
		}

		t := tracing.New()
		response := &statusWriter{ResponseWriter: w}
		if isSampled {
			t.Export(f.tracer, root)
			defer endSpan(root, t, r, route, response)
		}
		next.ServeHTTP(response, r.WithContext(tracing.With(r.Context(), t)))
		response.status = cmp.Or(response.status, http.StatusOK)
		if f.slowLog != nil {
			f.slowLog.consider(t, requestIDOf(w), route, response.status)
		}
	})
}

// serverSpan is shared, to save each request an allocation.
var serverSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

// startSpan starts a request's span with nothing in it, so that a request that is not sampled does no more work.
func (f follower) startSpan(r *http.Request, route string) (_ trace.Span, isSampled bool) {
	if f.tracer == nil {
		return nil, false
	}
	ctx := r.Context()
	if r.Header["Traceparent"] != nil {
		ctx = f.propagator.Extract(ctx, propagation.HeaderCarrier(r.Header))
	}
	_, span := f.tracer.Start(ctx, route, serverSpan...)
	return span, span.IsRecording()
}

var knownMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"}

// endSpan describes a request by the semantic conventions for HTTP servers. It leaves out the path, the query string and
// the client's address, which can name a user.
func endSpan(span trace.Span, t *tracing.Trace, r *http.Request, route string, response *statusWriter) {
	if slices.Contains(knownMethods, r.Method) {
		span.SetName(r.Method + " " + route)
		span.SetAttributes(semconv.HTTPRequestMethodKey.String(r.Method))
	} else {
		span.SetName("HTTP " + route)
		span.SetAttributes(semconv.HTTPRequestMethodOther)
	}
	span.SetAttributes(
		semconv.HTTPRoute(route), semconv.URLScheme("http"), semconv.NetworkProtocolVersion(strings.TrimPrefix(r.Proto, "HTTP/")),
		attribute.String("recod.request.id", requestIDOf(response)),
	)
	span.SetAttributes(t.Attributes()...)
	switch status := response.status; {
	case status == 0:
		span.SetAttributes(semconv.ErrorTypeKey.String("panic"))
		span.SetStatus(codes.Error, "")
	case status >= http.StatusInternalServerError:
		span.SetAttributes(semconv.HTTPResponseStatusCode(status), semconv.ErrorTypeKey.String(strconv.Itoa(status)))
		span.SetStatus(codes.Error, "")
	default:
		span.SetAttributes(semconv.HTTPResponseStatusCode(status))
	}
	span.End()
}

// statusWriter notes the status that a handler gives.
type statusWriter struct {
	http.ResponseWriter
	status int
}

// WriteHeader implements http.ResponseWriter.
func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets an http.ResponseController reach the connection.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func publicRoute(path string) string {
	switch {
	case strings.HasPrefix(path, recommendPath):
		return recommendPath + "{scene}"
	case path == eventsPath:
		return eventsPath
	case strings.HasPrefix(path, eventsPath+"/"):
		return eventsPath + "/{event}"
	}
	return ""
}

// consoleWork has the console's routes that read stores, files or the journal. The console polls the other routes.
var consoleWork = []string{"users", "experiment", "explain", "compare", "patch", "rebase"}

// adminRoute leaves out probes, metrics, profiles and the console's files.
func adminRoute(path string) string {
	source, isData := strings.CutPrefix(path, sourcesPath)
	consoleRoute, isConsole := strings.CutPrefix(path, consoleAPI)
	switch {
	case isData && strings.Contains(source, "/"):
		return sourcesPath + "{source}/{key}"
	case isData:
		return sourcesPath + "{source}"
	case strings.HasPrefix(path, explainPath):
		return explainPath + "{scene}"
	case isConsole && strings.HasPrefix(consoleRoute, "events/"):
		return consoleAPI + "events/{event}"
	case path == erasePath, isConsole && slices.Contains(consoleWork, consoleRoute):
		return path
	}
	return ""
}
