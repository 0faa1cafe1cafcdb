package sources

import (
	"context"
	"iter"
)

// Database is an open store of a kind that a program has added. See package kind.
//
// Keys and values are arbitrary bytes, and a value may be empty. Every method must be safe for concurrent use,
// and must return once its context ends. An error that a method returns means that the database has failed,
// and counts towards its circuit breaker. A write must be durable by the time that it returns.
type Database interface {
	// Get returns a result for each key, in the same order. A fault that concerns only one key belongs in
	// that key's Result.Err, where it does not count towards the breaker.
	Get(ctx context.Context, keys []string) ([]Result, error)
	// Put stores a value under a key.
	Put(ctx context.Context, key string, value []byte) error
	// Swapper's Swap must be atomic across all the processes that use the database.
	Swapper
	// Delete removes a key, and reports whether the key existed.
	Delete(ctx context.Context, key string) (existed bool, err error)
	// Keys yields every key that starts with prefix, in any order. It stops at its first error.
	// The caller may use the other methods before the sequence ends.
	Keys(ctx context.Context, prefix string) iter.Seq2[string, error]
	// Close is called after all other calls have returned.
	Close() error
}
