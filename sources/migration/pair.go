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

// pair is a migration's two open stores, with the latest State that this process knows.
type pair struct {
	config
	stores [2]store.Store
	// markerKey is the key of the phase marker in both stores.
	markerKey store.Key
	// oldColumn is the old store's column for a tier that names no column.
	oldColumn string

	// state is nil until a State is known.
	state atomic.Pointer[State]
	// onAdopt is called with each State that becomes the latest.
	onAdopt func(State)
	// isWatching reports whether ZooKeeper would tell this process of the next State.
	isWatching func() bool
}

func newPair(c config, from, to store.Store) *pair {
	p := &pair{config: c, stores: [2]store.Store{from, to}, onAdopt: func(State) {}, isWatching: func() bool { return false }}
	// No source has a dot in its name, so the marker cannot collide with the key of a cache entry.
	p.markerKey.Name = c.parts[oldSide].OwnKey("migration.phase", fmt.Sprintf("%016x", xxhash.Sum64String(c.node.Path)))
	p.oldColumn = c.parts[oldSide].DefaultColumn()
	return p
}

func (p *pair) Close() error {
	return errors.Join(p.stores[oldSide].Close(), p.stores[newSide].Close())
}

// adopt makes s the known state, unless the same step or a later step is already known.
func (p *pair) adopt(s State) {
	for known := p.state.Load(); known == nil || s.Step > known.Step; known = p.state.Load() {
		if p.state.CompareAndSwap(known, &s) {
			p.onAdopt(s)
		}
	}
}

// keyIn translates a key for one side. The old store's default column becomes the new store's default column.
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
			answers[i].Err = p.withStoreName(s, answers[i].Err)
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
		outcomes[i].Err = p.withStoreName(s, outcomes[i].Err)
	}
	return outcomes
}

// withStoreName prefixes err with the name of a side's store. It returns nil if err is nil.
func (p *pair) withStoreName(s side, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.parts[s].Name, err)
}

// marker is the result of reading one store's phase marker.
type marker struct {
	store.Result
	State // the initial state, if the store has no marker
}

// invalidMarkerError returns the error of the first marker that exists but is unreadable or belongs to another
// migration. It returns nil if there is no such marker.
func invalidMarkerError(markers []marker) error {
	for _, m := range markers {
		if m.Found && m.Err != nil {
			return m.Err
		}
	}
	return nil
}

// readMarkers reads the phase markers of the sides in parallel, and adopts any later state that it finds.
func (p *pair) readMarkers(ctx context.Context, sides ...side) []marker {
	markers := make([]marker, len(sides))
	var all sync.WaitGroup
	for i, s := range sides {
		all.Go(func() {
			m := &markers[i]
			m.Result = p.readAll(ctx, s, p.markerKey)[0]
			if m.Err == nil {
				m.State, m.Err = p.decodeState(m.Bytes)
			}
			if m.Err == nil && m.Found {
				p.adopt(m.State)
			}
		})
	}
	all.Wait()
	return markers
}

// confirmPhase returns a phase that was current at some time during the call. A state must already be known.
//
// An operator writes the marker to the next phase's primary store before anything else. The previous phase always
// uses that store too. So reading the markers of the stores in use leads, step by step, to the latest phase.
func (p *pair) confirmPhase(ctx context.Context) (Phase, error) {
	for {
		known := p.state.Load()
		markers := p.readMarkers(ctx, known.Phase.sides()...)
		if p.state.Load() != known {
			continue
		}
		if err := invalidMarkerError(markers); err != nil {
			return known.Phase, err
		}
		// One source of the phase is enough: the marker's server may be down while the written key's server is up.
		if p.isWatching() || slices.ContainsFunc(markers, func(m marker) bool { return m.Err == nil }) {
			return known.Phase, nil
		}
		return known.Phase, fmt.Errorf("neither ZooKeeper nor the stores say which phase is current: %w", markers[0].Err)
	}
}
