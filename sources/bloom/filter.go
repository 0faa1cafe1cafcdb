// Package bloom keeps Bloom filters in a store, where every node and every writer sees the same one.
//
// A filter is a header and, for each generation that the header names, a set of shards. It never
// hides a key, because of four rules:
//
//   - Only a rebuild creates shards. A shard that is lost stays lost, and answers "maybe".
//   - A writer sets a key's bits in every generation before it writes the key, and afterwards in any
//     generation that has appeared meanwhile.
//   - A rebuild registers its generation before it scans. So a key is either there to be scanned, or
//     its writer sees the generation.
//   - A node trusts its copy only for `refresh` from when it began to bring it up to date.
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

// formatVersion is that of headers and shards, which docs/formats.md specifies.
const formatVersion = 1

// Filter is a filter in its store. It is safe for concurrent use.
type Filter struct {
	*plan.Bloom
	home    store.Store
	batcher *batcher
}

// Open returns the declared filter, whose store is home. It reads nothing.
func Open(b *plan.Bloom, home store.Store) *Filter {
	f := &Filter{Bloom: b, home: home}
	f.batcher = newBatcher(f)
	return f
}

type header struct {
	Version   int         `json:"version"`
	Published *generation `json:"published,omitempty"`
	Building  *generation `json:"building,omitempty"`
}

// generation is the outcome of one rebuild, and of the writes since it began.
type generation struct {
	ID    string    `json:"id"`
	Began time.Time `json:"began"`
	// Covers has the Address of each tier that was scanned. The filter knows nothing of any other.
	Covers []string `json:"covers"`
	// Epoch is that of the filter's store. Under another, shards may have gone back to earlier bits.
	Epoch  string `json:"epoch"`
	Bits   uint   `json:"bits"` // in each shard
	Hashes uint   `json:"hashes"`
	// Changes counts the writes to each shard, so that nodes fetch only what has changed.
	Changes []int64 `json:"changes"`
}

// lost is in Changes for a shard that a writer did not find, in case a node still can.
const lost = -1

func (g *generation) is(other *generation) bool { return g != nil && g.ID == other.ID }

func (h *header) generations() []*generation {
	return slices.DeleteFunc([]*generation{h.Published, h.Building}, func(g *generation) bool { return g == nil })
}

func (f *Filter) key(name string) store.Key {
	// No source has a point in its name, so these are no cache's keys.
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

// readHeader returns an empty header for one that is missing or damaged, which no node can use either.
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

// decodeHeader keeps only the version of a header that it cannot use.
func decodeHeader(stored []byte) *header {
	h := &header{}
	if json.Unmarshal(stored, h) != nil || slices.ContainsFunc(h.generations(), (*generation).impossible) {
		return &header{Version: h.Version}
	}
	return h
}

func (g *generation) impossible() bool {
	return len(g.Changes) == 0 || g.Bits < 1 || g.Bits > shardBits || g.Hashes < 1 || g.Hashes > mostHashes
}

// changeHeader applies change to the header, again if another writer gets in between.
func (f *Filter) changeHeader(ctx context.Context, change func(*header) error) error {
	return f.untilSwapped(ctx, func() (bool, error) {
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

// distrust returns why nodes do not use a published generation, or "" if they do.
func (f *Filter) distrust(g *generation, epoch string) string {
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
