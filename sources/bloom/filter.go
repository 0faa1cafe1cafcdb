// Package bloom keeps Bloom filters in a store, where every node and every writer sees the same one.
//
// A filter is a header and, for each generation that the header names, a set of shards. Each rebuild makes
// a new generation. A filter never hides a key that exists, because of four rules:
//
//   - Only a rebuild creates shards. A shard that is lost stays lost, and rules nothing out.
//   - A writer sets a key's bits in every generation before it writes the key. Afterwards it sets them in
//     any generation that has appeared meanwhile.
//   - A rebuild registers its generation before it scans. So either the scan finds a key, or the key's
//     writer sees the generation.
//   - A node trusts its copy only for the `refresh` period, counted from the start of the poll that fetched it.
package bloom

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// formatVersion is the version of headers and shards. docs/formats.md specifies their format.
const formatVersion = 1

// Filter is a Bloom filter as its store holds it. It is safe for concurrent use.
type Filter struct {
	*plan.Bloom
	home    store.Store // the store that holds the filter
	batcher *batcher
}

// Open returns a declared filter, given the open store that holds it. It reads nothing.
func Open(b *plan.Bloom, home store.Store) *Filter {
	f := &Filter{Bloom: b, home: home}
	f.batcher = newBatcher(f)
	return f
}

// header is the value that names a filter's generations: the one that nodes use, and the one that is being rebuilt.
type header struct {
	Version   int         `json:"version"`
	Published *generation `json:"published,omitempty"`
	Building  *generation `json:"building,omitempty"`
}

// generation is the outcome of one rebuild, and of the writes since it began.
type generation struct {
	ID    string    `json:"id"`
	Began time.Time `json:"began"`
	// Covers has the plan.Tier.Address of each tier that was scanned. The generation knows nothing about any other
	// tier.
	Covers []string `json:"covers"`
	// Epoch is the epoch of the filter's store when the rebuild began. In another epoch, shards may have lost their
	// latest bits.
	Epoch  string `json:"epoch"`
	Bits   uint   `json:"bits"` // in each shard
	Hashes uint   `json:"hashes"`
	// Changes counts the writes to each shard, so that nodes fetch only what has changed.
	Changes []int64 `json:"changes"`
}

// lost is the value in generation.Changes for a shard that a writer did not find. A node may still be able to read that
// shard, and must not trust it.
const lost = -1

func (g *generation) is(other *generation) bool { return g != nil && g.ID == other.ID }

func (h *header) generations() []*generation {
	return slices.DeleteFunc([]*generation{h.Published, h.Building}, func(g *generation) bool { return g == nil })
}

func (f *Filter) key(name string) store.Key {
	// A source's name cannot contain a dot, so these keys cannot collide with a cache's.
	return store.Key{Name: f.Store.OwnKey("bloom."+f.Name, name), Place: store.Place{OneCopy: true}}
}

// read returns one of the filter's values, or nil if it is missing.
func (f *Filter) read(ctx context.Context, name string) ([]byte, error) {
	result := store.ReadAll(ctx, f.home, f.key(name))[0]
	if result.Err != nil {
		return nil, fmt.Errorf("reading the filter %s from %s: %w", f.Name, f.Store.Name, result.Err)
	}
	return result.Bytes, nil
}

// readHeader returns the filter's header, and the stored bytes for a swap. A missing or damaged header reads as empty,
// since no node can use it either.
func (f *Filter) readHeader(ctx context.Context) (h *header, stored []byte, err error) {
	stored, err = f.read(ctx, "header")
	if err != nil {
		return nil, nil, err
	}
	h = decodeHeader(stored)
	if h.Version > formatVersion {
		return nil, nil, fmt.Errorf("the filter %s is in format %d, and this recod reads format %d: use a newer recod", f.Name, h.Version, formatVersion)
	}
	return h, stored, nil
}

// decodeHeader decodes a stored header. If the header is damaged, the result has only its version.
func decodeHeader(stored []byte) *header {
	h := &header{}
	if json.Unmarshal(stored, h) != nil || slices.ContainsFunc(h.generations(), (*generation).impossible) {
		return &header{Version: h.Version}
	}
	return h
}

// impossible reports whether a generation has sizes that no rebuild would give it.
func (g *generation) impossible() bool {
	return len(g.Changes) == 0 || g.Bits < 1 || g.Bits > shardBits || g.Hashes < 1 || g.Hashes > maxHashes
}

// changeHeader applies change to the stored header. It starts again if another writer changes the header first.
func (f *Filter) changeHeader(ctx context.Context, change func(*header) error) error {
	return f.retryOnConflict(ctx, func() (bool, error) {
		h, stored, err := f.readHeader(ctx)
		if err != nil {
			return false, err
		}
		if err := change(h); err != nil {
			return false, err
		}
		h.Version = formatVersion
		changed, err := json.Marshal(h)
		if err != nil {
			return false, err
		}
		outcome := f.home.Write(ctx, []store.Write{{Op: store.Swap, Key: f.key("header"), Old: stored, Value: store.Value{Bytes: changed}}})[0]
		return outcome.Done, outcome.Err
	})
}

// whyUnusable returns the reason why nodes do not use a published generation, or "" if they do use it.
func (f *Filter) whyUnusable(g *generation, epoch string) string {
	switch {
	case g == nil:
		return "it has not been built, or its store has lost it"
	case !store.SameEpoch(g.Epoch, epoch):
		return "its store has restarted, or changed its masters or slots, since it was built"
	case f.MaxAge > 0 && time.Since(g.Began) > f.MaxAge:
		return "it is older than its max_age"
	}
	return ""
}
