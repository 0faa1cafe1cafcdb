package store

import (
	"context"
	"iter"
	"slices"
)

// Failing returns a store whose reads, writes and scans all fail with err.
func Failing(err error) Store { return failing{err: err} }

type failing struct {
	Defaults
	err error
}

func (f failing) Read(_ context.Context, keys []Key, deliver func([]Answer)) {
	answers := make([]Answer, len(keys))
	for i := range answers {
		answers[i] = Answer{i, Result{Err: f.err}}
	}
	deliver(answers)
}

func (f failing) Write(_ context.Context, writes []Write) []Outcome {
	return slices.Repeat([]Outcome{{Err: f.err}}, len(writes))
}

func (f failing) Scan(context.Context, Key) iter.Seq2[string, error]    { return FailedScan(f.err) }
func (f failing) List(context.Context, func(Listing) error) error       { return f.err }
func (f failing) Warm(context.Context) error                            { return f.err }
func (f failing) Epoch(context.Context) (string, error)                 { return "", f.err }
func (f failing) PutAll(context.Context, iter.Seq2[Write, error]) error { return f.err }
func (failing) Close() error                                            { return nil }
