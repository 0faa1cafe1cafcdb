package otlp

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/grpc/credentials/insecure"
)

// destination is where the spans go. Its URL's scheme alone decides whether they go over TLS, as the standard says.
// By themselves, Go's exporters let INSECURE or a certificate overrule the scheme.
type destination struct {
	url      *url.URL
	usesGRPC bool
}

// readDestination expects variables that readSettings has checked.
func readDestination(usesGRPC bool) (destination, error) {
	endpoint := exporterVariable("ENDPOINT")
	switch {
	case endpoint == "" && usesGRPC:
		endpoint = "http://localhost:4317"
	case endpoint == "":
		endpoint = "http://localhost:4318"
	}
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return destination{}, err
	}
	if !usesGRPC && variable(forTraces+"ENDPOINT") == "" {
		parsed = parsed.JoinPath("v1/traces")
	}
	d := destination{url: parsed, usesGRPC: usesGRPC}
	return d, d.checkNoCertificateIsUnused()
}

// checkNoCertificateIsUnused refuses to send in the clear for an operator who has set up TLS.
func (d destination) checkNoCertificateIsUnused() error {
	if d.usesTLS() {
		return nil
	}
	prefixes := []string{forTraces}
	if variable(forTraces+"ENDPOINT") == "" { // Otherwise the general certificates may be for the endpoint of other signals.
		prefixes = append(prefixes, forAll)
	}
	for _, prefix := range prefixes {
		for _, name := range []string{prefix + "CERTIFICATE", prefix + "CLIENT_CERTIFICATE"} {
			if variable(name) != "" {
				return fmt.Errorf("%s is for TLS, but the endpoint %s has no TLS: start %s with https://, or unset the certificate",
					name, d, exporterVariableName("ENDPOINT"))
			}
		}
	}
	return nil
}

func (d destination) usesTLS() bool { return d.url.Scheme == "https" }

// overrulesInsecure says whether INSECURE asks for the opposite of the scheme.
func (d destination) overrulesInsecure() bool {
	value := exporterVariable("INSECURE")
	return value != "" && strings.EqualFold(value, "true") == d.usesTLS()
}

// String leaves out the path, where some vendors put a token.
func (d destination) String() string { return d.url.Scheme + "://" + d.url.Host }

func (d destination) protocol() string {
	if d.usesGRPC {
		return "grpc"
	}
	return "http/protobuf"
}

func (d destination) newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	if d.usesGRPC {
		options := []otlptracegrpc.Option{otlptracegrpc.WithEndpointURL(d.url.String())}
		if !d.usesTLS() {
			options = append(options, otlptracegrpc.WithTLSCredentials(insecure.NewCredentials()))
		}
		return otlptracegrpc.New(ctx, options...)
	}
	options := []otlptracehttp.Option{otlptracehttp.WithEndpointURL(d.url.String())}
	if !d.usesTLS() {
		options = append(options, otlptracehttp.WithTLSClientConfig(nil))
	}
	return otlptracehttp.New(ctx, options...)
}
