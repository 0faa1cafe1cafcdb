package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/recod/recod/internal/panics"
	"github.com/recod/recod/sources"
)

// maxAbandoned is how many of a supplied store's reads, or of its swaps, may still be running after their
// callers have left. Further calls fail at once, so that a store that hangs does not fill the memory.
const maxAbandoned = 1024

// swapsAtOnce is how many swaps of one Write run at the same time. A node writes a thousand counters in one Write.
const swapsAtOnce = 16

var (
	errReadOnly = errors.New("the store cannot be written to")
	errNoAnswer = errors.New("the store did not answer")
	errStuck    = fmt.Errorf("the store was not asked, since %d earlier calls have ignored the end of their context", maxAbandoned)
)

// Supplied adapts a store that an embedding program supplies. All users of s must share the one result, because it
// counts the calls that hang.
func Supplied(s sources.Store) Store { return &supplied{Store: s} }

type supplied struct {
	Defaults
	sources.Store
	abandonedReads, abandonedSwaps atomic.Int64
}

// await returns the result of call, or leaves it running when ctx ends and counts it in abandoned until it returns.
func await[T any](ctx context.Context, abandoned *atomic.Int64, call func() (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	var none T
	if ctx.Err() != nil {
		return none, errNoAnswer
	}
	if abandoned.Load() >= maxAbandoned {
		return none, errStuck
	}
	outcomes := make(chan outcome) // unbuffered, so an outcome is either received or known to be abandoned
	callerLeft := make(chan struct{})
	go func() {
		result, err := panics.Catch(call)
		select {
		case outcomes <- outcome{result, err}:
		case <-callerLeft:
			abandoned.Add(-1)
		}
	}()
	select {
	case o := <-outcomes:
		return o.result, o.err
	case <-ctx.Done():
		abandoned.Add(1)
		close(callerLeft)
		return none, errNoAnswer
	}
}

// Read returns when ctx ends even if the supplied store ignores ctx. Otherwise every later read of the same keys would
// hang too.
func (s *supplied) Read(ctx context.Context, keys []Key, deliver func([]Answer)) {
	answers, err := await(ctx, &s.abandonedReads, func() ([]Answer, error) { return s.get(ctx, keys), nil })
	if err != nil {
		Failing(err).Read(ctx, keys, deliver)
		return
	}
	deliver(answers)
}

// get reads from a program's store on the caller's goroutine.
func (s *supplied) get(ctx context.Context, keys []Key) (answers []Answer) {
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

// CanSwap reports whether a program's store can be written to by Swap, which is all that serving needs.
func CanSwap(s sources.Store) bool {
	_, ok := s.(sources.Swapper)
	return ok
}

func (s *supplied) Write(ctx context.Context, writes []Write) []Outcome {
	outcomes := slices.Repeat([]Outcome{{Err: errReadOnly}}, len(writes))
	var all errgroup.Group
	all.SetLimit(swapsAtOnce)
	for i, w := range writes {
		if swapper, ok := s.Store.(sources.Swapper); ok && w.Op == Swap {
			all.Go(func() error {
				done, err := await(ctx, &s.abandonedSwaps, func() (bool, error) { return swapper.Swap(ctx, w.Name, w.Old, w.Bytes) })
				outcomes[i] = Outcome{Done: done, Err: err}
				return nil
			})
		}
	}
	_ = all.Wait() // Each error is in its outcome.
	return outcomes
}

// Close leaves the store to the program that supplied it.
func (*supplied) Close() error { return nil }
