package otlp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

// setVariables leaves only the given variables set, each as NAME=VALUE without its OTEL_.
func setVariables(t *testing.T, variables string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for pair := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

const endpoint = "EXPORTER_OTLP_ENDPOINT=http://localhost:4318 "

func TestTracingIsOffUnlessTheVariablesAskForIt(t *testing.T) {
	on := settings{isOn: true, continues: true, queueSize: 2048}
	for variables, want := range map[string]settings{
		"":                                       {},
		"SERVICE_NAME=a TRACES_SAMPLER=nonsense": {},
		"SDK_DISABLED=1":                         {},
		endpoint + "SDK_DISABLED=TRUE":           {},
		endpoint + "TRACES_EXPORTER=none":        {},
		endpoint + "SDK_DISABLED=false TRACES_SAMPLER=":                                  on,
		endpoint + "PROPAGATORS=b3,tracecontext":                                         on,
		"TRACES_EXPORTER=otlp":                                                           on,
		"EXPORTER_OTLP_TRACES_ENDPOINT=https://localhost/x":                              on,
		endpoint + "PROPAGATORS=none BSP_MAX_QUEUE_SIZE=9000":                            {isOn: true, queueSize: 9000},
		endpoint + "EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_TRACES_PROTOCOL=grpc": {isOn: true, usesGRPC: true, continues: true, queueSize: 2048},
	} {
		setVariables(t, variables)
		if got, err := readSettings(); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", variables, got, err)
		}
	}
}

func TestABadVariableIsNamedAndNoSecretIsShown(t *testing.T) {
	for bad := range strings.FieldsSeq(`
		SDK_DISABLED=yes TRACES_EXPORTER=zipkin PROPAGATORS=b3 RESOURCE_ATTRIBUTES=a=1,b BSP_MAX_QUEUE_SIZE=-1 BSP_SCHEDULE_DELAY=5s
		TRACES_SAMPLER=xray TRACES_SAMPLER_ARG=5% TRACES_SAMPLER_ARG=2 TRACES_SAMPLER_ARG=NaN
		EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_TRACES_PROTOCOL=http EXPORTER_OTLP_TIMEOUT=10s EXPORTER_OTLP_COMPRESSION=zstd
		EXPORTER_OTLP_ENDPOINT=localhost:4317 EXPORTER_OTLP_TRACES_ENDPOINT=http://me:s3cret@localhost EXPORTER_OTLP_ENDPOINT=http://localhost?k=s3cret
		EXPORTER_OTLP_HEADERS=key:s3cret EXPORTER_OTLP_TRACES_HEADERS=key=s3cret% EXPORTER_OTLP_INSECURE=1
		EXPORTER_OTLP_CERTIFICATE=missing.pem EXPORTER_OTLP_CERTIFICATE=otlp.go EXPORTER_OTLP_CLIENT_KEY=otlp.go`) {
		setVariables(t, endpoint+"TRACES_SAMPLER=traceidratio "+bad)
		name, _, _ := strings.Cut(bad, "=")
		if _, err := readSettings(); err == nil || !strings.Contains(err.Error(), "OTEL_"+name) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v", bad, err)
		}
	}
}

func TestTheSamplerAndTheHeadersComeFromTheVariables(t *testing.T) {
	for ratio, want := range map[string]int{"0": 0, "1": 1} {
		keys := make(chan string, 10)
		collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Key") }))
		setVariables(t, "EXPORTER_OTLP_ENDPOINT="+collector.URL+" EXPORTER_OTLP_HEADERS=key=a%2Cb TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG="+ratio)
		tracing, err := Start(t.Context(), "node", slog.New(slog.DiscardHandler), nil)
		if err != nil {
			t.Fatal(err)
		}
		_, span := tracing.Tracer.Start(t.Context(), "page")
		span.End()
		tracing.Stop()
		collector.Close()
		if got := len(keys); got != want || got > 0 && <-keys != "a,b" {
			t.Errorf("at a ratio of %s, the collector got %d requests, or the wrong header", ratio, got)
		}
	}
}

// hangingExporter answers no export until it is released.
type hangingExporter struct {
	tracetest.NoopExporter
	released chan struct{}
}

func (e *hangingExporter) ExportSpans(ctx context.Context, _ []sdk.ReadOnlySpan) error {
	select {
	case <-e.released:
		return nil
	case <-ctx.Done():
		return errors.New("no answer")
	}
}

func TestACollectorThatHangsDelaysNoSpanAndFloodsNoLog(t *testing.T) {
	setVariables(t, "")
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := slog.New(slog.NewTextHandler(&log, nil))
		exporter := &hangingExporter{released: make(chan struct{})}
		q := newQueue(exporter, 1024, logger, prometheus.NewRegistry())
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(q))
		began := time.Now()
		const seconds, perSecond = 150, 100
		for range seconds {
			for range perSecond {
				_, span := provider.Tracer("test").Start(t.Context(), "page")
				span.End()
			}
			time.Sleep(time.Second)
		}
		if took := time.Since(began); took != seconds*time.Second {
			t.Errorf("the spans waited, and took %v", took)
		}
		close(exporter.released)
		Tracing{provider: provider, logger: logger}.Stop()

		sent, dropped, failed := testutil.ToFloat64(q.sent), testutil.ToFloat64(q.dropped), testutil.ToFloat64(q.failed)
		if sent == 0 || dropped == 0 || failed == 0 || sent+dropped+failed != seconds*perSecond {
			t.Errorf("%v spans were sent, %v were dropped and %v failed", sent, dropped, failed)
		}
		if text := log.String(); strings.Count(text, "could not be sent") != 2 || strings.Count(text, "were dropped") != 1 {
			t.Errorf("the log is %s", text)
		}
	})
}

func TestStoppingGivesUpOnACollectorThatHangs(t *testing.T) {
	setVariables(t, "")
	synctest.Test(t, func(t *testing.T) { // which also fails if the export is left running
		logger := slog.New(slog.DiscardHandler)
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(newQueue(&hangingExporter{}, 1024, logger, nil)))
		_, span := provider.Tracer("test").Start(t.Context(), "page")
		span.End()
		began := time.Now()
		Tracing{provider: provider, logger: logger}.Stop()
		if took := time.Since(began); took != flushTimeout {
			t.Errorf("it took %v", took)
		}
	})
}
