package tier

import (
	"crypto/rand"
	"encoding/binary"
	"time"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// entry is a cell in a shared cache. docs/formats.md specifies its bytes.
type entry struct {
	cell          *value.Cell
	readAt, since int64 // by package clock: of the read from storage, and from when its ttl runs
}

const (
	entryVersion = 1
	entryHeader  = 26

	// The kinds of entry.
	entryValue     = 'v'
	entryAbsence   = 'a'
	entryTombstone = 'x'
)

// clocksMayDiffer is how far the clock of the node that filled an entry may be ahead of this one's.
const clocksMayDiffer = time.Second

func cacheKey(in *store.Declaration, s *plan.Source, keyPart string) store.Key {
	return store.Key{Name: in.OwnKey(s.Name, s.Key.Key(keyPart)), Place: store.Place{Cached: true}}
}

func (s *source) encode(e entry) []byte {
	data := []byte{entryVersion, entryAbsence}
	lead := clock.Lead()
	for _, word := range []uint64{s.fingerprint, uint64(e.readAt - lead), uint64(e.since - lead)} {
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
	lead := clock.Lead()
	e.readAt = int64(word(1)) + lead
	e.since = int64(word(2)) + lead
	if e.readAt > clock.Now()+clocksMayDiffer.Milliseconds() { // its age is unknown: some clock has been put back
		return e
	}
	switch data[1] {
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
