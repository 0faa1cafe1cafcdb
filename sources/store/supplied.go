package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/recod/recod/sources"
)

// mostAbandoned is how many of a supplied store's reads, or of its swaps, may still be running after their
// callers have left. Further calls fail at once, so that a store that hangs does not fill the memory.
const mostAbandoned = 1024

var (
	errReadOnly = errors.New("the store cannot be written to")
	errNoAnswer = errors.New("the store did not answer")
	errStuck    = fmt.Errorf("the store was not asked, since %d earlier calls have ignored the end of their context", mostAbandoned)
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
func await[T any](ctx context.Context, abandoned *atomic.Int64, call func() T) (result T, err error) {
	if ctx.Err() != nil {
		return result, errNoAnswer
	}
	if abandoned.Load() >= mostAbandoned {
		return result, errStuck
	}
	results := make(chan T) // unbuffered, so a result is either received or known to be abandoned
	callerLeft := make(chan struct{})
	go func() {
		answer := call()
		select {
		case results <- answer:
		case <-callerLeft:
			abandoned.Add(-1)
		}
	}()
	select {
	case result = <-results:
		return result, nil
	case <-ctx.Done():
		abandoned.Add(1)
		close(callerLeft)
		return result, errNoAnswer
	}
}

// Read returns when ctx ends even if the supplied store ignores ctx. Otherwise every later read of the same keys would
// hang too.
func (s *supplied) Read(ctx context.Context, keys []Key, deliver func([]Answer)) {
	answers, err := await(ctx, &s.abandonedReads, func() []Answer { return get(ctx, s.Store, keys) })
	if err != nil {
		answers = failAll(len(keys), err)
	}
	deliver(answers)
}

// get reads from a program's store on the caller's goroutine.
func get(ctx context.Context, s sources.Store, keys []Key) (answers []Answer) {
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

func (s *supplied) Write(ctx context.Context, writes []Write) []Outcome {
	outcomes := slices.Repeat([]Outcome{{Err: errReadOnly}}, len(writes))
	for i, w := range writes {
		if swapper, ok := s.Store.(sources.Swapper); ok && w.Op == Swap {
			outcome, err := await(ctx, &s.abandonedSwaps, func() Outcome { return swap(ctx, swapper, w) })
			outcomes[i] = Outcome{Done: outcome.Done, Err: cmp.Or(err, outcome.Err)}
		}
	}
	return outcomes
}

func swap(ctx context.Context, s sources.Swapper, w Write) (outcome Outcome) {
	defer func() {
		if cause := recover(); cause != nil { // its bug must not end the process
			outcome = Outcome{Err: fmt.Errorf("panic: %v", cause)}
		}
	}()
	done, err := s.Swap(ctx, w.Name, w.Old, w.Bytes)
	return Outcome{Done: done, Err: err}
}

// Close leaves the store to the program that supplied it.
func (*supplied) Close() error { return nil }
