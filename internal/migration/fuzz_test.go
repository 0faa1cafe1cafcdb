package migration

import (
	"bytes"
	"testing"
	"time"

	"github.com/recod/recod/internal/plan"
)

// FuzzRecords checks that a state which is taken is a phase of this very move, that it is stored as it
// was read, and that whatever phase a node claims can be shown.
func FuzzRecords(f *testing.F) {
	c := config{parts: [2]*plan.Store{{Kind: "memcached"}, {Kind: "redis"}}}
	state := c.initial().stepTo(ReadOld)
	state.Since = time.Unix(1706725800, 0).UTC()
	for _, record := range []any{state, Node{"a", 7, 1, ReadOld}, Node{Name: "a"}, nil} {
		f.Add(encode(record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var n Node
		if decode(data, &n) == nil && n.Phase.String() == "" {
			t.Errorf("the phase of %+v has no name", n)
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
