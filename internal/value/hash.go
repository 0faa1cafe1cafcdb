package value

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// The seeds differ between processes, so callers cannot choose ids that collide.
var (
	longSeed   = maphash.MakeSeed()
	shortSeeds = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}
)

// Hash returns the hash that lists find id by. It must never be stored.
//
// A request hashes each candidate twice. An id that fits two words is mixed by multiplying them,
// in a third of the time that maphash takes.
func Hash(id string) uint64 {
	var head, tail uint64
	switch b, n := []byte(id), len(id); {
	case n > 16 || n == 0:
		return maphash.String(longSeed, id)
	case n >= 8:
		head, tail = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		head, tail = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	default:
		head, tail = uint64(b[0])<<8|uint64(b[n/2]), uint64(b[n-1])
	}
	return fold(fold(head^shortSeeds[0], tail^shortSeeds[1])^uint64(len(id)), shortSeeds[2]|1)
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
