package builds

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/recod/recod/sources/internal/retry"
	"github.com/recod/recod/sources/store"
)

const formatVersion = 1

// Refresh is how often a node reads the manifest.
const Refresh = time.Second

// Home is a store that holds outputs of builds, and so also the manifest.
type Home struct {
	Declared *store.Declaration
	Store    store.Store
}

// Homes are all the stores that hold a site's outputs. Each has the whole manifest, so that a change of rules which adds or
// drops a store does not lose it.
type Homes []Home

// Reading is what the homes hold.
type Reading struct {
	// Manifest is the latest manifest of the homes that answered. It is nil if none did.
	Manifest *Manifest
	// Err has the errors of the other homes.
	Err error

	held []store.Result // by home
}

func (h Home) key() store.Key { return store.Key{Name: h.Declared.BuildManifest()} }

// Read reads the manifest from all the homes at once.
func (homes Homes) Read(ctx context.Context) Reading {
	r := Reading{held: make([]store.Result, len(homes))}
	var all sync.WaitGroup
	for i, home := range homes {
		all.Go(func() { r.held[i] = store.ReadAll(ctx, home.Store, home.key())[0] })
	}
	all.Wait()
	for i, held := range r.held {
		m, err := &Manifest{}, held.Err
		if held.Found {
			m, err = Parse(held.Bytes)
		}
		if err != nil {
			r.Err = errors.Join(r.Err, fmt.Errorf("reading the list of builds, %q, from %s: %w", homes[i].key().Name, homes[i].Declared.Name, err))
		} else if r.Manifest == nil || m.Step > r.Manifest.Step {
			r.Manifest = m
		}
	}
	return r
}

// HaveAny reports whether the homes may still have any of some outputs. It is true if one of them does not answer.
func (homes Homes) HaveAny(ctx context.Context, outputs Served) bool {
	for _, home := range homes {
		for id, number := range outputs {
			record := store.ReadAll(ctx, home.Store, store.Key{Name: home.Declared.BuildOutputRecord(id, number)})[0]
			if record.Found || record.Err != nil {
				return true
			}
		}
	}
	return false
}

// Parse decodes a stored manifest.
func Parse(data []byte) (*Manifest, error) {
	m := &Manifest{}
	err := json.Unmarshal(data, m)
	if m.Version > formatVersion {
		return nil, fmt.Errorf("it is in format %d, and this recod reads format %d: use a newer recod", m.Version, formatVersion)
	}
	if err != nil || m.Version != formatVersion {
		return nil, fmt.Errorf("it is damaged, so remove it and build again: %w", cmp.Or(err, errors.New("it has no version")))
	}
	return m, nil
}

// Bytes returns the manifest as it is stored.
func (m Manifest) Bytes() []byte {
	m.Version = formatVersion
	data, _ := json.Marshal(m) // It has nothing that JSON cannot hold.
	return data
}

// Change edits the manifest, and returns the result. Every home must answer. If another process changes the manifest meanwhile, edit is
// called again. If edit fails, nothing is changed.
//
// The change takes effect with one compare-and-swap in the first home, since readers go by the latest manifest of any home.
func (homes Homes) Change(ctx context.Context, edit func(*Manifest) error) (*Manifest, error) {
	for range retry.Attempts(ctx, time.Millisecond, 100*time.Millisecond) {
		r := homes.Read(ctx)
		if r.Err != nil {
			return nil, r.Err
		}
		if err := edit(r.Manifest); err != nil {
			return nil, err
		}
		r.Manifest.Step++
		r.Manifest.Change = rand.Text()
		data := r.Manifest.Bytes()
		done, err := homes[0].swap(ctx, r.held[0], data)
		if err != nil {
			return nil, fmt.Errorf("writing the list of builds to %s: %w", homes[0].Declared.Name, err)
		}
		if done {
			for i, home := range homes[1:] {
				_, _ = home.swap(ctx, r.held[1+i], data) // The next change brings a home that has missed this one up to date.
			}
			return r.Manifest, nil
		}
	}
	return nil, ctx.Err()
}

func (h Home) swap(ctx context.Context, held store.Result, data []byte) (done bool, _ error) {
	swap := store.SwapOf(h.key(), held)
	swap.Bytes = data
	outcome := h.Store.Write(ctx, []store.Write{swap})[0]
	if outcome.Done {
		return true, nil
	}
	// The swap may have been applied although its answer was lost.
	if bytes.Equal(store.ReadAll(ctx, h.Store, h.key())[0].Bytes, data) {
		return true, nil
	}
	return false, outcome.Err
}
