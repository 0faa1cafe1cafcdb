package steps

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// These keep counts by name in a step's notes. Each note is the digest of a name, and then its count.

func countPrefix(name string) string {
	return string(binary.LittleEndian.AppendUint32(nil, digest(name)))
}

func counted(notes []string, name string) int {
	for _, note := range notes {
		if rest, ok := strings.CutPrefix(note, countPrefix(name)); ok {
			n, _ := binary.Uvarint([]byte(rest))
			return int(min(n, limit.FeedDepth))
		}
	}
	return 0
}

func withOneMore(notes []string, name string) []string {
	prefix := countPrefix(name)
	note := string(binary.AppendUvarint([]byte(prefix), uint64(counted(notes, name)+1)))
	return append(slices.DeleteFunc(notes, func(old string) bool { return strings.HasPrefix(old, prefix) }), note)
}
