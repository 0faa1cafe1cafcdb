package otlp

import (
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// newCollector starts a server that takes HTTP/1 and HTTP/2, and reports the path of each request.
func newCollector(t *testing.T, usesTLS bool) (*httptest.Server, chan string) {
	paths := make(chan string, 100)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { paths <- r.URL.Path }))
	t.Cleanup(server.Close)
	if usesTLS {
		server.EnableHTTP2 = true
		server.StartTLS()
		return server, paths
	}
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	return server, paths
}

// certificateFile writes the certificate that every TLS server of httptest has.
func certificateFile(t *testing.T) string {
	server, _ := newCollector(t, true)
	file := filepath.Join(t.TempDir(), "authority.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// sendSpan starts tracing, sends one span, and returns the log.
func sendSpan(t *testing.T, variables string) string {
	t.Helper()
	setVariables(t, variables)
	var log strings.Builder
	tracing, err := Start(t.Context(), "node", slog.New(slog.NewTextHandler(&log, nil)), nil)
	if err != nil {
		t.Fatalf("%s: %v", variables, err)
	}
	_, span := tracing.Tracer.Start(t.Context(), "page")
	span.End()
	if err := tracing.provider.Shutdown(t.Context()); err != nil {
		t.Errorf("%s: %v", variables, err)
	}
	return log.String()
}

func TestTheSchemeDecidesWhetherSpansGoOverTLS(t *testing.T) {
	certificate := "EXPORTER_OTLP_CERTIFICATE=" + certificateFile(t)
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		for _, c := range []struct {
			usesTLS, warns  bool
			variables, path string
		}{
			{true, true, "EXPORTER_OTLP_ENDPOINT=URL EXPORTER_OTLP_INSECURE=true " + certificate, "/v1/traces"},
			{true, true, "EXPORTER_OTLP_TRACES_ENDPOINT=URL EXPORTER_OTLP_TRACES_INSECURE=TRUE " + certificate, "/"},
			{false, true, "EXPORTER_OTLP_ENDPOINT=URL/base/ EXPORTER_OTLP_INSECURE=false", "/base/v1/traces"},
			{false, false, "EXPORTER_OTLP_ENDPOINT=URL EXPORTER_OTLP_INSECURE=true", "/v1/traces"},
			{false, false, "EXPORTER_OTLP_ENDPOINT=https://localhost EXPORTER_OTLP_TRACES_ENDPOINT=URL/own " + certificate, "/own"},
		} {
			server, paths := newCollector(t, c.usesTLS)
			log := sendSpan(t, "EXPORTER_OTLP_PROTOCOL="+protocol+" "+strings.Replace(c.variables, "=URL", "="+server.URL, 1))
			if protocol == "grpc" {
				c.path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
			}
			if len(paths) == 0 || <-paths != c.path || strings.Contains(log, "INSECURE is ignored") != c.warns {
				t.Errorf("%s with %s: want a request for %s, and the log is\n%s", protocol, c.variables, c.path, log)
			}
		}
	}
}

func TestAnHTTPSEndpointNeverGetsSpansInTheClear(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		server, paths := newCollector(t, false)
		log := sendSpan(t, "EXPORTER_OTLP_INSECURE=true EXPORTER_OTLP_TIMEOUT=500 EXPORTER_OTLP_PROTOCOL="+protocol+
			" EXPORTER_OTLP_ENDPOINT=https://"+server.Listener.Addr().String())
		if len(paths) > 0 || !strings.Contains(log, "could not be sent") || !strings.Contains(log, "OTEL_EXPORTER_OTLP_PROTOCOL") {
			t.Errorf("over %s, %d requests came in the clear, and the log is\n%s", protocol, len(paths), log)
		}
	}
}

func TestACertificateForAnEndpointWithoutTLSIsRefused(t *testing.T) {
	file := certificateFile(t)
	for _, variables := range []string{
		endpoint + "EXPORTER_OTLP_CERTIFICATE=",
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_CERTIFICATE=",
		"TRACES_EXPORTER=otlp EXPORTER_OTLP_CERTIFICATE=",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://localhost EXPORTER_OTLP_TRACES_CERTIFICATE=",
	} {
		setVariables(t, variables+file)
		_, err := Start(t.Context(), "node", slog.New(slog.DiscardHandler), nil)
		if err == nil || !strings.Contains(err.Error(), "CERTIFICATE is for TLS, but the endpoint http://localhost") {
			t.Errorf("%s gives %v", variables, err)
		}
	}
}

func TestTheLogSaysWhereSpansGoAndWhichAreSampled(t *testing.T) {
	server, _ := newCollector(t, false)
	for variables, want := range map[string]string{
		"": "endpoint=" + server.URL + " protocol=http/protobuf sampler=parentbased_always_on\n",
		"TRACES_SAMPLER=traceidratio TRACES_SAMPLER_ARG=0.01": "sampler=traceidratio ratio=0.01\n",
		"TRACES_SAMPLER_ARG=0.01":                             "OTEL_TRACES_SAMPLER_ARG is ignored",
		"TRACES_SAMPLER=always_on TRACES_SAMPLER_ARG=0.01":    "OTEL_TRACES_SAMPLER_ARG is ignored",
	} {
		log := sendSpan(t, "EXPORTER_OTLP_HEADERS=key=s3cret EXPORTER_OTLP_ENDPOINT="+server.URL+"/s3cret "+variables)
		if !strings.Contains(log, want) || strings.Contains(log, "s3cret") || strings.Contains(log, "WARN") != strings.Contains(want, "ignored") {
			t.Errorf("with %s, the log is\n%s", variables, log)
		}
	}
}
