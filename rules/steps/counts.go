package steps

import (
	"encoding/binary"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// This file keeps counts by name in a step's cursor notes. A note is the digest of a name, and then the count as a varint.

// findCount returns the position of the note for a name's digest, and the count in that note. It returns -1 and 0 if
// there is none.
func findCount(notes []string, nameDigest uint32) (at, count int) {
	for at, note := range notes {
		if len(note) >= digestBytes && binary.LittleEndian.Uint32([]byte(note)) == nameDigest {
			n, _ := binary.Uvarint([]byte(note[digestBytes:]))
			return at, int(min(n, limit.FeedDepth))
		}
	}
	return -1, 0
}

// notedCount returns the count that the notes hold for name.
func notedCount(notes []string, name string) int {
	_, count := findCount(notes, digest(name))
	return count
}

// incrementCount adds 1 to the count for name, and returns the notes.
func incrementCount(notes []string, a *value.Arena, name string) []string {
	nameDigest := digest(name)
	at, count := findCount(notes, nameDigest)
	if at < 0 {
		at = len(notes)
		notes = append(notes, "")
	}
	note := binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes+binary.MaxVarintLen32), nameDigest)
	notes[at] = a.Text(binary.AppendUvarint(note, uint64(count+1)))
	return notes
}
