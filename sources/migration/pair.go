package migration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/sources/store"
)

// pair is the two stores, open, with the latest state that this process has heard of.
type pair struct {
	config
	stores    [2]store.Store
	marker    store.Key
	oldColumn string // of a tier that names none

	state atomic.Pointer[State] // nil until one is known
	// adopted is told of each later state, and heard reports whether ZooKeeper would tell of the next.
	adopted func(State)
	heard   func() bool
}

func newPair(c config, from, to store.Store) *pair {
	p := &pair{config: c, stores: [2]store.Store{from, to}, adopted: func(State) {}, heard: func() bool { return false }}
	// No source has a point in its name, so this is no cache's key.
	p.marker.Name = c.parts[oldSide].OwnKey("migration.phase", fmt.Sprintf("%016x", xxhash.Sum64String(c.node.Path)))
	p.oldColumn = c.parts[oldSide].DefaultColumn()
	return p
}

func (p *pair) Close() error {
	return errors.Join(p.stores[oldSide].Close(), p.stores[newSide].Close())
}

// adopt takes a state, unless a later one is known.
func (p *pair) adopt(s State) {
	for known := p.state.Load(); known == nil || s.Step > known.Step; known = p.state.Load() {
		if p.state.CompareAndSwap(known, &s) {
			p.adopted(s)
		}
	}
}

// keyIn gives a key that is in the old store's usual column that of the new.
func (p *pair) keyIn(s side, key store.Key) store.Key {
	if s == newSide && key.Column == p.oldColumn {
		key.Column = ""
	}
	return key
}

func (p *pair) read(ctx context.Context, s side, keys []store.Key, deliver func([]store.Answer)) {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i] = p.keyIn(s, key)
	}
	p.stores[s].Read(ctx, keys, func(answers []store.Answer) {
		for i := range answers {
			answers[i].Err = p.blame(s, answers[i].Err)
		}
		deliver(answers)
	})
}

func (p *pair) readAll(ctx context.Context, s side, keys ...store.Key) []store.Result {
	results := make([]store.Result, len(keys))
	p.read(ctx, s, keys, store.Gather(results))
	return results
}

func (p *pair) write(ctx context.Context, s side, writes ...store.Write) []store.Outcome {
	writes = slices.Clone(writes)
	for i, w := range writes {
		writes[i].Key = p.keyIn(s, w.Key)
	}
	outcomes := p.stores[s].Write(ctx, writes)
	for i := range outcomes {
		outcomes[i].Err = p.blame(s, outcomes[i].Err)
	}
	return outcomes
}

func (p *pair) blame(s side, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.parts[s].Name, err)
}

// mark is what one store says of the state.
type mark struct {
	store.Result
	State // the initial one, if it has none
}

// foreign returns the error of a mark that is there and cannot be followed, or nil.
func foreign(marks []mark) error {
	for _, m := range marks {
		if m.Found && m.Err != nil {
			return m.Err
		}
	}
	return nil
}

// readMarks adopts any state that these stores are marked with.
func (p *pair) readMarks(ctx context.Context, sides ...side) []mark {
	marks := make([]mark, len(sides))
	var all sync.WaitGroup
	for i, s := range sides {
		all.Go(func() {
			m := &marks[i]
			m.Result = p.readAll(ctx, s, p.marker)[0]
			if m.Err == nil {
				m.State, m.Err = p.decodeState(m.Bytes)
			}
			if m.Err == nil && m.Found {
				p.adopt(m.State)
			}
		})
	}
	all.Wait()
	return marks
}

// fence returns a phase that was in force at some time since it was called. One must be known already.
//
// An operator marks the primary of the next phase before anything else. The phase before always uses that
// store too, so looking at the stores in use leads, step by step, to the latest.
func (p *pair) fence(ctx context.Context) (Phase, error) {
	for {
		known := p.state.Load()
		marks := p.readMarks(ctx, known.Phase.sides()...)
		if p.state.Load() != known {
			continue
		} else if err := foreign(marks); err != nil {
			return known.Phase, err
		}
		// The server that has the mark may be down while that of the key is not.
		if p.heard() || slices.ContainsFunc(marks, func(m mark) bool { return m.Err == nil }) {
			return known.Phase, nil
		}
		return known.Phase, fmt.Errorf("neither ZooKeeper nor the stores say which phase is in force: %w", marks[0].Err)
	}
}
