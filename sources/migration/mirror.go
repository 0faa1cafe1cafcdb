package migration

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recod/recod/sources/store"
)

// difference is how the other store's key departs from the primary's. Several make a set.
type difference uint8

const (
	missing difference = 1 << iota
	unequal
	extra
)

func compare(shape store.Shape, primary, other store.Result) difference {
	switch {
	case primary.Found && !other.Found:
		return missing
	case other.Found && !primary.Found:
		return extra
	case bytes.Equal(primary.Bytes, other.Bytes) && slices.Equal(inOrder(shape, primary.Members), inOrder(shape, other.Members)):
		return 0
	}
	return unequal
}

func inOrder(shape store.Shape, members []store.Member) []store.Member {
	if shape != store.Set && shape != store.Hash {
		return members
	}
	return slices.SortedFunc(slices.Values(members), func(a, b store.Member) int { return cmp.Compare(a.Name, b.Name) })
}

// task is a key to be mirrored.
type task struct {
	store.Key
	ttl    time.Duration
	spares difference // those to be noted and left

	found difference // at first sight
	err   error
}

var (
	errSwitched  = errors.New("reads have switched to the other store")
	errUnsettled = errors.New("the key kept changing while it was being mirrored")
)

// mirror makes the other store hold what the primary does, unless the phase no longer asks for that.
//
// It never passes on the value of a write, since a later one may be mirrored sooner. It reads the other
// store, the primary and the phase, in that order, and swaps the first value for the second. So the swap
// cannot undo what is newer, even that of a writer for whom the stores have changed places. Whoever has
// written looks again, and so the last to write leaves the two alike.
func (p *pair) mirror(ctx context.Context, primary side, tasks []*task) {
	const mostRounds = 100
	for round := 0; len(tasks) > 0; round++ {
		keys := make([]store.Key, len(tasks))
		for i, t := range tasks {
			keys[i] = t.Key
		}
		have := p.readAll(ctx, primary.other(), keys...)
		want := p.readAll(ctx, primary, keys...)
		mirrors, err := p.stillPrimary(ctx, primary)
		if err == nil && round == mostRounds {
			err = errUnsettled
		}
		if err != nil || !mirrors {
			fail(tasks, err)
			return
		}
		var writes []store.Write
		var writing []*task
		for i, t := range tasks {
			t.err = cmp.Or(want[i].Err, have[i].Err)
			if t.err != nil {
				continue
			}
			d := compare(t.Shape, want[i], have[i])
			t.found = cmp.Or(t.found, d)
			if d&^t.spares != 0 {
				t.spares = 0 // what it sees from now on may be its own doing
				writes = append(writes, t.replace(have[i], want[i]))
				writing = append(writing, t)
			}
		}
		for i, outcome := range p.write(ctx, primary.other(), writes...) {
			writing[i].err = outcome.Err
		}
		tasks = slices.DeleteFunc(writing, func(t *task) bool { return t.err != nil })
	}
}

// stillPrimary fails if a side is no longer the primary, and reports whether it has a mirror.
func (p *pair) stillPrimary(ctx context.Context, s side) (mirrors bool, err error) {
	phase, err := p.fence(ctx)
	if err == nil && phase.primary() != s {
		err = errSwitched
	}
	return phase.mirrors(), err
}

func fail(tasks []*task, err error) {
	for _, t := range tasks {
		t.err = err
	}
}

func (t *task) replace(have, want store.Result) store.Write {
	w := store.SwapOf(t.Key, have)
	w.Value = want.Value
	w.TTL = t.ttl
	if !want.Found {
		return store.Write{Op: store.Delete, Key: t.Key}
	} else if len(want.Bytes)+len(want.Members) == 0 { // which no store can swap
		w.Op = store.Put
	}
	return w
}
