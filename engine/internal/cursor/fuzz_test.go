package cursor

import (
	"encoding/binary"
	"hash/crc32"
	"reflect"
	"testing"

	"github.com/recod/recod/internal/limit"
)

func forge(body []byte) string {
	return encoding.EncodeToString(binary.LittleEndian.AppendUint32(body[:len(body):len(body)], crc32.ChecksumIEEE(body)))
}

// FuzzDecode forges cursors, checksum and all. One that is taken is within bounds, and survives another page.
func FuzzDecode(f *testing.F) {
	sound, _ := encoding.DecodeString(version1)
	seed := sound[:len(sound)-crc32.Size]
	if _, err := Decode(forge(seed), "home"); err != nil {
		f.Fatalf("the seed is refused: %v", err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, body []byte) {
		text := forge(body)
		c, err := Decode(text, "home")
		if err != nil {
			return
		}
		if c.LastPin < 0 || c.LastPin > limit.FeedDepth || c.Served() > limit.FeedDepth || len(c.Encode("home")) > len(text) {
			t.Fatalf("it took %+v", c)
		}
		if c.Served() < limit.FeedDepth {
			c.Add("next")
		}
		if again, err := Decode(c.Encode("home"), "home"); err != nil || !reflect.DeepEqual(again, c) {
			t.Errorf("%+v comes back as %+v, %v", c, again, err)
		}
	})
}
