// Package scratch is storage in memory, for commands that run events without touching the real stores.
// Its keys expire by a clock that the caller gives, so a log can be replayed in the log's own time.
package scratch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recod/recod/sources/store"
)

// Store holds plain values in memory. It implements store.Store.
type Store struct {
	store.Defaults
	now func() time.Time

	mu      sync.RWMutex
	entries map[address]entry
	// sweepAt is the number of entries at which the expired ones are next removed.
	sweepAt int
}

// address has the key's column, so that a Store can stand in for a store that has columns.
type address struct{ name, column string }

func addressOf(key store.Key) address { return address{key.Name, key.Column} }

type entry struct {
	value   []byte
	expires time.Time // zero for never
}

func (e entry) expiredAt(now time.Time) bool { return !e.expires.IsZero() && !now.Before(e.expires) }

// New returns an empty Store whose keys expire by the clock now. Any goroutine may call now.
func New(now func() time.Time) *Store {
	return &Store{now: now, entries: map[address]entry{}}
}

// Declaration declares s under a name, for the tiers of a plan. Opening the declaration always gives s itself.
func (s *Store) Declaration(name string) *store.Declaration {
	return &store.Declaration{
		Name:      name,
		Kind:      "scratch",
		Abilities: store.Abilities{Scans: true, Transactions: true, Expires: true},
		Config: &store.Config{
			Identity: fmt.Sprintf("%p", s),
			Open:     func(store.Environment) (store.Store, error) { return s, nil },
		},
	}
}

// Close keeps the values, so that the Store can be opened again.
func (*Store) Close() error { return nil }

// Read answers all the keys in one call of deliver. The caller must not change the values.
func (s *Store) Read(_ context.Context, keys []store.Key, deliver func([]store.Answer)) {
	now := s.now()
	answers := make([]store.Answer, len(keys))
	s.mu.RLock()
	for i, key := range keys {
		answers[i].At = i
		answers[i].Bytes, answers[i].Found = s.get(key, now)
	}
	s.mu.RUnlock()
	deliver(answers)
}

func (s *Store) get(key store.Key, now time.Time) (value []byte, found bool) {
	e, found := s.entries[addressOf(key)]
	if !found || e.expiredAt(now) {
		return nil, false
	}
	return e.value, true
}

// Write makes puts, swaps and deletes.
func (s *Store) Write(_ context.Context, writes []store.Write) []store.Outcome {
	now := s.now()
	outcomes := make([]store.Outcome, len(writes))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, w := range writes {
		if s.allows(w, now) {
			s.apply(w, now)
			outcomes[i].Done = true
		}
	}
	return outcomes
}

// allows reports whether the key holds what the write needs to find there.
func (s *Store) allows(w store.Write, now time.Time) bool {
	held, found := s.get(w.Key, now)
	switch w.Op {
	case store.Put:
		return true
	case store.Swap:
		return found == (w.Old != nil) && bytes.Equal(held, w.Old)
	case store.Delete:
		return found
	default:
		return false
	}
}

func (s *Store) apply(w store.Write, now time.Time) {
	if w.Op == store.Delete {
		delete(s.entries, addressOf(w.Key))
		return
	}
	e := entry{value: w.Bytes}
	if w.TTL > 0 {
		e.expires = now.Add(w.TTL)
	}
	s.entries[addressOf(w.Key)] = e
	// Sweeping whenever the entries have doubled costs each write a constant time on average.
	if len(s.entries) >= s.sweepAt {
		maps.DeleteFunc(s.entries, func(_ address, e entry) bool { return e.expiredAt(now) })
		s.sweepAt = 2 * len(s.entries)
	}
}

// PutAll applies puts and swaps atomically. The sequence may read the Store.
func (s *Store) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	for {
		var all []store.Write
		for w, err := range writes {
			if err != nil {
				return err
			}
			all = append(all, w)
		}
		if s.applyAll(all) {
			return nil
		}
		if ctx.Err() != nil {
			return errors.New("other writers kept changing the keys")
		}
	}
}

// applyAll applies every write and returns true, unless a swap does not find its old value.
func (s *Store) applyAll(writes []store.Write) bool {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(writes, func(w store.Write) bool { return !s.allows(w, now) }) {
		return false
	}
	for _, w := range writes {
		s.apply(w, now)
	}
	return true
}

// Scan yields, in order, the keys of prefix.Column that start with prefix.Name.
func (s *Store) Scan(_ context.Context, prefix store.Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, name := range s.names(prefix) {
			if !yield(name, nil) {
				return
			}
		}
	}
}

func (s *Store) names(prefix store.Key) (names []string) {
	now := s.now()
	s.mu.RLock()
	defer s.mu.RUnlock()
	for at, e := range s.entries {
		if at.column == prefix.Column && strings.HasPrefix(at.name, prefix.Name) && !e.expiredAt(now) {
			names = append(names, at.name)
		}
	}
	slices.Sort(names)
	return names
}
