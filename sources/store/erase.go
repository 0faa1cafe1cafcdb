package store

import "context"

// Purger is a Store whose Delete can leave a marker under the key, or can succeed although some copy was not reached.
// Erasure needs more than that, because a key can have a user's id in it.
type Purger interface {
	// Purge removes every copy of the keys, with any markers. It fails unless it reached them all.
	Purge(ctx context.Context, keys []Key) error
}

// Purge removes keys from any store so that nothing is left under their names.
func Purge(ctx context.Context, s Store, keys []Key) error {
	if purger, ok := s.(Purger); ok {
		return purger.Purge(ctx, keys)
	}
	return FirstError(s.Write(ctx, Deletes(keys)))
}

// Deletes returns a Delete for each key.
func Deletes(keys []Key) []Write {
	writes := make([]Write, len(keys))
	for i, key := range keys {
		writes[i] = Write{Op: Delete, Key: key}
	}
	return writes
}

// Scrubber is a Store whose files can still hold the bytes of deleted and replaced values.
type Scrubber interface {
	// Scrub rewrites the store's files without those bytes. kept has the paths of files that may still have some, and that
	// must not be changed.
	Scrub(ctx context.Context) (kept []string, err error)
}

// Holders returns the stores that hold d's data: d itself, or the parts of a migration, whatever its phase.
func (d *Declaration) Holders() []*Declaration {
	if d.Parts != nil {
		return d.Parts
	}
	return []*Declaration{d}
}

// KeyIn returns where one of d's Holders keeps a key of d. A migration moves the default column to the new store's default.
func (d *Declaration) KeyIn(holder *Declaration, key Key) Key {
	if holder != d.Origin() && key.Column == d.DefaultColumn() {
		key.Column = ""
	}
	return key
}
