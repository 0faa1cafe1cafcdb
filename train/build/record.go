package build

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

const (
	recordVersion = 1
	partBytes     = 128 << 10
)

// record is what builds remember about one source. It is kept in the source's first storage tier, and docs/formats.md
// specifies it.
type record struct {
	Version int `json:"version"`
	// FullWatches and NamedWatches count the watches in the logs of the last full build and the last named build.
	FullWatches  int `json:"full_watches"`
	NamedWatches int `json:"named_watches"`
	// ReadsEvents is false in the record of a release that took every row of a log as a watch.
	ReadsEvents bool `json:"reads_events"`
	// The key parts that the last build made are listed in separate values, and Parts counts those values. Side is 0 or
	// 1, and is in their keys. Each build writes the other Side, so an interrupted build leaves the earlier list whole.
	Side  int `json:"side"`
	Parts int `json:"parts"`

	store  store.Store
	prefix string // the record's own key, and the start of the keys of its parts
}

// readRecord returns a source's record, which is empty if the source has never been built.
func (b *Builder) readRecord(ctx context.Context, s *plan.Source) (*record, error) {
	tier := s.Storage[0]
	home, err := b.Lease.Store(tier.Store)
	if err != nil {
		return nil, err
	}
	r := &record{Version: recordVersion, store: home, prefix: recordKey(s)}
	if err := r.read(ctx, r.prefix, r); err != nil {
		return nil, fmt.Errorf("reading the record of the last build of %s from %s: %w", s.Name, tier.Store.Name, err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("the record of the last build of %s is in format %d, and this recod reads format %d: use a newer recod",
			s.Name, r.Version, recordVersion)
	}
	return r, nil
}

// recordKey returns the key of the record that a source's first tier keeps. The record is named after the source's keys, so
// that it survives a renaming of the source.
func recordKey(s *plan.Source) string {
	tier := s.Storage[0]
	id := tier.Hash()
	if s.Recipe == nil { // Counters can share their records with a built vector.
		id ^= xxhash.Sum64String("counters")
	}
	return tier.Store.BuildRecords() + fmt.Sprintf("%016x", id)
}

// read decodes the JSON under a key. It leaves into unchanged if the key is absent.
func (r *record) read(ctx context.Context, key string, into any) error {
	result := store.ReadAll(ctx, r.store, store.Key{Name: key})[0]
	if !result.Found {
		return result.Err
	}
	if err := json.Unmarshal(result.Bytes, into); err != nil {
		return fmt.Errorf("the key %q is damaged, so remove it: %w", key, err)
	}
	return nil
}

func (r *record) write(ctx context.Context, key string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return r.store.Write(ctx, []store.Write{{Key: store.Key{Name: key}, Value: store.Value{Bytes: data}}})[0].Err
}

func (r *record) partKey(part int) string { return fmt.Sprintf("%s:%d:%d", r.prefix, r.Side, part) }

// madeOnlyBefore returns the key parts that the last build made and that are not in made.
func (r *record) madeOnlyBefore(ctx context.Context, made []string) (earlier []string, _ error) {
	if r.Parts == 0 {
		return nil, nil
	}
	sorted := slices.Sorted(slices.Values(made))
	for part := range r.Parts {
		var keyParts []string
		if err := r.read(ctx, r.partKey(part), &keyParts); err != nil {
			return nil, err
		}
		for _, keyPart := range keyParts {
			if _, again := slices.BinarySearch(sorted, keyPart); !again {
				earlier = append(earlier, keyPart)
			}
		}
	}
	return earlier, nil
}

// save stores the record, with the key parts that are about to be made.
func (r *record) save(ctx context.Context, made []string) error {
	var obsolete []store.Write
	for part := range r.Parts {
		obsolete = append(obsolete, store.Write{Op: store.Delete, Key: store.Key{Name: r.partKey(part)}})
	}
	r.Side = 1 - r.Side
	r.Parts = 0
	for len(made) > 0 {
		count := 0
		for size := 0; count < len(made) && size < partBytes; count++ {
			size += len(made[count]) + len(`"",`)
		}
		if err := r.write(ctx, r.partKey(r.Parts), made[:count]); err != nil {
			return err
		}
		made = made[count:]
		r.Parts++
	}
	if err := r.write(ctx, r.prefix, r); err != nil {
		return err
	}
	return store.FirstError(r.store.Write(ctx, obsolete))
}
