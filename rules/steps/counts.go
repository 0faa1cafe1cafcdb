package steps

import (
	"encoding/binary"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// This file keeps counts by name in a step's cursor notes. A note is the digest of a name, and then the count as a varint.

// findCount returns the position of the note for name, and the count in that note. It returns -1 and 0 if there is
// none.
func findCount(notes []string, name string) (at, count int) {
	prefix := string(binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes), digest(name)))
	for at, note := range notes {
		if rest, ok := strings.CutPrefix(note, prefix); ok {
			n, _ := binary.Uvarint([]byte(rest))
			return at, int(min(n, limit.FeedDepth))
		}
	}
	return -1, 0
}

// notedCount returns the count that the notes hold for name.
func notedCount(notes []string, name string) int {
	_, count := findCount(notes, name)
	return count
}

// incrementCount adds 1 to the count for name, and returns the notes.
func incrementCount(notes []string, a *value.Arena, name string) []string {
	at, count := findCount(notes, name)
	if at < 0 {
		at = len(notes)
		notes = append(notes, "")
	}
	note := binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes+binary.MaxVarintLen32), digest(name))
	notes[at] = a.Text(binary.AppendUvarint(note, uint64(count+1)))
	return notes
}
