package bloom

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"testing"
)

func withChecksum(body []byte) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte{formatVersion}, crc32.ChecksumIEEE(body)), body...)
}

// FuzzShard forges shards, checksum and all. One that is taken has all of its generation's bits, so it hides no member.
func FuzzShard(f *testing.F) {
	g := &generation{Bits: 100, Hashes: 3}
	sound := encodeShard(g.newShard().AddString("u7")).Bytes[5:]
	if g.decodeShard(withChecksum(sound)) == nil {
		f.Fatal("the sound seed is refused")
	}
	f.Add(sound)
	for _, bits := range []uint64{1, 1 << 40, 1 << 63} {
		f.Add(slices.Concat(sound[:16], binary.BigEndian.AppendUint64(nil, bits), sound[24:]))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		stored := withChecksum(body)
		if s := g.decodeShard(stored); s != nil && (s.BitSet().Len() != g.Bits || !bytes.Equal(encodeShard(s).Bytes, stored)) {
			t.Errorf("it took a shard of %d bits, which it writes as %x", s.BitSet().Len(), encodeShard(s).Bytes)
		}
	})
}

// FuzzHeader checks that a generation which is taken has shards that are small, and that work.
func FuzzHeader(f *testing.F) {
	for i, g := range []generation{{Bits: 128, Hashes: 3}, {Bits: 1 << 50, Hashes: 3}, {Bits: 128, Hashes: 1 << 50}, {}} {
		g.Changes = []int64{0, lost}
		stored, _ := json.Marshal(header{Version: formatVersion, Published: &g})
		if i == 0 && decodeHeader(stored).Published == nil {
			f.Fatal("the sound seed is refused")
		}
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		for _, g := range decodeHeader(stored).generations() {
			if g.Bits > shardBits || g.Hashes > maxHashes {
				t.Fatalf("it took %+v", g)
			}
			if s := g.decodeShard(encodeShard(g.newShard().AddString("u7")).Bytes); s == nil || !s.TestString("u7") || g.shardOf("u7") >= len(g.Changes) {
				t.Errorf("the shards of %+v do not work", g)
			}
		}
	})
}
