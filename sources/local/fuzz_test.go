package local

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/value"
)

// FuzzLoad forges saved caches, checksum and all. What the cache then gives for a key is something that the file has for it.
func FuzzLoad(f *testing.F) {
	entry := func(space byte, key, stored string) []byte {
		return slices.Concat([]byte{byte(8 + len(key)), space, 8: 0}, []byte(key), []byte{byte(8 + len(stored)), 1, 8: 0}, []byte(stored))
	}
	const list = "\x01l\x01\x01a\x00\x00\x00\x00\x00\x00\xf0\x3f"
	f.Add(slices.Concat(entry(0, "a", "\x01ttext"), entry(1, "a", "\x01tother"), entry(1, "absent", ""), entry(9, "foreign", "")))
	f.Add(slices.Concat(entry(2, "7", list), entry(3, "", list), entry(3, "mistyped", "\x01ttext"), entry(2, "cut", list[:9])))
	f.Add(append(entry(1, "a", "\x01ttext"), 0xff, 0xff, 0xff, 0xff, 0x7f))
	path := filepath.Join(f.TempDir(), "cache")
	f.Fuzz(func(t *testing.T, body []byte) {
		file := slices.Concat([]byte(fileMagic), []byte{fileVersion}, body)
		if err := os.WriteFile(path, binary.LittleEndian.AppendUint32(file, crc32.ChecksumIEEE(file)), 0o600); err != nil {
			t.Fatal(err)
		}
		c, spaces := newCache(t, ""), map[uint64]*Space{}
		defer delete(logs, t)
		defer c.Close()
		for id, typ := range []value.Type{value.TextType, value.TextType, value.ListType, value.ListType} {
			s := c.Open(Layout{ID: uint64(id), Schema: value.NewSchema(typ, nil), Decoded: id%2 == 1})
			s.SetRetention(200*365*24*time.Hour, 200*365*24*time.Hour)
			spaces[s.ID] = s
		}
		n, err := c.load(path)
		saved, count, sound := savedValues(body)
		if sound != (err == nil) || n.kept+n.expired+n.foreign > count {
			t.Fatalf("of %d entries it counted %+v, with the error %v", count, n, err)
		}
		for key, values := range saved {
			s := spaces[binary.LittleEndian.Uint64([]byte(key))]
			if s == nil {
				continue
			}
			cell, since := c.Get(new(value.Arena), s, key[8:])
			if cell != nil && !slices.ContainsFunc(values, func(data []byte) bool { return means(s, data, cell, since) }) {
				t.Errorf("for %q it gives %v of the time %d, and the file has %q", key, cell.Value(), since, values)
			}
		}
	})
}

func savedValues(body []byte) (byKey map[string][][]byte, count int, sound bool) {
	byKey = map[string][][]byte{}
	for ; len(body) > 0; count++ {
		var parts [2][]byte
		for i := range parts {
			size, width := binary.Uvarint(body)
			if width <= 0 || size < 8 || size > uint64(len(body)-width) {
				return byKey, count, false
			}
			parts[i], body = body[width:][:size], body[width:][size:]
		}
		byKey[string(parts[0])] = append(byKey[string(parts[0])], parts[1])
	}
	return byKey, count, true
}

// means reports whether a saved value is that of a cell.
func means(s *Space, data []byte, cell *value.Cell, since int64) bool {
	if int64(binary.LittleEndian.Uint64(data)) != since || (len(data) > 8) != (cell.State == value.Found) {
		return false
	}
	// The cache trusts its own file to have no repeated id, and so leaves any in.
	want, err := native.DecodeOwn(new(value.Arena), s.Schema, string(data[8:]))
	if s.Decoded {
		want, err = native.Decode(s.Schema, data[8:])
	}
	return len(data) == 8 || err == nil && bytes.Equal(native.Append(nil, s.Schema, want), native.Append(nil, s.Schema, cell))
}
