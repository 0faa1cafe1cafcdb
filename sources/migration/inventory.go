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

// Parts is how many parts the keys are divided into, by their hash. No store lists them in an order that
// lasts, so this is what a copy is resumed by. It also bounds the keys that are in memory.
const Parts = 256

// inventory is the keys of both stores, on disk. Listing them all first also frees a server's crawler soon.
type inventory struct {
	parts [Parts]part
	// hashed has the keys that the primary lists by their hash, and known the hashes that the other store has too, or
	// has a name for.
	hashed, known map[string]bool
	hashing       *store.KeyHashing // nil if neither store hashes keys
}

type part struct {
	file   *os.File
	buffer *bufio.Writer
	coder  *gob.Encoder
}

type entry struct {
	store.Listing
	Area int
}

func (o *Operator) takeInventory(ctx context.Context, primary side, progress func(listed int)) (_ *inventory, err error) {
	v := &inventory{hashed: map[string]bool{}, known: map[string]bool{}}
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
		err := o.list(ctx, s, func(e entry) error {
			listed++
			progress(listed)
			return v.add(e, s == primary)
		})
		if err != nil {
			return nil, fmt.Errorf("listing the keys of %w", o.blame(s, err))
		}
	}
	return v, nil
}

// list visits a store's keys. Those of no area have the Area -1.
func (o *Operator) list(ctx context.Context, s side, visit func(entry) error) error {
	if o.parts[s].Lists {
		return o.stores[s].List(ctx, func(l store.Listing) error {
			return visit(entry{l, o.areas.owner(l.Name, func(string) bool { return true })})
		})
	}
	for i, a := range o.areas {
		for name, err := range o.stores[s].Scan(ctx, o.keyIn(s, a.prefix)) {
			if err == nil && o.areas.owner(name, func(column string) bool { return column == a.prefix.Column }) == i {
				err = visit(entry{store.Listing{Name: name}, i})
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
		if err := os.Remove(file.Name()); err != nil { // so that not even kill -9 leaves it behind
			return err
		}
	}
	return nil
}

func (v *inventory) add(e entry, ofPrimary bool) error {
	isHash := v.hashing != nil && v.hashing.IsHash(e.Name)
	switch {
	case isHash && ofPrimary:
		v.hashed[e.Name] = true
		return nil
	case isHash:
		v.known[e.Name] = true
		return nil
	case e.Area < 0:
		return nil
	case v.hashing != nil:
		if hash := v.hashing.StoredName(e.Name); hash != e.Name {
			v.known[hash] = true
		}
	}
	return v.parts[xxhash.Sum64String(e.Name)%Parts].coder.Encode(e)
}

// unnamed counts the primary's keys that the other store lacks, and that are known by their hash alone.
func (v *inventory) unnamed() (n int) {
	for hash := range v.hashed {
		if !v.known[hash] {
			n++
		}
	}
	return n
}

// read returns the entries of a part, each once, and as the primary listed it if it did.
func (v *inventory) read(i int) (entries []entry, err error) {
	p := v.parts[i]
	if err := p.buffer.Flush(); err != nil {
		return nil, err
	}
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	for decoder := gob.NewDecoder(p.file); ; {
		var e entry
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	order := func(a, b entry) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Area-b.Area) }
	slices.SortStableFunc(entries, order)
	return slices.CompactFunc(entries, func(a, b entry) bool { return order(a, b) == 0 }), nil
}

func (v *inventory) close() {
	for _, p := range v.parts {
		p.file.Close()
	}
}
