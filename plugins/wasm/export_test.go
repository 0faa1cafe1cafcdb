package wasm

import (
	"cmp"
	"testing"
	"time"
)

// LowerBounds lets a test pass the bounds on compiling at little cost. A bound of 0 is left as it is.
func LowerBounds(t *testing.T, processor time.Duration, memory, load uint64) {
	before := moduleBounds
	t.Cleanup(func() { moduleBounds = before })
	moduleBounds = bounds{Time: cmp.Or(processor, before.Time), Memory: cmp.Or(memory, before.Memory), Load: cmp.Or(load, before.Load)}
}
