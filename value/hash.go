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

// Hash returns the hash by which lists and the local cache look up an id. The hash differs between processes, so it
// must never be stored.
//
// A request hashes hundreds of ids. An id of up to 16 bytes is mixed by multiplication, which takes a third of the time
// of maphash.
func Hash(id string) uint64 {
	var word uint64
	switch b, n := []byte(id), len(id); {
	case n > 2*wordBytes || n == 0:
		return maphash.String(longSeed, id)
	case n > wordBytes:
		word = fold(binary.LittleEndian.Uint64(b)^shortSeeds[0], binary.LittleEndian.Uint64(b[n-8:])^shortSeeds[1])
	case n >= 4:
		word = uint64(binary.LittleEndian.Uint32(b))<<32 | uint64(binary.LittleEndian.Uint32(b[n-4:]))
	default:
		word = uint64(b[0])<<16 | uint64(b[n/2])<<8 | uint64(b[n-1])
	}
	// Each of these steps is reversible, so short ids of equal length never collide. Same relies on that.
	word = (word ^ shortSeeds[2]) * 0xbf58476d1ce4e5b9
	word = (word ^ word>>32 ^ uint64(len(id))) * 0x94d049bb133111eb
	return word ^ word>>32
}

const wordBytes = 8

// Same reports whether two ids are equal, given that their hashes are equal. Ids of up to 8 bytes that have the same
// length and hash are always equal, so Same does not read their bytes.
func Same(a, b string) bool { return len(a) == len(b) && (len(a) <= wordBytes || a == b) }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
