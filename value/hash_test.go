package value

import (
	"fmt"
	"strings"
	"testing"
)

// Same would take two such ids for one.
func TestEveryByteOfAnIDChangesItsHash(t *testing.T) {
	for length := 1; length <= 3*wordBytes; length++ {
		seen := map[uint64]string{}
		for at := range length * 256 {
			id := []byte(strings.Repeat("a", length))
			id[at/256] = byte(at)
			if other, ok := seen[Hash(string(id))]; ok && other != string(id) {
				t.Fatalf("%q and %q have one hash", id, other)
			}
			seen[Hash(string(id))] = string(id)
		}
	}
}

func TestSerialIDsSpreadOverATable(t *testing.T) {
	const ids = 1 << 14
	for _, form := range []string{"%d", "v%07d", "%d_video", "video_%08d"} {
		taken := map[uint64]bool{}
		for i := range ids {
			taken[Hash(fmt.Sprintf(form, i))%ids] = true
		}
		if share := float64(len(taken)) / ids; share < 0.6 { // chance gives 0.632, give or take 0.003
			t.Errorf("ids such as %s take %.3f of as many slots", form, share)
		}
	}
}
