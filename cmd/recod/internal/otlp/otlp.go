// Package otlp sends the daemon's spans to an OpenTelemetry collector, as the standard OTEL_* variables ask.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/recod/recod/cmd/recod/internal/version"
)

// flushTimeout is the longest that a collector can delay the daemon's end.
const flushTimeout = 3 * time.Second

// Tracing makes spans, and sends them in the background. The zero Tracing is off.
type Tracing struct {
	// Tracer is nil if tracing is off. Its provider is not the global one, through which gohbase would record spans with keys in them.
	Tracer trace.Tracer
	// Propagator reads the caller's trace from a request's headers.
	Propagator propagation.TextMapPropagator

	provider *sdk.TracerProvider
	logger   *slog.Logger
}

// Start reads the OTEL_* variables, and starts tracing if they ask for it. It does not wait for the collector.
func Start(ctx context.Context, node string, logger *slog.Logger, metrics prometheus.Registerer) (Tracing, error) {
	s, err := readSettings()
	if err != nil || !s.isOn {
		return Tracing{}, err
	}
	for _, name := range []string{"OTEL_TRACES_SAMPLER", "OTEL_TRACES_SAMPLER_ARG"} {
		if variable(name) == "" {
			_ = os.Unsetenv(name) // The SDK prints an error if one is set but empty, as Compose files often leave them.
		}
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("recod"), semconv.ServiceVersion(version.String()), semconv.ServiceInstanceID(node)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return Tracing{}, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	to, err := readDestination(s.usesGRPC)
	if err != nil {
		return Tracing{}, err
	}
	exporter, err := to.newExporter(ctx)
	if err != nil {
		return Tracing{}, fmt.Errorf("the %s* variables: %w", forAll, err)
	}
	exporter = redactingExporter{SpanExporter: exporter, endpoint: to.url}
	t := Tracing{Propagator: propagation.TraceContext{}, logger: logger}
	if !s.continues {
		t.Propagator = propagation.NewCompositeTextMapPropagator()
	}
	t.provider = sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithSpanProcessor(newQueue(exporter, s.queueSize, logger, metrics)))
	t.Tracer = t.provider.Tracer("recod", trace.WithSchemaURL(semconv.SchemaURL))
	logSettings(logger, to)
	return t, nil
}

// logSettings says what is in effect, and warns of the variables that are not.
func logSettings(logger *slog.Logger, to destination) {
	attributes := []any{"endpoint", to.String(), "protocol", to.protocol(), "sampler", sampler()}
	ratio := variable("OTEL_TRACES_SAMPLER_ARG")
	if samplesByRatio() {
		attributes = append(attributes, "ratio", cmp.Or(ratio, "1"))
	}
	logger.Info("tracing is on", attributes...)
	if ratio != "" && !samplesByRatio() {
		logger.Warn("OTEL_TRACES_SAMPLER_ARG is ignored, because the sampler takes no ratio; set OTEL_TRACES_SAMPLER=parentbased_traceidratio",
			"sampler", sampler())
	}
	if to.overrulesInsecure() {
		logger.Warn(exporterVariableName("INSECURE")+" is ignored, because the endpoint's scheme decides whether to use TLS", "endpoint", to.String())
	}
}

// Stop sends the spans that are still queued. It gives up after flushTimeout.
func (t Tracing) Stop() {
	if t.provider == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.logger.Warn("the last spans could not be sent to the collector", "error", err)
	}
}
