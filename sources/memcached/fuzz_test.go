package memcached

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"reflect"
	"strconv"
	"testing"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/limit"
)

// FuzzItem checks that an item's content is bounded, is the same if it was compressed, and is the same once it is copied to a replica.
func FuzzItem(f *testing.F) {
	seed := func(flags uint32, data []byte) {
		if _, err := contentOf(&memcache.Item{Flags: flags, Value: data}); err != nil {
			f.Errorf("the seed with the flags %#x is refused: %v", flags, err)
		}
		f.Add(flags, data)
	}
	seed(0, []byte("a:1"))
	seed(flagInt, []byte{0xff, 0xff, 0xff, 0xfe})
	seed(flagLong, []byte{1, 0})
	seed(flagCompressed, []byte("x\x9cK\xb42\x04\x00\x01\xcb\x00\xcd"))
	seed(flagStamped, (&content{bytes: []byte("v"), stamp: 7, expires: 1 << 40, deleted: true}).item("k").Value)
	zipper := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, flags uint32, data []byte) {
		c, err := contentOf(&memcache.Item{Flags: flags, Value: data})
		if err != nil {
			return
		} else if len(c.bytes) > limit.InflatedBytes {
			t.Fatalf("it has %d bytes", len(c.bytes))
		}
		if copied, err := contentOf(c.item("k")); c.stamp != 0 && (err != nil || !reflect.DeepEqual(copied, c)) {
			t.Errorf("%+v is copied as %+v, %v", c, copied, err)
		}
		if flags == flagLong && len(data) <= 8 { // from which Java drops the leading zeros
			if want := int64(binary.BigEndian.Uint64(append(make([]byte, 8-len(data)), data...))); string(c.bytes) != strconv.FormatInt(want, 10) {
				t.Errorf("the long %d is read as %s", want, c.bytes)
			}
		}
		if flags != flagStamped && flags&flagCompressed == 0 {
			var zipped bytes.Buffer
			zipper.Reset(&zipped)
			_, _ = zipper.Write(data)
			_ = zipper.Close()
			if inflated, err := contentOf(&memcache.Item{Flags: flags | flagCompressed, Value: zipped.Bytes()}); err != nil || !bytes.Equal(inflated.bytes, c.bytes) {
				t.Errorf("compressed, %q is read as %+v, %v", c.bytes, inflated, err)
			}
		}
	})
}
