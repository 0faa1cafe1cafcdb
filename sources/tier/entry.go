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
	cell *value.Cell
	// readAt is when the value was read from storage, and since is when its TTL starts. Both come from package clock.
	readAt, since int64
}

const (
	entryVersion = 1
	entryHeader  = 26 // bytes: version, kind, fingerprint, readAt and since

	// The kinds of entry.
	entryValue     = 'v'
	entryAbsence   = 'a'
	entryTombstone = 'x'
)

// maxClockSkew is how far the clock of the node that filled an entry may be ahead of this node's clock.
const maxClockSkew = time.Second

// cacheKey returns the key of a source's entry in a shared cache.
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

// decode reads an entry of a shared cache. For bytes that it cannot use, it returns an entry with no cell, which a fill
// then replaces.
func (s *source) decode(data []byte) (e entry) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(data[2+8*i:]) }
	if len(data) < entryHeader || data[0] != entryVersion || word(0) != s.fingerprint {
		return e
	}
	lead := clock.Lead()
	e.readAt = int64(word(1)) + lead
	e.since = int64(word(2)) + lead
	// The entry's age is unknown, because some clock was put back.
	if e.readAt > clock.Now()+maxClockSkew.Milliseconds() {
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

// tombstone returns a cache entry that holds no value and differs from every other entry.
//
// A writer leaves a tombstone because deleting the entry would allow a race. A node reads the old value from storage,
// the writer replaces that value and deletes the entry, and the node then caches the old value for a whole TTL. A fill
// replaces only the bytes that its node saw before reading storage, so a tombstone makes that late fill fail.
func tombstone() []byte { return append([]byte{entryVersion, entryTombstone}, rand.Text()...) }
