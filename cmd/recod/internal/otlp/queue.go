package otlp

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

// logInterval is the least time between two logged losses of one kind.
const logInterval = time.Minute

// queue is the SDK's batch processor, made to report the spans that it loses. By itself it drops them in silence when
// it is full, and prints every failure of its exporter.
type queue struct {
	sdk.SpanProcessor
	size   int64
	length atomic.Int64 // the spans that have ended, and have not been given to the exporter
	// hasDropped is set when a span finds the queue full, until the next export ends.
	hasDropped atomic.Bool

	// sending ends when the queue has shut down, so that no export outlives it.
	sending     context.Context
	stopSending context.CancelFunc

	logger                *slog.Logger
	sent, dropped, failed prometheus.Counter
}

func newQueue(to sdk.SpanExporter, size int, logger *slog.Logger, metrics prometheus.Registerer) *queue {
	spans := promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "recod_spans_total", Help: "Spans for the OpenTelemetry collector, by result."}, []string{"result"})
	q := &queue{
		size: int64(size), logger: logger,
		sent: spans.WithLabelValues("sent"), dropped: spans.WithLabelValues("dropped"), failed: spans.WithLabelValues("failure"),
	}
	q.sending, q.stopSending = context.WithCancel(context.Background())
	exporter := &reportingExporter{SpanExporter: to, queue: q, failureLog: rate.Sometimes{Interval: logInterval}, dropLog: rate.Sometimes{Interval: logInterval}}
	q.SpanProcessor = sdk.NewBatchSpanProcessor(exporter, sdk.WithMaxQueueSize(size))
	return q
}

// OnEnd implements sdk.SpanProcessor. It runs on a request's goroutine, so it neither waits nor logs.
func (q *queue) OnEnd(span sdk.ReadOnlySpan) {
	if q.length.Add(1) > q.size {
		q.length.Add(-1)
		q.dropped.Inc()
		q.hasDropped.Store(true)
		return
	}
	q.SpanProcessor.OnEnd(span)
}

// Shutdown implements sdk.SpanProcessor.
func (q *queue) Shutdown(ctx context.Context) error {
	defer q.stopSending()
	return q.SpanProcessor.Shutdown(ctx)
}

// reportingExporter is the far end of a queue.
type reportingExporter struct {
	sdk.SpanExporter
	queue               *queue
	failureLog, dropLog rate.Sometimes
	hasSent             bool // The SDK runs one export at a time.
}

// ExportSpans implements sdk.SpanExporter. It reports a failure by itself, and returns nil.
func (e *reportingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	q := e.queue
	q.length.Add(-int64(len(spans)))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.sending, cancel)()
	err := e.SpanExporter.ExportSpans(ctx, spans)
	hasDropped := q.hasDropped.Swap(false)
	if err != nil {
		q.failed.Add(float64(len(spans)))
		e.failureLog.Do(func() { e.logFailure(err) })
		return nil
	}
	e.hasSent = true
	q.sent.Add(float64(len(spans)))
	if hasDropped {
		e.dropLog.Do(func() {
			q.logger.Warn("spans were dropped because their queue was full; sample fewer requests, or raise OTEL_BSP_MAX_QUEUE_SIZE")
		})
	}
	return nil
}

func (e *reportingExporter) logFailure(err error) {
	attributes := []any{"error", fmt.Sprintf("%.500s", err)} // The error can hold the collector's whole response.
	// A wrong protocol or scheme fails in many ways, and none of their errors names the cause.
	if !e.hasSent {
		attributes = append(attributes, "hint", "no span has been sent yet; check that the endpoint's scheme and "+exporterVariableName("PROTOCOL")+
			" suit its port: a collector usually takes grpc on 4317, and http/protobuf on 4318")
	}
	e.queue.logger.Warn("spans could not be sent to the collector", attributes...)
}
