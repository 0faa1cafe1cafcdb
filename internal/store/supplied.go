package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/recod/recod/sources"
)

var errReadOnly = errors.New("the store cannot be written to")

// Supplied returns a Store that uses one of a program's own.
func Supplied(s sources.Store) Store { return supplied{s} }

type supplied struct{ sources.Store }

// Read does not wait for a store that ignores its context: every later read of its keys would too.
func (s supplied) Read(ctx context.Context, keys []Key, deliver func([]Answer)) {
	answered := make(chan []Answer, 1)
	go func() { answered <- Get(ctx, s.Store, keys) }()
	select {
	case answers := <-answered:
		deliver(answers)
	case <-ctx.Done():
		deliver(failAll(len(keys), errors.New("the store did not answer")))
	}
}

// Get reads from a program's store on the caller's goroutine.
func Get(ctx context.Context, s sources.Store, keys []Key) (answers []Answer) {
	defer func() {
		if cause := recover(); cause != nil { // its bug must not end the process
			answers = failAll(len(keys), fmt.Errorf("panic: %v", cause))
		}
	}()
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	results := s.Get(ctx, names)
	for i := range names {
		answers = append(answers, Answer{i, Result{Value{Bytes: results[i].Value}, results[i].Found, results[i].Err}})
	}
	return answers
}

func failAll(n int, err error) []Answer {
	answers := make([]Answer, n)
	for i := range answers {
		answers[i] = Answer{i, Result{Err: err}}
	}
	return answers
}

// CanSwap reports whether a program's store can be written to by Swap, which is all that serving needs.
func CanSwap(s sources.Store) bool {
	_, ok := s.(sources.Swapper)
	return ok
}

func (s supplied) Write(ctx context.Context, writes []Write) []Outcome {
	outcomes := slices.Repeat([]Outcome{{Err: errReadOnly}}, len(writes))
	for i, w := range writes {
		if swapper, ok := s.Store.(sources.Swapper); ok && w.Op == Swap {
			outcomes[i].Done, outcomes[i].Err = swapper.Swap(ctx, w.Name, w.Old, w.Bytes)
		}
	}
	return outcomes
}

func (supplied) Scan(context.Context, Key) iter.Seq2[string, error] { return FailedScan(ErrCannotScan) }

func (supplied) Fits(Key, Value) error { return nil }

// Close leaves the store to the program that supplied it.
func (supplied) Close() error { return nil }
