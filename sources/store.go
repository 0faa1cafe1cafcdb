// Package sources defines what recod needs of a store. Its subpackages are the stores that recod
// comes with; a program that embeds the engine can supply its own.
package sources

import (
	"context"
)

// Store is storage that recod reads values from. It must be safe for concurrent use.
type Store interface {
	// Get reads a batch of keys, and returns a result for each, in the same order.
	// It should return once ctx ends, but no request waits for it to.
	Get(ctx context.Context, keys []string) []Result
}

// Result is the outcome of reading one key: a hit, a miss or a failure. A store that cannot tell
// whether it has the key must report a failure, because a miss is cached.
type Result struct {
	Value []byte // in the native format; see docs/formats.md
	Found bool
	Err   error
}

// Swapper is a Store that events can change.
type Swapper interface {
	// Swap stores value under key if the key holds old or, where that is nil, nothing. It reports
	// whether it did, once that is durable. It must be atomic, and return once ctx ends.
	Swap(ctx context.Context, key string, old, value []byte) (swapped bool, err error)
}
