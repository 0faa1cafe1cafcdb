package build

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

const (
	recordVersion = 1
	partBytes     = 128 << 10
)

// record is what builds remember about a source's own keys, or about one output. docs/formats.md specifies it.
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
	// Copied is the number of the build whose output has been copied, whole, to the source's own keys.
	Copied int `json:"copied,omitempty"`
	// Before and After are the text around the key parts in the keys of an output. They let it be removed whatever the rules say by then.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	store  store.Store
	prefix string // the record's own key, and the start of the keys of its parts
}

// ownRecord returns the record of a source's own keys, which is empty if no build has written them.
func ownRecord(ctx context.Context, lease *tier.Lease, s *plan.Source) (*record, error) {
	return readRecord(ctx, lease, s.Storage[0].Store, recordKey(s))
}

// outputRecord returns the record of what one build has made in a store, which is empty if the store has nothing of it.
func outputRecord(ctx context.Context, lease *tier.Lease, in *store.Declaration, id string, number int) (*record, error) {
	return readRecord(ctx, lease, in, in.BuildOutputRecord(id, number))
}

func readRecord(ctx context.Context, lease *tier.Lease, in *store.Declaration, key string) (*record, error) {
	home, err := lease.Store(in)
	if err != nil {
		return nil, err
	}
	r := &record{Version: recordVersion, store: home, prefix: key}
	if err := r.read(ctx, r.prefix, r); err != nil {
		return nil, fmt.Errorf("reading the record of an earlier build from %s: %w", in.Name, err)
	}
	if r.Version != recordVersion {
		return nil, fmt.Errorf("the record of an earlier build in %s is in format %d, and this recod reads format %d: use a newer recod",
			in.Name, r.Version, recordVersion)
	}
	return r, nil
}

// recordKey returns the key of the record that a source's first tier keeps. The record is named after the source's keys, so
// that it survives a renaming of the source.
func recordKey(s *plan.Source) string {
	first := s.Storage[0]
	id := first.Hash()
	if s.Recipe == nil { // Counters can share their records with a built vector.
		id ^= xxhash.Sum64String("counters")
	}
	return first.Store.BuildRecords() + fmt.Sprintf("%016x", id)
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

// exists reports whether the record of an output has been saved.
func (r *record) exists() bool { return r.Side != 0 }

// keyParts returns the key parts that the record lists.
func (r *record) keyParts(ctx context.Context) (all []string, _ error) {
	for part := range r.Parts {
		var keyParts []string
		if err := r.read(ctx, r.partKey(part), &keyParts); err != nil {
			return nil, err
		}
		all = append(all, keyParts...)
	}
	return all, nil
}

// madeOnlyBefore returns the key parts that the record lists and that are not in made.
func (r *record) madeOnlyBefore(ctx context.Context, made []string) ([]string, error) {
	earlier, err := r.keyParts(ctx)
	if err != nil || earlier == nil {
		return nil, err
	}
	sorted := slices.Sorted(slices.Values(made))
	return slices.DeleteFunc(earlier, func(keyPart string) bool {
		_, again := slices.BinarySearch(sorted, keyPart)
		return again
	}), nil
}

// replaceKeys removes the listed keys that are not in made, and then lists made. In that order, the record covers every
// built key wherever a build is interrupted.
func (r *record) replaceKeys(ctx context.Context, w *tier.Writer, made []string) (removed int, _ error) {
	earlier, err := r.madeOnlyBefore(ctx, made)
	if err != nil {
		return 0, err
	}
	if err := w.DeleteOwnData(ctx, earlier); err != nil {
		return 0, err
	}
	return len(earlier), r.save(ctx, made)
}

// save stores the record, with the key parts that are about to be made.
func (r *record) save(ctx context.Context, made []string) error {
	var obsolete []store.Write
	for part := range r.Parts {
		obsolete = append(obsolete, store.Write{Op: store.Delete, Key: store.Key{Name: r.partKey(part)}})
	}
	r.Side = 1 - r.Side
	r.Copied = 0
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

// remove deletes the record of an output. Such a record is saved only once, so it has parts on one side.
func (r *record) remove(ctx context.Context) error {
	for part := 0; ; part++ { // An interrupted build may have written parts that no record counts.
		key := store.Key{Name: fmt.Sprintf("%s:1:%d", r.prefix, part)}
		outcome := r.store.Write(ctx, store.Deletes([]store.Key{key}))[0]
		if outcome.Err != nil {
			return outcome.Err
		}
		if !outcome.Done && part >= r.Parts {
			return store.FirstError(r.store.Write(ctx, store.Deletes([]store.Key{{Name: r.prefix}})))
		}
	}
}
