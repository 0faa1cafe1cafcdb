package tier

import (
	"context"
	"maps"
	"slices"

	"github.com/recod/recod/sources/counter"
)

// AddOnce writes the additions of messages straight to storage, by key part. It is safe to repeat, on any node: see
// counter.Codec.AddOnce. It returns the errors of the keys that failed.
func (e *Editor) AddOnce(ctx context.Context, additions map[string][]counter.Delivered) (failed map[string]error) {
	failed = map[string]error{}
	for keyParts := range slices.Chunk(slices.Sorted(maps.Keys(additions)), e.writer.countersPerChunk()) {
		errs := e.changeCounts(ctx, keyParts, func(c *countChange, at int, stored []byte, fits counter.Fits) ([]byte, error) {
			return c.allCounters.AddOnce(c.arena, stored, additions[keyParts[at]], fits)
		})
		for at, err := range errs {
			if err != nil {
				failed[keyParts[at]] = err
			}
		}
	}
	return failed
}
