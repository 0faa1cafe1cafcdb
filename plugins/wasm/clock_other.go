//go:build !unix

package wasm

import "time"

var processStart = time.Now()

// processorTime stands in for how much this process has used, with how long it has run.
func processorTime() time.Duration { return time.Since(processStart) }
