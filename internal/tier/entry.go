package tier

import (
	"crypto/rand"
	"encoding/binary"

	"github.com/recod/recod/internal/native"
	"github.com/recod/recod/internal/plan"
	"github.com/recod/recod/internal/store"
	"github.com/recod/recod/internal/value"
)

// entry is a cell in a shared cache. docs/formats.md specifies its bytes.
type entry struct {
	cell          *value.Cell
	readAt, since int64 // Unix milliseconds: of the read from storage, and from when its ttl runs
}

const (
	entryVersion = 1
	entryHeader  = 26

	// The kinds of entry.
	entryValue     = 'v'
	entryAbsence   = 'a'
	entryTombstone = 'x'
)

func cacheKey(in *plan.Store, s *plan.Source, filling string) store.Key {
	return store.Key{Name: in.OwnKey(s.Name, s.Key.Key(filling))}
}

func (s *source) encode(e entry) []byte {
	data := []byte{entryVersion, entryAbsence}
	for _, word := range []uint64{s.fingerprint, uint64(e.readAt), uint64(e.since)} {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	if e.cell.State == value.Found {
		data[1] = entryValue
		data = native.Append(data, s.Schema, e.cell)
	}
	return data
}

// decode returns an entry with no cell for anything that it cannot use, which a fill then replaces.
func (s *source) decode(data []byte) (e entry) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[2+8*i:]) }
	if len(data) < entryHeader || data[0] != entryVersion || word(0) != s.fingerprint {
		return e
	}
	switch e.readAt, e.since = int64(word(1)), int64(word(2)); data[1] {
	case entryAbsence:
		e.cell = s.Schema.Absent
	case entryValue:
		e.cell, _ = native.Decode(s.Schema, data[entryHeader:])
	}
	return e
}

// tombstone returns an entry that holds nothing, and is unlike any other.
//
// A writer leaves one where deleting the entry would let in a race: a node reads the old value, the
// writer replaces it and deletes, and the node then caches the old value for a whole ttl. A fill
// replaces only just what its node saw before it read storage, so that fill fails.
func tombstone() []byte { return append([]byte{entryVersion, entryTombstone}, rand.Text()...) }
