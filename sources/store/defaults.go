package store

import (
	"context"
	"errors"
	"iter"
)

// Defaults implements the optional methods of Store. A driver embeds it, and overrides what its store can do.
// A wrapper around another Store should not embed it, so that the compiler finds a method that is not forwarded.
type Defaults struct{}

// Scan fails with ErrCannotScan.
func (Defaults) Scan(context.Context, Key) iter.Seq2[string, error] { return FailedScan(ErrCannotScan) }

// List fails with ErrCannotScan.
func (Defaults) List(context.Context, func(Listing) error) error { return ErrCannotScan }

// PutAll fails with errors.ErrUnsupported.
func (Defaults) PutAll(context.Context, iter.Seq2[Write, error]) error { return errors.ErrUnsupported }

// Fits accepts a value of any size.
func (Defaults) Fits(Key, Value) error { return nil }

// Warm does nothing, as suits a store with no servers.
func (Defaults) Warm(context.Context) error { return nil }

// Epoch never changes, as suits a store that does not go back to earlier values.
func (Defaults) Epoch(context.Context) (string, error) { return "", nil }

// OnEachServer returns one key, as suits a store whose servers keep or lose their keys together.
func (Defaults) OnEachServer(_ context.Context, name string) []Key { return []Key{{Name: name}} }
