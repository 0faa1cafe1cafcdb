package cursor

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// Clients hold cursors while nodes are upgraded, so this one must open for good.
const version1 = "AQGPyAIHAwKJ1Elj3LjKsZbnCQIABGFiY2SXtlnQ"

func TestVersion1(t *testing.T) {
	want := &Cursor{Seed: 7, HadParams: true, LastPin: 3, Notes: map[uint32][]string{9: {"", "abcd"}}}
	want.Add("a")
	want.Add("视频")
	got, err := Decode(version1, "home")
	if err != nil || !reflect.DeepEqual(got, want) || want.Encode("home") != version1 {
		t.Fatalf("got %+v, %v; it is now written as %s", got, err, want.Encode("home"))
	}
	if !got.Has("视频") || got.Has("b") || got.Served() != 2 {
		t.Errorf("got %+v", got)
	}
	if _, err := Decode(version1, "other"); err == nil || !strings.Contains(err.Error(), "another scene") {
		t.Errorf("for another scene: %v", err)
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	for at := range len(version1) {
		for _, damaged := range []string{version1[:at], version1[:at] + "_" + version1[at+1:], version1[:at] + "A" + version1[at:]} {
			if _, err := Decode(damaged, "home"); err == nil && damaged != version1 {
				t.Errorf("%s was taken", damaged)
			}
		}
	}
}

func TestAForgedCursorIsRefusedOrSound(t *testing.T) {
	rng, refused := rand.New(rand.NewPCG(1, 1)), 0
	for range 5000 {
		b, _ := encoding.DecodeString(version1)
		b = b[:len(b)-crc32.Size]
		b[rng.IntN(len(b))], b[rng.IntN(len(b))] = byte(rng.IntN(256)), 0xff
		c, err := Decode(encoding.EncodeToString(binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b))), "home")
		if err != nil {
			refused++
		} else if again, err := Decode(c.Encode("home"), "home"); err != nil || !reflect.DeepEqual(again, c) {
			t.Fatalf("%x gave %+v, and then %+v, %v", b, c, again, err)
		}
	}
	if refused < 1000 || refused == 5000 {
		t.Errorf("%d were refused", refused)
	}
}

func TestTheUsualDepthFitsInAURL(t *testing.T) {
	var c Cursor
	for i := range 800 {
		c.Add(fmt.Sprint(strings.Repeat("long", 50), i))
	}
	if n := len(c.Encode("home")); n > 5400 {
		t.Errorf("it has %d bytes", n)
	}
}
