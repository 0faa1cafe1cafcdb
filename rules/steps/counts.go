package steps

import (
	"encoding/binary"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// These keep counts by name in a step's notes. Each note is the digest of a name, and then its count.

// countOf returns where the note of a name is, or -1, and its count.
func countOf(notes []string, name string) (at, count int) {
	prefix := string(binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes), digest(name)))
	for at, note := range notes {
		if rest, ok := strings.CutPrefix(note, prefix); ok {
			n, _ := binary.Uvarint([]byte(rest))
			return at, int(min(n, limit.FeedDepth))
		}
	}
	return -1, 0
}

func counted(notes []string, name string) int {
	_, count := countOf(notes, name)
	return count
}

func withOneMore(notes []string, a *value.Arena, name string) []string {
	at, count := countOf(notes, name)
	if at < 0 {
		at = len(notes)
		notes = append(notes, "")
	}
	note := binary.LittleEndian.AppendUint32(make([]byte, 0, digestBytes+binary.MaxVarintLen32), digest(name))
	notes[at] = a.Text(binary.AppendUvarint(note, uint64(count+1)))
	return notes
}
