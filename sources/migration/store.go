package migration

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/recod/recod/sources/store"
)

func (f *follower) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	phase, err := f.phase(ctx)
	if err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
		return
	}
	f.read(ctx, phase.primary(), keys, deliver)
}

func (f *follower) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	if _, err := f.phase(ctx); err != nil {
		return store.Failing(err).Write(ctx, writes)
	}
	outcomes := make([]store.Outcome, len(writes))
	var pending []int
	for at, w := range writes {
		outcomes[at].Err = f.Fits(w.Key, w.Value)
		if outcomes[at].Err == nil {
			pending = append(pending, at)
		}
	}
	for len(pending) > 0 {
		pending = f.try(ctx, writes, pending, outcomes)
	}
	return outcomes
}

// try makes the writes at some positions by the phase that is known. It returns those to be made again,
// since the stores have changed places meanwhile.
func (f *follower) try(ctx context.Context, writes []store.Write, positions []int, outcomes []store.Outcome) (again []int) {
	phase := f.state.Load().Phase
	chosen := make([]store.Write, len(positions))
	for i, at := range positions {
		chosen[i] = writes[at]
	}
	var tasks []*task
	var made []int
	for i, outcome := range f.write(ctx, phase.primary(), chosen...) {
		outcomes[positions[i]] = outcome
		if outcome.Err == nil && (outcome.Done || chosen[i].Op == store.Delete) {
			tasks = append(tasks, &task{Key: chosen[i].Key, ttl: chosen[i].TTL})
			made = append(made, positions[i])
		}
	}
	f.followUp(ctx, phase, tasks)
	for i, at := range made {
		switch err := tasks[i].err; {
		case !errors.Is(err, errSwitched):
			outcomes[at].Err = err
		case writes[at].Op == store.Swap: // whose caller reads again, from the store that now decides
			outcomes[at].Done = false
		default:
			again = append(again, at)
		}
	}
	return again
}

// followUp does whatever the phase in force asks for keys that have been written by an earlier one.
func (f *follower) followUp(ctx context.Context, wrote Phase, tasks []*task) {
	if !wrote.mirrors() && tasks != nil {
		if mirrors, err := f.stillPrimary(ctx, wrote.primary()); err != nil || !mirrors {
			fail(tasks, err)
			return
		}
	}
	f.mirror(ctx, wrote.primary(), tasks)
}

func (f *follower) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	phase, err := f.phase(ctx)
	if err != nil {
		return store.FailedScan(err)
	}
	return f.stores[phase.primary()].Scan(ctx, f.keyIn(phase.primary(), prefix))
}

func (f *follower) Fits(key store.Key, v store.Value) (err error) {
	for _, s := range f.sides() {
		err = errors.Join(err, f.blame(s, f.stores[s].Fits(f.keyIn(s, key), v)))
	}
	return err
}

// OnEachServer implements store.Store for the store that is read.
func (f *follower) OnEachServer(ctx context.Context, name string) []store.Key {
	return f.stores[f.sides()[0]].OnEachServer(ctx, name)
}

// Warm waits for the phase, and connects to its stores.
func (f *follower) Warm(ctx context.Context) error {
	phase, err := f.phase(ctx)
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(phase.sides()) {
		if failure := f.blame(s, f.stores[s].Warm(ctx)); failure != nil && s == phase.primary() {
			return failure
		} else if failure != nil {
			err = errors.Join(store.ErrPartlyDown, failure)
		}
	}
	return err
}
