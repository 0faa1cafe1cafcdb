package migration

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/sources/store"
)

// Parts is the number of parts into which the keys are divided, by hash. No store lists its keys in a stable order,
// so a copy resumes at a part. Working on one part at a time also bounds the keys in memory.
const Parts = 256

// inventory holds the keys of both stores in temporary files, one file for each part. Listing every key before any is
// copied also keeps memcached's crawler busy for less time.
type inventory struct {
	parts [Parts]part
	// primaryHashes holds the keys that the primary lists only by their hash.
	primaryHashes map[string]bool
	// matchedHashes holds the hashes that the other store lists too, and the hashes of keys whose names are known.
	matchedHashes map[string]bool
	hashing       *store.KeyHashing // nil if neither store hashes keys
}

// part is the temporary file of one of the Parts, a gob stream of listedKey.
type part struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
}

// listedKey is a key that a store has listed. Area is the index of the key's area, or -1.
type listedKey struct {
	store.Listing
	Area int
}

// takeInventory lists the keys of the primary, and then of the other store. The caller must close the inventory.
func (o *Operator) takeInventory(ctx context.Context, primary side, progress func(listed int)) (_ *inventory, err error) {
	v := &inventory{primaryHashes: map[string]bool{}, matchedHashes: map[string]bool{}}
	v.hashing = cmp.Or(o.parts[oldSide].KeyHashing, o.parts[newSide].KeyHashing)
	defer func() {
		if err != nil {
			v.close()
		}
	}()
	if err := v.create(o.tempDir); err != nil {
		return nil, err
	}
	listed := 0
	for _, s := range []side{primary, primary.other()} {
		err := o.list(ctx, s, func(e listedKey) error {
			listed++
			progress(listed)
			return v.add(e, s == primary)
		})
		if err != nil {
			return nil, fmt.Errorf("listing the keys of %w", o.withStoreName(s, err))
		}
	}
	return v, nil
}

// list visits the keys of one store. A store that can list all its keys also yields keys that belong to no area.
func (o *Operator) list(ctx context.Context, s side, visit func(listedKey) error) error {
	if o.parts[s].Lists {
		return o.stores[s].List(ctx, func(l store.Listing) error {
			return visit(listedKey{l, o.areas.owner(l.Name, func(string) bool { return true })})
		})
	}
	for i, a := range o.areas {
		for name, err := range o.stores[s].Scan(ctx, o.keyIn(s, a.prefix)) {
			if err == nil && o.areas.owner(name, func(column string) bool { return column == a.prefix.Column }) == i {
				err = visit(listedKey{store.Listing{Name: name}, i})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *inventory) create(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for i := range v.parts {
		file, err := os.CreateTemp(dir, "keys-")
		if err != nil {
			return err
		}
		buffer := bufio.NewWriter(file)
		v.parts[i] = part{file, buffer, gob.NewEncoder(buffer)}
		// The open file is unlinked at once, so that not even kill -9 leaves it behind.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (v *inventory) add(e listedKey, ofPrimary bool) error {
	isHash := v.hashing != nil && v.hashing.IsHash(e.Name)
	switch {
	case isHash && ofPrimary:
		v.primaryHashes[e.Name] = true
		return nil
	case isHash:
		v.matchedHashes[e.Name] = true
		return nil
	case e.Area < 0:
		return nil
	case v.hashing != nil:
		if hash := v.hashing.StoredName(e.Name); hash != e.Name {
			v.matchedHashes[hash] = true
		}
	}
	return v.parts[xxhash.Sum64String(e.Name)%Parts].encoder.Encode(e)
}

// hashedOnly counts the primary's keys that are known only by their hash and that the other store lacks.
func (v *inventory) hashedOnly() (n int) {
	for hash := range v.primaryHashes {
		if !v.matchedHashes[hash] {
			n++
		}
	}
	return n
}

// read returns the keys of part i, sorted and without duplicates. For a key that both stores listed, it keeps the
// primary's listing.
func (v *inventory) read(i int) (entries []listedKey, err error) {
	p := v.parts[i]
	if err := p.buffer.Flush(); err != nil {
		return nil, err
	}
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	for decoder := gob.NewDecoder(p.file); ; {
		var e listedKey
		err := decoder.Decode(&e)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	order := func(a, b listedKey) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Area-b.Area) }
	slices.SortStableFunc(entries, order)
	return slices.CompactFunc(entries, func(a, b listedKey) bool { return order(a, b) == 0 }), nil
}

func (v *inventory) close() {
	for _, p := range v.parts {
		p.file.Close()
	}
}
