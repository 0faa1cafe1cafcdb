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

// difference is how a key in the other store differs from the key in the primary store. The values are bit flags.
type difference uint8

const (
	missing difference = 1 << iota // Only the primary has the key.
	unequal                        // The values differ.
	extra                          // Only the other store has the key.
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

// inOrder sorts the members of a set or a hash, whose stored order means nothing, so that they can be compared.
func inOrder(shape store.Shape, members []store.Member) []store.Member {
	if shape != store.Set && shape != store.Hash {
		return members
	}
	return slices.SortedFunc(slices.Values(members), func(a, b store.Member) int { return cmp.Compare(a.Name, b.Name) })
}

// mirrorTask is a key to be mirrored, and the outcome of mirroring the key.
type mirrorTask struct {
	store.Key
	ttl time.Duration
	// expires is the key's expiry as a store listed it, or zero.
	expires time.Time
	// renew makes mirror write the key once even if the values are equal, because the expiry may differ.
	renew bool
	// reportOnly is the set of differences to record in found but not repair.
	reportOnly difference

	// found is the first difference that was seen, or 0.
	found difference
	err   error
}

var (
	errSwitched  = errors.New("reads have switched to the other store")
	errUnsettled = errors.New("the key kept changing while it was being mirrored")
)

// mirror makes the other store hold the primary's values for the tasks' keys, unless the phase no longer mirrors.
//
// mirror never forwards the value of a write, because a later write may be mirrored sooner. It reads the other store,
// the primary and the phase, in that order, and then swaps the other store's value for the primary's. The swap
// therefore cannot undo a newer write, even a write by a node for which the primary has already changed. After each
// swap mirror compares again, so the last writer leaves the two stores equal.
func (p *pair) mirror(ctx context.Context, primary side, tasks []*mirrorTask) {
	const maxRounds = 100
	for round := 0; len(tasks) > 0; round++ {
		keys := make([]store.Key, len(tasks))
		for i, t := range tasks {
			keys[i] = t.Key
		}
		have := p.readAll(ctx, primary.other(), keys...)
		want := p.readAll(ctx, primary, keys...)
		mirrors, err := p.stillPrimary(ctx, primary)
		if err == nil && round == maxRounds {
			err = errUnsettled
		}
		if err != nil || !mirrors {
			failAll(tasks, err)
			return
		}
		var writes []store.Write
		var writing []*mirrorTask
		for i, t := range tasks {
			t.err = cmp.Or(want[i].Err, have[i].Err)
			if t.err != nil {
				continue
			}
			d := compare(t.Shape, want[i], have[i])
			t.found = cmp.Or(t.found, d)
			if d&^t.reportOnly != 0 || t.renew && want[i].Found {
				// Any later difference may come from this write, so it must be repaired.
				t.reportOnly = 0
				writes = append(writes, t.replace(have[i], want[i]))
				writing = append(writing, t)
			}
		}
		for i, outcome := range p.write(ctx, primary.other(), writes...) {
			writing[i].err = outcome.Err
			writing[i].renew = writing[i].renew && !outcome.Done
		}
		tasks = slices.DeleteFunc(writing, func(t *mirrorTask) bool { return t.err != nil })
	}
}

// stillPrimary returns errSwitched if s is no longer the primary. It also reports whether the current phase mirrors
// writes.
func (p *pair) stillPrimary(ctx context.Context, s side) (mirrors bool, err error) {
	phase, err := p.confirmPhase(ctx)
	if err == nil && phase.primary() != s {
		err = errSwitched
	}
	return phase.mirrors(), err
}

func failAll(tasks []*mirrorTask, err error) {
	for _, t := range tasks {
		t.err = err
	}
}

// replace returns the write that changes the other store's value from have to want.
func (t *mirrorTask) replace(have, want store.Result) store.Write {
	if !want.Found {
		return store.Write{Op: store.Delete, Key: t.Key}
	}
	w := store.SwapOf(t.Key, have)
	w.Value = want.Value
	w.TTL = t.ttl
	if len(want.Bytes)+len(want.Members) == 0 { // No store can swap in an empty value.
		w.Op = store.Put
	}
	return w
}
