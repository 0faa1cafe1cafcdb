package migration

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/sources/store"
)

// FuzzRecords checks that a state which is taken is a phase of this very move, that it is stored as it
// was read, and that whatever phase a node claims is shown by its number, and as unknown if it is.
func FuzzRecords(f *testing.F) {
	c := config{parts: [2]*store.Declaration{{Kind: "memcached"}, {Kind: "redis"}}}
	state := c.initial().stepTo(ReadOld)
	state.Since = time.Unix(1706725800, 0).UTC()
	if _, err := c.decodeState(encode(state)); err != nil {
		f.Fatalf("the sound seed is refused: %v", err)
	}
	f.Add(encode(nil))
	for _, phase := range []Phase{0, OldOnly, ReadOld, NewOnly, NewOnly + 1} {
		state.Phase = phase
		f.Add(encode(state))
		f.Add(encode(Node{"a", 7, 1, phase}))
	}
	state.Phase = ReadOld
	state.New = "hbase"
	f.Add(encode(state))
	f.Fuzz(func(t *testing.T, data []byte) {
		var n Node
		if decode(data, &n) == nil {
			shown, known := n.Phase.String(), n.Phase >= OldOnly && n.Phase <= NewOnly
			if !strings.HasPrefix(shown, fmt.Sprintf("%d ", uint8(n.Phase))) || strings.Contains(shown, "unknown") == known {
				t.Errorf("the phase %d is shown as %q", uint8(n.Phase), shown)
			}
		}
		s, err := c.decodeState(data)
		if err != nil {
			return
		}
		if s.Phase < OldOnly || s.Phase > NewOnly || s.Old != "memcached" || s.New != "redis" {
			t.Errorf("it took %+v", s)
		}
		if again, err := c.decodeState(encode(s)); err != nil || again.Step != s.Step || !bytes.Equal(encode(again), encode(s)) {
			t.Errorf("%+v comes back as %+v, %v", s, again, err)
		}
	})
}
