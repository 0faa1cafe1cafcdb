package migration

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/recod/recod/sources/store"
)

// Read implements store.Store. It reads only the primary store.
func (f *follower) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	phase, err := f.phase(ctx)
	if err != nil {
		store.Failing(err).Read(ctx, keys, deliver)
		return
	}
	f.read(ctx, phase.primary(), keys, deliver)
}

// Write implements store.Store. It writes to the primary store, and mirrors the keys if the phase requires that.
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
		pending = f.tryWrites(ctx, writes, pending, outcomes)
	}
	return outcomes
}

// tryWrites makes the writes at positions under the last known phase, and sets their outcomes. It returns the
// positions to retry because the primary store changed meanwhile.
func (f *follower) tryWrites(ctx context.Context, writes []store.Write, positions []int, outcomes []store.Outcome) (again []int) {
	phase := f.state.Load().Phase
	chosen := make([]store.Write, len(positions))
	for i, at := range positions {
		chosen[i] = writes[at]
	}
	var tasks []*mirrorTask
	var made []int
	for i, outcome := range f.write(ctx, phase.primary(), chosen...) {
		outcomes[positions[i]] = outcome
		if outcome.Err == nil && (outcome.Done || chosen[i].Op == store.Delete) {
			w := chosen[i]
			tasks = append(tasks, &mirrorTask{Key: w.Key, ttl: w.TTL, renew: w.Op != store.Delete && !w.Cached})
			made = append(made, positions[i])
		}
	}
	f.mirrorIfNeeded(ctx, phase, tasks)
	for i, at := range made {
		switch err := tasks[i].err; {
		case !errors.Is(err, errSwitched):
			outcomes[at].Err = err
		case writes[at].Op == store.Swap: // The caller reads again, from the new primary.
			outcomes[at].Done = false
		default:
			again = append(again, at)
		}
	}
	return again
}

// mirrorIfNeeded mirrors keys that were written under the phase wrote, if the current phase requires mirroring. The
// tasks fail with errSwitched if the primary store has changed.
func (f *follower) mirrorIfNeeded(ctx context.Context, wrote Phase, tasks []*mirrorTask) {
	if !wrote.mirrors() && tasks != nil {
		if mirrors, err := f.stillPrimary(ctx, wrote.primary()); err != nil || !mirrors {
			failAll(tasks, err)
			return
		}
	}
	f.mirror(ctx, wrote.primary(), tasks)
}

// Scan implements store.Store. It lists the keys of the primary store.
func (f *follower) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	phase, err := f.phase(ctx)
	if err != nil {
		return store.FailedScan(err)
	}
	return f.stores[phase.primary()].Scan(ctx, f.keyIn(phase.primary(), prefix))
}

// Fits implements store.Store. A value must fit every store that is in use.
func (f *follower) Fits(key store.Key, v store.Value) (err error) {
	for _, s := range f.sides() {
		err = errors.Join(err, f.withStoreName(s, f.stores[s].Fits(f.keyIn(s, key), v)))
	}
	return err
}

// OnEachServer implements store.Store for the primary store.
func (f *follower) OnEachServer(ctx context.Context, name string) []store.Key {
	return f.stores[f.sides()[0]].OnEachServer(ctx, name)
}

// Warm waits until the phase is known, and connects to the stores that the phase uses. If only the other store fails,
// the error includes store.ErrPartlyDown.
func (f *follower) Warm(ctx context.Context) error {
	phase, err := f.phase(ctx)
	if err != nil {
		return err
	}
	for _, s := range slices.Backward(phase.sides()) {
		failure := f.withStoreName(s, f.stores[s].Warm(ctx))
		if failure != nil && s == phase.primary() {
			return failure
		}
		if failure != nil {
			err = errors.Join(store.ErrPartlyDown, failure)
		}
	}
	return err
}
