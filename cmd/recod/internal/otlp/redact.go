package otlp

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

// shortestToken is the length from which a part of a path may be a token. Hiding shorter parts, such as "traces", would garble an error.
const shortestToken = 8

// urlInText matches a URL that has more than a scheme and a host. Its group is those two.
var urlInText = regexp.MustCompile(`(https?://[^/?\s"]+)[/?][^\s"]*[^\s":]`)

// redactingExporter keeps the endpoint's path out of its errors, since some vendors put a token there. An error can have the path
// in the endpoint's URL, in the URL of a redirect, or in the collector's response.
type redactingExporter struct {
	sdk.SpanExporter
	endpoint *url.URL
}

// ExportSpans implements sdk.SpanExporter.
func (e redactingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err == nil {
		return nil
	}
	text := urlInText.ReplaceAllString(err.Error(), "$1")
	// The exporter escapes the path in its own way.
	asSent := (&url.URL{Path: e.endpoint.Path}).EscapedPath()
	for part := range strings.SplitSeq(asSent+"/"+e.endpoint.Path, "/") {
		if len(part) >= shortestToken {
			text = strings.ReplaceAll(text, part, "…")
		}
	}
	return errors.New(text)
}
