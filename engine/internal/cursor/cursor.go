// Package cursor encodes all that a feed's next page needs to know about the earlier pages. The client holds the cursor,
// so any node can serve the next page, under any rules. docs/formats.md specifies the bytes.
package cursor

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/recod/recod/internal/limit"
)

const (
	version = 1
	// hashBytes is the size of a served item's hash. An item whose hash collides with a served item's is skipped. With 800
	// served and 2,000 candidates, that happens in one feed of 700,000.
	hashBytes = 5
)

// Cursor is a place in a feed.
type Cursor struct {
	Seed uint64
	// HadParams is whether the feed's first request had any params.
	HadParams bool
	// LastPin is the position that the last served pin was pinned to. The pin may have been served earlier than that.
	LastPin int
	// Notes are what steps remember about the latest items, oldest first. The map's key identifies the step.
	Notes map[uint32][]string

	served []uint64 // the hashes of the served ids, sorted
}

// Served returns how many items have been served.
func (c *Cursor) Served() int { return len(c.served) }

// hash returns the hash of an id. It depends on the seed, so that two ids do not collide in every feed.
func (c *Cursor) hash(id string) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(c.Seed)
	_, _ = digest.WriteString(id) // which cannot fail
	return digest.Sum64() >> (64 - 8*hashBytes)
}

// Has reports whether an item has been served.
func (c *Cursor) Has(id string) bool {
	_, found := slices.BinarySearch(c.served, c.hash(id))
	return found
}

// Add notes that items have been served.
func (c *Cursor) Add(ids ...string) {
	c.served = slices.Grow(c.served, len(ids))
	for _, id := range ids {
		c.served = append(c.served, c.hash(id))
	}
	slices.Sort(c.served)
}

var encoding = base64.RawURLEncoding.Strict()

func sceneHash(scene string) uint64 { return xxhash.Sum64String(scene) & 0xffff }

// Encode returns the cursor as text for a URL, or "" if the text would be longer than limit.CursorBytes.
func (c *Cursor) Encode(scene string) string {
	b := append(make([]byte, 0, 512), version, 0)
	if c.HadParams {
		b[1] = 1
	}
	for _, n := range []uint64{sceneHash(scene), c.Seed, uint64(c.LastPin), uint64(len(c.served))} {
		b = binary.AppendUvarint(b, n)
	}
	for _, hash := range c.served {
		b = binary.LittleEndian.AppendUint64(b, hash)[:len(b)+hashBytes]
	}
	keys := slices.AppendSeq(make([]uint32, 0, 8), maps.Keys(c.Notes)) // a few fit on the stack
	slices.Sort(keys)
	for _, key := range keys {
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(key)), uint64(len(c.Notes[key])))
		for _, note := range c.Notes[key] {
			b = append(binary.AppendUvarint(b, uint64(len(note))), note...)
		}
	}
	text := encoding.EncodeToString(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b)))
	if len(text) > limit.CursorBytes {
		return ""
	}
	return text
}

var errDamaged = errors.New("the cursor is damaged: send the previous page's `next` value unchanged")

// Decode reads a cursor that was made for a scene.
func Decode(text, scene string) (*Cursor, error) {
	if len(text) > limit.CursorBytes {
		return nil, fmt.Errorf("the cursor is longer than the limit of %d bytes", limit.CursorBytes)
	}
	b, err := encoding.DecodeString(text)
	end := len(b) - crc32.Size
	switch {
	case err != nil || end < 2 || binary.LittleEndian.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]):
		return nil, errDamaged
	case b[0] != version:
		return nil, fmt.Errorf("the cursor is in format %d, and this recod reads format %d", b[0], version)
	}
	r := reader{rest: b[2:end]}
	if r.number() != sceneHash(scene) {
		return nil, errors.New("the cursor belongs to another scene")
	}
	c := &Cursor{HadParams: b[1] == 1, Seed: r.number(), LastPin: int(min(r.number(), limit.FeedDepth)), Notes: map[uint32][]string{}}
	for hash := range slices.Chunk(r.bytes(hashBytes*r.count()), hashBytes) {
		c.served = append(c.served, binary.LittleEndian.Uint64(append(slices.Clone(hash), make([]byte, 8-hashBytes)...)))
	}
	for len(r.rest) > 0 {
		key := uint32(r.number())
		c.Notes[key] = make([]string, r.count())
		for i := range c.Notes[key] {
			c.Notes[key][i] = string(r.bytes(r.count()))
		}
	}
	if r.damaged || len(c.served) > limit.FeedDepth || !slices.IsSorted(c.served) {
		return nil, errDamaged
	}
	return c, nil
}

// reader reads the parts of a cursor. After any bytes that Encode cannot have written, it sets damaged and returns zeros.
type reader struct {
	rest    []byte
	damaged bool
}

func (r *reader) number() uint64 {
	n, width := binary.Uvarint(r.rest)
	if width <= 0 {
		*r = reader{damaged: true}
		return 0
	}
	r.rest = r.rest[width:]
	return n
}

// count reads the length of a sequence. Each element takes at least a byte, so a length past the end is damage.
func (r *reader) count() int {
	n := r.number()
	if n > uint64(len(r.rest)) {
		*r = reader{damaged: true}
		return 0
	}
	return int(n)
}

func (r *reader) bytes(n int) (b []byte) {
	if n > len(r.rest) {
		*r = reader{damaged: true}
		return nil
	}
	b = r.rest[:n]
	r.rest = r.rest[n:]
	return b
}
