package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

const (
	// batchTimeout is how long a whole batch may take.
	batchTimeout = 15 * time.Second
	// identifyWindow is how long a batch goes on looking up its users for the experiments. With a slow store, the lookups
	// would otherwise use up batchTimeout, and fail events that do not need that store.
	identifyWindow = batchTimeout / 5
	// laneCount is how many events of a batch wait for storage at once.
	laneCount = 32
)

// BatchError is the error of one event of a batch.
type BatchError struct {
	Index int // the event's position in the batch, from 0
	Err   error
}

func (e *BatchError) Error() string { return fmt.Sprintf("event %d: %v", e.Index+1, e.Err) }

func (e *BatchError) Unwrap() error { return e.Err }

// RecordAll applies a batch of events, with the same result as recording them one by one. If any event is invalid, none is
// applied. The error is a *BatchError around an error of Record.
func (r *Recorder) RecordAll(ctx context.Context, batch []Event) error {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	lanes := r.lanesOf(batch)
	err := inLanes(lanes, func(at int) error {
		_, err := r.prepare(ctx, batch[at], runner.Input{}, false)
		return err
	})
	if err != nil {
		return err
	}
	began := time.Now()
	// Each event is evaluated again, because its actions must see the changes of the events before it.
	return inLanes(lanes, func(at int) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := r.record(ctx, batch[at], time.Since(began) < identifyWindow)
		if errors.Is(err, ErrInvalid) {
			return fmt.Errorf("%w; the batch's earlier events made it invalid, and were recorded", err)
		}
		return err
	})
}

// inLanes calls do for each position of each lane, in order within a lane. A lane stops at its first error.
// inLanes returns the error at the lowest position.
func inLanes(lanes [][]int, do func(at int) error) error {
	failures := make([]*BatchError, len(lanes))
	var all sync.WaitGroup
	for i, lane := range lanes {
		all.Go(func() {
			for _, at := range lane {
				if err := do(at); err != nil {
					failures[i] = &BatchError{at, err}
					return
				}
			}
		})
	}
	all.Wait()
	failures = slices.DeleteFunc(failures, func(e *BatchError) bool { return e == nil })
	if len(failures) == 0 {
		return nil
	}
	return slices.MinFunc(failures, func(a, b *BatchError) int { return cmp.Compare(a.Index, b.Index) })
}

// lanesOf divides the positions of a batch into lanes that can run at the same time. One user's events share a lane.
func (r *Recorder) lanesOf(batch []Event) [][]int {
	user, ok := r.userParam(batch)
	lanes := make([][]int, laneCount)
	for at, event := range batch {
		lane := 0
		if ok && user == nil {
			lane = at % laneCount
		} else if ok {
			v, _, _ := user.Parse(value.Heap, event.Params[user.Name])
			lane = int(value.Hash(fmt.Sprint(v.Text, v.Num)) % laneCount)
		}
		lanes[lane] = append(lanes[lane], at)
	}
	return slices.DeleteFunc(lanes, func(lane []int) bool { return lane == nil })
}

// userParam says how a batch can be divided. The order of its events matters for a source that they edit, or both read and add to.
//
//   - If one param alone fills the keys of all those sources, user is that param, and different users' events are independent.
//   - If there are no such sources, user is nil, and all the events are independent.
//   - Otherwise ok is false, and the events must be recorded one by one.
func (r *Recorder) userParam(batch []Event) (user *plan.Param, ok bool) {
	p := r.runner.Plan
	var actions []*plan.Action
	for _, planned := range p.Events {
		if slices.ContainsFunc(batch, func(e Event) bool { return e.Name == planned.Name }) {
			actions = append(actions, planned.Actions...)
		}
	}
	ordered := p.SourcesReadBy(actions)
	for _, action := range actions {
		if !action.Adds() {
			ordered = append(ordered, action.Source)
		}
	}
	for _, s := range ordered {
		for _, action := range actions {
			if !action.Source.SharesKeysWith(s) {
				continue
			}
			param := p.KeyParam(action.Source)
			if param == nil || action.Keys != nil || param != p.KeyParam(s) || user != nil && param != user {
				return nil, false
			}
			user = param
		}
	}
	return user, true
}
