package testservers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// OTelCollector is a running OpenTelemetry Collector. Its Address takes OTLP over HTTP.
type OTelCollector struct {
	*Process
	GRPCAddress string
	// SpansFile has a line of OTLP's JSON for each batch that the collector has acknowledged.
	SpansFile string
}

const collectorConfig = `
receivers: {otlp: {protocols: {http: {endpoint: %q}, grpc: {endpoint: %q}}}}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp], exporters: [file]}}}
`

// Collector starts the OpenTelemetry Collector that `make collector` builds.
func Collector(dir string) (*OTelCollector, error) {
	program, err := built("the OpenTelemetry Collector", "collector")
	if err != nil {
		return nil, err
	}
	address := FreeAddress()
	c := &OTelCollector{GRPCAddress: FreeAddress(), SpansFile: filepath.Join(dir, "spans.jsonl")}
	config := filepath.Join(dir, "collector.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, collectorConfig, address, c.GRPCAddress, c.SpansFile), 0o600); err != nil {
		return nil, err
	}
	ready := func(ctx context.Context) error {
		return errors.Join(accepts(address)(ctx), accepts(c.GRPCAddress)(ctx))
	}
	c.Process, err = start(dir, address, ready, program, "--config", config)
	return c, err
}
